package client

import (
	"crypto/sha1"
	"encoding/base64"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// CreateOptions say what kind of node to create. The zero value is a persistent node that anyone may use.
type CreateOptions struct {
	Mode zk.CreateMode
	// ACL defaults to zk.OpenACL.
	ACL []zk.ACL
	// TTL is for the modes PersistentTTL and PersistentSequentialTTL.
	TTL time.Duration
}

// CreateRequest is Create as a request, for Multi or Send.
func CreateRequest(path string, data []byte, opts CreateOptions) zk.Request {
	r := zk.Request{Op: zk.OpCreate2, Path: path, Data: data, Mode: opts.Mode, ACL: opts.ACL}
	if r.ACL == nil {
		r.ACL = zk.OpenACL()
	}
	switch opts.Mode {
	case zk.Container:
		r.Op = zk.OpCreateContainer
	case zk.PersistentTTL, zk.PersistentSequentialTTL:
		r.Op, r.TTL = zk.OpCreateTTL, opts.TTL.Milliseconds()
	default:
	}
	return r
}

// SetRequest is Set as a request, for Multi or Send.
func SetRequest(path string, data []byte, version int32) zk.Request {
	return zk.Request{Op: zk.OpSetData, Path: path, Data: data, Version: version}
}

// DeleteRequest is Delete as a request, for Multi or Send.
func DeleteRequest(path string, version int32) zk.Request {
	return zk.Request{Op: zk.OpDelete, Path: path, Version: version}
}

// CheckRequest is a step that fails its Multi unless the node exists with that version.
func CheckRequest(path string, version int32) zk.Request {
	return zk.Request{Op: zk.OpCheck, Path: path, Version: version}
}

// DigestACL grants permissions to whoever presents Digest(user, password).
func DigestACL(perms zk.Perm, user, password string) zk.ACL {
	sum := sha1.Sum(Digest(user, password).Secret)
	return zk.ACL{Perms: perms, Scheme: "digest", ID: user + ":" + base64.StdEncoding.EncodeToString(sum[:])}
}
