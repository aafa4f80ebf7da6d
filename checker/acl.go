package checker

import (
	"slices"
	"strings"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// answer is a reply to a question that a history cannot always settle.
type answer uint8

const (
	no answer = iota
	perhaps
	yes
)

// permits says whether the connection that sent op has any of the wanted permissions.
func (x *index) permits(acl []zk.ACL, wanted zk.Perm, op *history.Op) answer {
	best := no
	for i := range acl {
		switch entry := &acl[i]; {
		case entry.Perms&wanted == 0:
		case entry.Scheme == "world":
			return yes
		case entry.Scheme == "digest":
			best = max(best, x.proved(entry.ID, op))
		default:
			best = max(best, perhaps) // addresses and certificates are not recorded
		}
	}
	if best != yes && x.Header.Claimed(history.SkipsACLs) {
		return yes
	}
	return best
}

// proved says whether op's connection had a digest identity when op ran.
func (x *index) proved(id string, op *history.Op) answer {
	best := no
	for _, auth := range x.conns[op.Conn].auths {
		switch {
		case auth.Request.Op != zk.OpAuth || string(auth.Request.Data) != id:
		case auth.ID < op.ID:
			return yes
		case op.Outcome == history.Unknown || auth.Call <= op.Return:
			best = perhaps // auth is handled at once, and can overtake
		}
	}
	return best
}

// storedACL is what a server stores for a request's ACL. It is false for a list that must be refused.
func (x *index) storedACL(r *zk.Request, op *history.Op) (*[]zk.ACL, bool) {
	expand := false
	for i := range r.ACL {
		switch entry := &r.ACL[i]; entry.Scheme {
		case "world":
			if entry.ID != "anyone" {
				return nil, false
			}
		case "digest":
			if !strings.Contains(entry.ID, ":") {
				return nil, false
			}
		case "auth":
			expand = true
		case "ip", "sasl", "x509":
		default:
			return nil, false
		}
	}
	if !expand {
		return &r.ACL, len(r.ACL) > 0
	}
	var stored []zk.ACL
	for _, entry := range r.ACL {
		if entry.Scheme != "auth" {
			stored = append(stored, entry)
			continue
		}
		before := len(stored)
		for _, auth := range x.conns[op.Conn].auths {
			if auth.ID < op.ID && auth.Request.Path == "digest" {
				stored = append(stored, zk.ACL{Perms: entry.Perms, Scheme: "digest", ID: string(auth.Request.Data)})
			}
		}
		if len(stored) == before {
			return nil, false
		}
	}
	return &stored, true
}

func readableByAll(acl []zk.ACL) bool {
	return slices.ContainsFunc(acl, func(a zk.ACL) bool { return a.Scheme == "world" && a.Perms&zk.PermRead != 0 })
}

// sameACL compares two lists as sets. If masked, shown has the hashes of its digests hidden.
func sameACL(stored, shown []zk.ACL, masked bool) bool {
	if masked {
		stored = slices.Clone(stored)
		for i, entry := range stored {
			if user, _, _ := strings.Cut(entry.ID, ":"); entry.Scheme == "digest" {
				stored[i].ID = user + ":x"
			}
		}
	}
	within := func(a, b []zk.ACL) bool {
		return !slices.ContainsFunc(a, func(entry zk.ACL) bool { return !slices.Contains(b, entry) })
	}
	return within(stored, shown) && within(shown, stored)
}
