package model

import (
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// NamesState reports whether an op's reply header holds a zxid that its server had applied.
func NamesState(op *history.Op) bool { return op.Reply.Zxid > 0 && SpeaksOfTree(op) }

// SpeaksOfTree reports whether an op's reply depends on the tree. A refusal of its form or of its session does not.
func SpeaksOfTree(op *history.Op) bool {
	return op.Outcome != history.Unknown && op.Request.Op != zk.OpAuth && op.Request.Op != zk.OpSASL && DependsOnTree(op.Reply.Err)
}

// DependsOnTree reports whether a code says something of the tree.
func DependsOnTree(code zk.Code) bool {
	switch code {
	case zk.OK, zk.ErrNoNode, zk.ErrNoAuth, zk.ErrBadVersion, zk.ErrNoChildrenForEphemerals,
		zk.ErrNodeExists, zk.ErrNotEmpty, zk.ErrNoWatcher:
		return true
	}
	return false
}

// Ordered reports whether an op is a write or a refusal with a place in the order of commits.
func Ordered(op *history.Op) bool { return op.Request.Op.IsWrite() && NamesState(op) }

// OwnsZxid reports whether an ordered op is the transaction that its zxid names. One that need
// change nothing may instead be answered like a fresh read, with the zxid of the state that it met.
func OwnsZxid(header *history.Header, op *history.Op) bool {
	return op.Request.Op.IsWrite() && (ChangesTree(op) || header.Claimed(history.ExactZxids))
}

// ChangesTree reports whether an op is sure to have changed some node.
func ChangesTree(op *history.Op) bool {
	switch r := &op.Request; {
	case op.Outcome != history.OK || !r.Op.IsWrite() || r.Op == zk.OpCloseSession:
		return false
	case r.Op == zk.OpMulti:
		return slices.ContainsFunc(r.Ops, func(step zk.Request) bool { return step.Op != zk.OpCheck })
	}
	return true
}

// Unplaced reports whether an op may have committed at a zxid that no reply of its own gives.
func Unplaced(op *history.Op) bool {
	return op.Outcome == history.Unknown || op.Request.Op == zk.OpCloseSession && op.Outcome == history.OK && op.Reply.Zxid <= 0
}

// EachPart visits an op's request and reply or, for a multi, those of each step. The reply is nil if there is none.
func EachPart(op *history.Op, visit func(*zk.Request, *zk.Reply)) {
	if op.Request.Op != zk.OpMulti && op.Request.Op != zk.OpMultiRead {
		if op.Outcome == history.Unknown {
			visit(&op.Request, nil)
		} else {
			visit(&op.Request, &op.Reply)
		}
		return
	}
	for i := range op.Request.Ops {
		var result *zk.Reply
		if i < len(op.Reply.Results) {
			result = &op.Reply.Results[i]
		}
		visit(&op.Request.Ops[i], result)
	}
}

// StatOf returns the Stat that a reply carries, or nil.
func StatOf(r *zk.Request, reply *zk.Reply) *zk.Stat {
	if reply == nil || reply.Err != zk.OK || reply.Op == zk.OpError {
		return nil
	}
	switch r.Op {
	case zk.OpExists, zk.OpGetData, zk.OpSetData, zk.OpGetACL, zk.OpSetACL, zk.OpGetChildren2:
		return &reply.Stat
	}
	// Within a multi, whether a create is answered with a Stat depends on the server's version.
	if r.Op.IsCreate() && reply.Stat != (zk.Stat{}) {
		return &reply.Stat
	}
	return nil
}

// IsRead reports whether an opcode reads the tree.
func IsRead(op zk.Op) bool {
	switch op {
	case zk.OpExists, zk.OpGetData, zk.OpGetACL, zk.OpGetChildren, zk.OpGetChildren2,
		zk.OpGetAllChildrenNumber, zk.OpGetEphemerals, zk.OpMultiRead:
		return true
	}
	return false
}

// IsListing reports whether an opcode reads the names of a node's children.
func IsListing(op zk.Op) bool { return op == zk.OpGetChildren || op == zk.OpGetChildren2 }
