package server

import (
	"fmt"

	"github.com/zabotage/zabotage/zk"
)

// These lines say where a tree came from. When two servers differ, their logs then show where they parted.

// logTree names the tree as it goes into a snapshot or comes out of one.
func (n *Node) logTree(message string) {
	n.env.Log.Info(message, zxidAttr("zxid", n.tree.Zxid()), "digest", fmt.Sprintf("%016x", n.sumUp()))
}

// logJump notes a transaction that is not the next in number, as the first of an epoch is not.
func (n *Node) logJump(previous, zxid zk.Zxid) {
	if zxid != previous+1 {
		n.env.Log.Info("zxid jumped", zxidAttr("from", previous), zxidAttr("to", zxid))
	}
}
