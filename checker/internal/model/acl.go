package model

import (
	"slices"
	"strings"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Answer is a reply to a question that a history cannot always settle.
type Answer uint8

// The answers.
const (
	No Answer = iota
	Perhaps
	Yes
)

// Permits says whether the connection that sent op has any of the wanted permissions.
func (t *Tree) Permits(acl []zk.ACL, wanted zk.Perm, op *history.Op) Answer {
	best := No
	for i := range acl {
		switch entry := &acl[i]; {
		case entry.Perms&wanted == 0:
		case entry.Scheme == "world":
			return Yes
		case entry.Scheme == "digest":
			best = max(best, t.proved(entry.ID, op))
		default:
			best = max(best, Perhaps) // addresses and certificates are not recorded
		}
	}
	if best != Yes && t.Header.Claimed(history.SkipsACLs) {
		return Yes
	}
	return best
}

// proved says whether op's connection had a digest identity when op ran.
func (t *Tree) proved(id string, op *history.Op) Answer {
	best := No
	for _, auth := range t.auths[op.Conn] {
		switch {
		case auth.Request.Op != zk.OpAuth || string(auth.Request.Data) != id:
		case auth.ID < op.ID:
			return Yes
		case op.Outcome == history.Unknown || auth.Call <= op.Return:
			best = Perhaps // auth is handled at once, and can overtake
		}
	}
	return best
}

// storedACL is what a server stores for a request's ACL. It is false for a list that must be refused.
func (t *Tree) storedACL(r *zk.Request, op *history.Op) (*[]zk.ACL, bool) {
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
		for _, auth := range t.auths[op.Conn] {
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

// ReadableByAll reports whether an ACL keeps no client from reading.
func ReadableByAll(acl []zk.ACL) bool {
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
