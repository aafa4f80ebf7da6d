package checks

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// numbering finds out whether a server's zxids can order its writes at all.
type numbering struct {
	changes, unnumbered, repeated int
	// unnumberedReads counts those that succeeded.
	unnumberedReads int
	last            zk.Zxid
}

func (n *numbering) note(op *history.Op) {
	if op.Reply.Zxid <= 0 && op.Outcome == history.OK && model.IsRead(op.Request.Op) {
		n.unnumberedReads++
	}
	if !model.ChangesTree(op) {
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

func number(count int) string { return humanize.Comma(int64(count)) }
