package model

import (
	"math"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// EndOfTime is above every zxid.
const EndOfTime = zk.Zxid(math.MaxInt64)

// State is all that the model holds for a path at one point. It is zero if no node is there.
type State struct {
	Czxid, Mzxid, Pzxid  zk.Zxid
	Owner                *Session
	data                 *[]byte
	ACL                  *[]zk.ACL
	ACLSet               zk.Zxid
	Written              time.Duration // when the last write of the data was sent
	TTL                  int64         // milliseconds, or Forever, or WhileUsed
	Names                uint64        // the sum of the children's hashes
	Version, Aversion    int32
	Created, NumChildren int32 // children ever made, and children now
	Exists               bool
}

// The values of State.TTL for a node that is not a TTL node.
const (
	Forever   = 0
	WhileUsed = -1 // a container
)

// Data is what the node holds.
func (s *State) Data() []byte {
	if s.data == nil {
		return nil
	}
	return *s.data
}

// Stat is the node's Stat, without its times.
func (s *State) Stat() zk.Stat {
	stat := zk.Stat{
		Czxid: s.Czxid, Mzxid: s.Mzxid, Pzxid: s.Pzxid, Version: s.Version, Aversion: s.Aversion,
		Cversion: 2*s.Created - s.NumChildren, NumChildren: s.NumChildren, DataLength: int32(len(s.Data())),
	}
	if s.Owner != nil {
		stat.EphemeralOwner = s.Owner.ID
	}
	return stat
}

// Node is a path that the history mentions, whether or not anything is there.
type Node struct {
	State
	Path, Name string
	hash       uint64 // of Name
	// Serial numbers nodes in order of first mention.
	Serial int
	// Parent is nil for the root and for a malformed path. Top is the root's child above this node.
	Parent, Top *Node
	// JudgedUntil, on a top node, is the zxid from which nothing below it is replayed. Zero if it is never judged.
	JudgedUntil zk.Zxid
	// Excuses, on a top node, counts the replies below it that no order explained.
	Excuses int

	// Live is the children that exist, and Known all that have a Node, in no order. The places are this node's in such lists.
	Live, Known                           []*Node
	placeInLive, placeInKnown, placeOwned int32
	// loose is set while the node is in Tree.loose.
	loose bool
	// Guarded is set if the node may ever be unreadable to some client.
	Guarded bool
	// Notes belongs to the search. The model never reads it.
	Notes any
}

// Session is a session as the model sees it. It is also a node outside the tree,
// so that the search can undo and blame it like one: Live holds its ephemerals,
// and Version the last of its unanswered writes that was applied, or Ended.
type Session struct {
	Node
	ID zk.SessionID
}

// Ended is the Version of a session that a change in the trail has ended.
const Ended = math.MaxInt32

// assign gives a node a state, and keeps the lists of what exists in step with it.
func (n *Node) assign(s State) {
	if n.Owner != s.Owner {
		if n.Owner != nil {
			removeAt(&n.Owner.Live, n.placeOwned).placeOwned = n.placeOwned
		}
		if s.Owner != nil {
			n.placeOwned, s.Owner.Live = int32(len(s.Owner.Live)), append(s.Owner.Live, n)
		}
	}
	switch {
	case n.Exists && !s.Exists:
		removeAt(&n.Parent.Live, n.placeInLive).placeInLive = n.placeInLive
	case !n.Exists && s.Exists:
		n.placeInLive, n.Parent.Live = int32(len(n.Parent.Live)), append(n.Parent.Live, n)
	}
	n.State = s
}

// removeAt fills place i with the list's last node, and returns that node.
func removeAt(list *[]*Node, i int32) *Node {
	end := len(*list) - 1
	last := (*list)[end]
	(*list)[i], (*list)[end] = last, nil
	*list = (*list)[:end]
	return last
}
