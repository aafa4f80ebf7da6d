package store

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/zk"
)

// sharedACL is one list for all the nodes that have it. Only users changes, and no View reads that.
type sharedACL struct {
	entries []zk.ACL
	encoded string
	hash    uint64
	users   int
}

// aclTable holds the lists in use, by their encoding.
type aclTable map[string]*sharedACL

// intern returns an encoded list with one more user, or nil if it is malformed.
func (t aclTable) intern(encoded []byte) *sharedACL {
	acl := t[string(encoded)]
	if acl == nil {
		entries, ok := decodeACL(encoded)
		if !ok {
			return nil
		}
		acl = &sharedACL{entries: entries, encoded: string(encoded), hash: xxhash.Sum64(encoded)}
		t[acl.encoded] = acl
	}
	acl.users++
	return acl
}

func (t aclTable) release(acl *sharedACL) {
	must.Hold(t[acl.encoded] == acl, "a list that a node has is in the table")
	if acl.users--; acl.users == 0 {
		delete(t, acl.encoded)
	}
}

func appendACL(dst []byte, acl []zk.ACL) []byte {
	for _, entry := range acl {
		dst = binary.AppendVarint(dst, int64(entry.Perms))
		dst = codec.AppendField(dst, entry.Scheme)
		dst = codec.AppendField(dst, entry.ID)
	}
	return dst
}

func decodeACL(encoded []byte) (acl []zk.ACL, ok bool) {
	for d := (codec.Reader{Rest: encoded}); len(d.Rest) > 0; {
		entry := zk.ACL{Perms: zk.Perm(d.Int()), Scheme: string(d.Field()), ID: string(d.Field())}
		if d.Failed || entry.Scheme == "" {
			return nil, false
		}
		acl = append(acl, entry)
	}
	return acl, len(acl) > 0
}
