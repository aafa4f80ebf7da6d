package client

import (
	"slices"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

// chroot is the prefix between the caller's paths and the server's. Empty means none.
type chroot string

func hasPath(op zk.Op) bool {
	switch op {
	case zk.OpPing, zk.OpAuth, zk.OpCloseSession, zk.OpWhoAmI, zk.OpReconfig, zk.OpMulti, zk.OpMultiRead, zk.OpSetWatches, zk.OpSetWatches2:
		return false
	default:
		return true
	}
}

// checkPaths refuses relative paths, which would name a neighbour of the chroot.
func checkPaths(r *zk.Request) error {
	if hasPath(r.Op) && !strings.HasPrefix(r.Path, "/") {
		return errRelative
	}
	for i := range r.Ops {
		if err := checkPaths(&r.Ops[i]); err != nil {
			return err
		}
	}
	return nil
}

func (root chroot) add(path string) string {
	if root != "" && path == "/" {
		return string(root)
	}
	return string(root) + path
}

// strip reports false for a path outside the chroot.
func (root chroot) strip(path string) (string, bool) {
	if path == string(root) {
		return "/", true
	}
	rest, ok := strings.CutPrefix(path, string(root))
	if !ok || !strings.HasPrefix(rest, "/") {
		return path, false
	}
	return rest, true
}

// outgoing returns the request as the server must see it. r is left alone.
func (root chroot) outgoing(r *zk.Request) *zk.Request {
	if root == "" {
		return r
	}
	out := *r
	switch {
	case r.Op.IsCreate() && r.Mode.IsSequential():
		out.Path = string(root) + r.Path // here "/" is the start of a child's name
	case hasPath(r.Op):
		out.Path = root.add(r.Path)
	}
	out.Ops = slices.Clone(r.Ops)
	for i := range out.Ops {
		out.Ops[i] = *root.outgoing(&r.Ops[i])
	}
	return &out
}

// incoming rewrites the paths in a reply as the caller knows them.
func (root chroot) incoming(op zk.Op, reply *zk.Reply) {
	if root == "" {
		return
	}
	if reply.Path != "" {
		reply.Path, _ = root.strip(reply.Path)
	}
	for i := range reply.Results {
		root.incoming(reply.Results[i].Op, &reply.Results[i])
	}
	if op == zk.OpGetEphemerals {
		var inside []string
		for _, path := range reply.Children {
			if path, ok := root.strip(path); ok {
				inside = append(inside, path)
			}
		}
		reply.Children = inside
	}
}
