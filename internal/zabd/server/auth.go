package server

import (
	"crypto/subtle"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

// maxIdentityBytes bounds all of a connection's identities, which travel with each of its writes.
const maxIdentityBytes = 16 << 10

// ClientCertified reports the subject of a new connection's certificate, which the driver has verified.
func (n *Node) ClientCertified(id ConnID, subject string) {
	c := n.conns[id]
	if c == nil || len(subject) > maxIdentityBytes/2 {
		return
	}
	if subject == n.config.SuperSubject && subject != "" {
		c.addIdentity(zk.Identity{Scheme: "super", ID: subject})
	}
	c.addIdentity(zk.Identity{Scheme: "x509", ID: subject})
}

func (n *Node) authenticate(c *conn, scheme string, credential []byte) zk.Code {
	switch scheme {
	case "ip": // every connection has that identity already
		return zk.OK
	case "x509": // likewise, if it showed a certificate
		if slices.ContainsFunc(c.identities, func(identity zk.Identity) bool { return identity.Scheme == scheme }) {
			return zk.OK
		}
		return zk.ErrAuthFailed
	case "digest":
		digest := store.Digest(credential)
		if len(c.credentials)+len(digest) > maxIdentityBytes {
			return zk.ErrAuthFailed
		}
		if subtle.ConstantTimeCompare([]byte(digest), []byte(n.config.SuperDigest)) == 1 {
			c.addIdentity(zk.Identity{Scheme: "super"})
		}
		c.addIdentity(zk.Identity{Scheme: scheme, ID: digest})
		return zk.OK
	default:
		return zk.ErrAuthFailed
	}
}

// isAuthenticated reports whether a connection has proved enough to make requests.
func (n *Node) isAuthenticated(c *conn) bool {
	return len(n.config.RequiredSchemes) == 0 || slices.ContainsFunc(c.identities, func(identity zk.Identity) bool {
		return slices.Contains(n.config.RequiredSchemes, identity.Scheme)
	})
}

func (c *conn) addIdentity(identity zk.Identity) {
	if !slices.Contains(c.identities, identity) {
		c.identities = append(c.identities, identity)
		c.credentials = codec.AppendBytes(codec.AppendBytes(c.credentials, identity.Scheme), identity.ID)
	}
}

func decodeIdentities(encoded []byte) []zk.Identity {
	var identities []zk.Identity
	for f := (codec.Reader{Rest: encoded}); len(f.Rest) > 0; {
		identities = append(identities, zk.Identity{Scheme: string(f.Bytes()), ID: string(f.Bytes())})
	}
	return identities
}

// users is the answer to whoAmI, which leaves out password hashes.
func (c *conn) users() []zk.Identity {
	users := slices.Clone(c.identities)
	for i, identity := range users {
		if identity.Scheme == "digest" {
			users[i].ID, _, _ = strings.Cut(identity.ID, ":")
		}
	}
	return users
}
