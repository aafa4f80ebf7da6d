package store

import (
	"slices"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

// maxMultiReadBytes stops a small request from asking for a reply of any size.
const maxMultiReadBytes = 32 << 20

// Read answers exists, getData, getChildren, getChildren2, getACL, getEphemerals,
// getAllChildrenNumber and multiRead. It overwrites *reply, whose data and ACL
// may be the tree's own and must not be modified.
func (s *Store) Read(c Caller, r *zk.Request, reply *zk.Reply) {
	*reply = zk.Reply{Op: r.Op, Zxid: s.zxid}
	switch r.Op {
	case zk.OpExists, zk.OpGetData, zk.OpGetChildren, zk.OpGetChildren2, zk.OpGetACL, zk.OpGetAllChildrenNumber:
		reply.Err = s.readNode(c, r, reply)
	case zk.OpGetEphemerals:
		reply.Children = s.Ephemerals(c.Session)
		if prefix := strings.TrimFunc(r.Path, func(r rune) bool { return r <= ' ' }); prefix != "" && prefix != "/" {
			reply.Children = slices.DeleteFunc(reply.Children, func(path string) bool { return !strings.HasPrefix(path, r.Path) })
		}
	case zk.OpMultiRead:
		reply.Results, reply.Err = s.multiRead(c, r.Ops)
	default:
		reply.Err = zk.ErrUnimplemented
	}
}

// Stat returns a node's metadata, whatever its ACL.
func (s *Store) Stat(path string) (zk.Stat, bool) {
	at := s.tree.find(path)
	if at == none {
		return zk.Stat{}, false
	}
	return s.stat(at), true
}

func (s *Store) stat(at slot) zk.Stat {
	stat := s.tree.at(at).stat()
	if at == s.config && s.options.Config != "" && stat.DataLength == 0 {
		stat.DataLength, stat.Version = int32(len(s.options.Config)), -1
	}
	return stat
}

func (s *Store) readNode(c Caller, r *zk.Request, reply *zk.Reply) zk.Code {
	at := s.tree.find(r.Path)
	if at == none {
		if r.Op == zk.OpExists && strings.Contains(r.Path, "\x00") {
			return zk.ErrBadArguments
		}
		return zk.ErrNoNode
	}
	n, perms := s.tree.at(at), zk.PermRead
	if r.Op == zk.OpGetACL {
		perms |= zk.PermAdmin
	}
	if !s.allows(c, n.acl.entries, perms) {
		return zk.ErrNoAuth
	}
	switch r.Op {
	case zk.OpGetData:
		if reply.Data = n.data(); at == s.config && len(reply.Data) == 0 {
			reply.Data = []byte(s.options.Config)
		}
	case zk.OpGetChildren:
		reply.Children = s.childNames(n)
		return zk.OK
	case zk.OpGetChildren2:
		reply.Children = s.childNames(n)
	case zk.OpGetACL:
		if reply.ACL = n.acl.entries; !s.allows(c, reply.ACL, zk.PermAdmin) {
			reply.ACL = hideDigests(reply.ACL)
		}
	case zk.OpGetAllChildrenNumber:
		if reply.Count = s.descendants(at); r.Path == "" {
			reply.Count++ // to ZooKeeper, "/" lies below the empty path
		}
		return zk.OK
	}
	reply.Stat = s.stat(at)
	return zk.OK
}

// childNames lists the youngest first. ZooKeeper promises no order, and the order
// of creation would hide the bug of a client that forgets to sort.
func (s *Store) childNames(n *node) []string {
	names := make([]string, n.children)
	for i, at := len(names)-1, n.oldest; i >= 0; i-- {
		child := s.tree.at(at)
		names[i], at = child.name(), child.next
	}
	return names
}

func (s *Store) descendants(at slot) int32 {
	if at == root {
		return int32(s.tree.count - 1)
	}
	nodes, _ := s.tree.measure(at)
	return int32(nodes - 1)
}

func (s *Store) multiRead(c Caller, ops []zk.Request) ([]zk.Reply, zk.Code) {
	results, size := make([]zk.Reply, len(ops)), 0
	for i := range ops {
		op, result := &ops[i], &results[i]
		if op.Op != zk.OpGetData && op.Op != zk.OpGetChildren {
			return nil, zk.ErrMarshalling
		}
		result.Op = op.Op
		if result.Err = s.readNode(c, op, result); result.Err != zk.OK {
			result.Op = zk.OpError
		}
		size += len(result.Data)
		for _, name := range result.Children {
			size += 4 + len(name)
		}
		if size > maxMultiReadBytes {
			return nil, zk.ErrBadArguments
		}
	}
	return results, zk.OK
}
