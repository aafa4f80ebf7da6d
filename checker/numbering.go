package checker

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// This file is what the zxid in a reply's header can be trusted to mean.

// namesState reports whether an op's reply header holds a zxid that its server had applied.
func namesState(op *history.Op) bool { return op.Reply.Zxid > 0 && speaksOfTree(op) }

// speaksOfTree reports whether an op's reply depends on the tree. A refusal of its form or of its session does not.
func speaksOfTree(op *history.Op) bool {
	return op.Outcome != history.Unknown && op.Request.Op != zk.OpAuth && op.Request.Op != zk.OpSASL && dependsOnTree(op.Reply.Err)
}

func dependsOnTree(code zk.Code) bool {
	switch code {
	case zk.OK, zk.ErrNoNode, zk.ErrNoAuth, zk.ErrBadVersion, zk.ErrNoChildrenForEphemerals,
		zk.ErrNodeExists, zk.ErrNotEmpty, zk.ErrNoWatcher:
		return true
	}
	return false
}

// ordered reports whether an op is a write or a refusal with a place in the order of commits.
func ordered(op *history.Op) bool { return op.Request.Op.IsWrite() && namesState(op) }

// ownsZxid reports whether an ordered op is the transaction that its zxid names. One that need
// change nothing may instead be answered like a fresh read, with the zxid of the state that it met.
func ownsZxid(header *history.Header, op *history.Op) bool {
	return op.Request.Op.IsWrite() && (changesTree(op) || header.Claimed(history.ExactZxids))
}

// changesTree reports whether an op is sure to have changed some node.
func changesTree(op *history.Op) bool {
	switch r := &op.Request; {
	case op.Outcome != history.OK || !r.Op.IsWrite() || r.Op == zk.OpCloseSession:
		return false
	case r.Op == zk.OpMulti:
		return slices.ContainsFunc(r.Ops, func(step zk.Request) bool { return step.Op != zk.OpCheck })
	}
	return true
}

// unplaced reports whether an op may have committed at a zxid that no reply of its own gives.
func unplaced(op *history.Op) bool {
	return op.Outcome == history.Unknown || op.Request.Op == zk.OpCloseSession && op.Outcome == history.OK && op.Reply.Zxid <= 0
}

// numbering finds out whether a server's zxids can order its writes at all.
type numbering struct {
	changes, unnumbered, repeated int
	// unnumberedReads counts those that succeeded.
	unnumberedReads int
	last            zk.Zxid
}

func (n *numbering) note(op *history.Op) {
	if op.Reply.Zxid <= 0 && op.Outcome == history.OK && isRead(op.Request.Op) {
		n.unnumberedReads++
	}
	if !changesTree(op) {
		return
	}
	n.changes++
	if op.Reply.Zxid <= 0 {
		n.unnumbered++
	} else if op.Reply.Zxid == n.last {
		n.repeated++
	}
	n.last = op.Reply.Zxid
}

// unusable says why they cannot. A zxid that is repeated now and then is a violation instead, as is any on a server that claims exact ones.
func (n *numbering) unusable(header *history.Header) string {
	switch {
	case n.unnumbered > 0:
		return fmt.Sprintf("the server's zxids are unusable, as %s of %s carried none", number(n.unnumbered), plural(n.changes, "acknowledged write"))
	case 2*n.repeated > n.changes && !header.Claimed(history.ExactZxids):
		return fmt.Sprintf("the server's zxids are unusable, as %s of %s repeated the one before", number(n.repeated), plural(n.changes, "acknowledged write"))
	}
	return ""
}

// unreplayedReads says why the replay, though it can order the writes, proves nothing of some reads.
func (n *numbering) unreplayedReads() string {
	if n.unnumberedReads == 0 {
		return ""
	}
	return fmt.Sprintf("the server's zxids are unusable, as %s carried none", plural(n.unnumberedReads, "successful read"))
}
