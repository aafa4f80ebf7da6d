// Package zk is the vocabulary of ZooKeeper's protocol: transaction ids, node
// metadata, requests, replies, events and errors. It holds no behaviour, so the
// server and the checker that judges it can both use it.
package zk

import "fmt"

// Zxid orders transactions: the leader's epoch in the high 32 bits, and a
// counter in the low 32.
type Zxid int64

// NoZxid stands in a header that names no state.
const NoZxid Zxid = -1

// Epoch numbers a leader's term.
type Epoch uint32

// MakeZxid joins an epoch and a counter.
func MakeZxid(epoch Epoch, counter uint32) Zxid { return Zxid(epoch)<<32 | Zxid(counter) }

// Epoch is the term of the leader that proposed the transaction.
func (z Zxid) Epoch() Epoch { return Epoch(z >> 32) }

// Counter is the transaction's place within its epoch.
func (z Zxid) Counter() uint32 { return uint32(z) }

func (z Zxid) String() string { return fmt.Sprintf("%#x", int64(z)) }

// Proposal is one entry of the replicated log. Its payload is never modified.
type Proposal struct {
	Zxid    Zxid
	Payload []byte
}

// SessionID names a session. Zero is no session.
type SessionID int64

func (s SessionID) String() string { return fmt.Sprintf("%#x", uint64(s)) }

// Stat is a node's metadata, as it appears on the wire.
type Stat struct {
	Czxid          Zxid      `json:"czxid,omitempty"` // the create
	Mzxid          Zxid      `json:"mzxid,omitempty"` // the last setData
	Pzxid          Zxid      `json:"pzxid,omitempty"` // the last child created or deleted
	Ctime          int64     `json:"ctime,omitempty"` // the leader's wall clock, in Unix milliseconds
	Mtime          int64     `json:"mtime,omitempty"`
	EphemeralOwner SessionID `json:"owner,omitempty"`
	Version        int32     `json:"version,omitempty"`
	Cversion       int32     `json:"cversion,omitempty"` // children created plus children deleted
	Aversion       int32     `json:"aversion,omitempty"`
	DataLength     int32     `json:"length,omitempty"`
	NumChildren    int32     `json:"children,omitempty"`
}

// AnyVersion makes a versioned write unconditional.
const AnyVersion int32 = -1

// Perm is a set of permissions.
type Perm int32

// The permissions that an ACL can grant.
const (
	PermRead Perm = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll Perm = 1<<iota - 1
)

// ACL grants permissions to one identity.
type ACL struct {
	Perms  Perm   `json:"perms"`
	Scheme string `json:"scheme"`
	ID     string `json:"id"`
}

// OpenACL lets anyone do anything.
func OpenACL() []ACL { return []ACL{{Perms: PermAll, Scheme: "world", ID: "anyone"}} }

// Identity is something that a connection has proved about itself.
type Identity struct {
	Scheme string `json:"scheme"`
	ID     string `json:"id"`
}
