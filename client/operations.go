package client

import (
	"context"
	"errors"
	"slices"

	"github.com/zabotage/zabotage/zk"
)

// do is Do with an empty reply in place of none, so that its fields can be returned beside any error.
func (c *Client) do(ctx context.Context, r zk.Request, w *Watcher) (*zk.Reply, error) {
	reply, err := c.Do(ctx, r, w)
	if reply == nil {
		reply = new(zk.Reply)
	}
	return reply, err
}

// Create makes a node and returns its path, which for a sequential node ends in its number.
func (c *Client) Create(ctx context.Context, path string, data []byte, opts CreateOptions) (string, zk.Stat, error) {
	request := CreateRequest(path, data, opts)
	reply, err := c.do(ctx, request, nil)
	if err == nil && c.opts.NoCreate2 && request.Op == zk.OpCreate2 {
		found, err := c.do(ctx, zk.Request{Op: zk.OpExists, Path: reply.Path}, nil)
		return reply.Path, found.Stat, err
	}
	return reply.Path, reply.Stat, err
}

// Set replaces a node's data, if it has that version or version is zk.AnyVersion.
func (c *Client) Set(ctx context.Context, path string, data []byte, version int32) (zk.Stat, error) {
	reply, err := c.do(ctx, SetRequest(path, data, version), nil)
	return reply.Stat, err
}

// Delete removes a node that has no children, if it has that version or version is zk.AnyVersion.
func (c *Client) Delete(ctx context.Context, path string, version int32) error {
	_, err := c.Do(ctx, DeleteRequest(path, version), nil)
	return err
}

// Get returns a node's data. A watcher, if not nil, hears of the node's next change or its deletion.
func (c *Client) Get(ctx context.Context, path string, w *Watcher) ([]byte, zk.Stat, error) {
	reply, err := c.do(ctx, zk.Request{Op: zk.OpGetData, Path: path}, w)
	return reply.Data, reply.Stat, err
}

// Exists reports whether a node exists. A watcher, if not nil, hears of its creation, next change or deletion.
func (c *Client) Exists(ctx context.Context, path string, w *Watcher) (bool, zk.Stat, error) {
	reply, err := c.do(ctx, zk.Request{Op: zk.OpExists, Path: path}, w)
	if errors.Is(err, zk.ErrNoNode) {
		return false, zk.Stat{}, nil
	}
	return err == nil, reply.Stat, err
}

// Children returns the sorted names of a node's children. A watcher, if not nil, hears
// when a child is next created or deleted, or the node itself is deleted.
func (c *Client) Children(ctx context.Context, path string, w *Watcher) ([]string, zk.Stat, error) {
	reply, err := c.do(ctx, zk.Request{Op: zk.OpGetChildren2, Path: path}, w)
	slices.Sort(reply.Children)
	return reply.Children, reply.Stat, err
}

// Descendants counts the nodes below a node, at any depth.
func (c *Client) Descendants(ctx context.Context, path string) (int, error) {
	reply, err := c.do(ctx, zk.Request{Op: zk.OpGetAllChildrenNumber, Path: path}, nil)
	return int(reply.Count), err
}

// Ephemerals returns the sorted paths of this session's ephemeral nodes that start with prefix.
func (c *Client) Ephemerals(ctx context.Context, prefix string) ([]string, error) {
	reply, err := c.do(ctx, zk.Request{Op: zk.OpGetEphemerals, Path: prefix}, nil)
	slices.Sort(reply.Children)
	return reply.Children, err
}

// Multi applies creates, sets, deletes and checks as one transaction, and returns each one's result.
// If a step is refused nothing changes, and the *Error names that step.
func (c *Client) Multi(ctx context.Context, steps ...zk.Request) ([]zk.Reply, error) {
	reply, err := c.do(ctx, zk.Request{Op: zk.OpMulti, Ops: steps}, nil)
	return reply.Results, err
}

// Sync has the client's server catch up with the leader. On zabd a read after it is
// linearizable. On Apache ZooKeeper it may still be stale; Barrier serves on both.
func (c *Client) Sync(ctx context.Context, path string) error {
	_, err := c.Do(ctx, zk.Request{Op: zk.OpSync, Path: path}, nil)
	return err
}

// Barrier is a write that changes nothing. Reads after it include everything committed before it,
// and a write of this session whose outcome was unknown has by then taken effect or never will.
// It checks the node at path, and succeeds whether or not that exists.
func (c *Client) Barrier(ctx context.Context, path string) error {
	reply, err := c.Do(ctx, zk.Request{Op: zk.OpMulti, Ops: []zk.Request{CheckRequest(path, zk.AnyVersion)}}, nil)
	if reply != nil && reply.Err == zk.OK && (errors.Is(err, zk.ErrNoAuth) || errors.Is(err, zk.ErrNoNode)) {
		return nil // a refused check was committed all the same
	}
	return err
}

// ACL returns who may do what to a node.
func (c *Client) ACL(ctx context.Context, path string) ([]zk.ACL, zk.Stat, error) {
	reply, err := c.do(ctx, zk.Request{Op: zk.OpGetACL, Path: path}, nil)
	return reply.ACL, reply.Stat, err
}

// SetACL replaces a node's ACL, if its Aversion is version or version is zk.AnyVersion.
func (c *Client) SetACL(ctx context.Context, path string, acl []zk.ACL, version int32) (zk.Stat, error) {
	reply, err := c.do(ctx, zk.Request{Op: zk.OpSetACL, Path: path, ACL: acl, Version: version}, nil)
	return reply.Stat, err
}

// AddAuth presents a credential, now and on every later connection.
// If the server does not know its scheme, the client ends in the state AuthFailed.
func (c *Client) AddAuth(ctx context.Context, credential Credential) error {
	_, err := c.Do(ctx, zk.Request{Op: zk.OpAuth, Path: credential.Scheme, Data: credential.Secret}, nil)
	return err
}

// WhoAmI returns the identities that the server knows this connection by.
func (c *Client) WhoAmI(ctx context.Context) ([]zk.Identity, error) {
	reply, err := c.do(ctx, zk.Request{Op: zk.OpWhoAmI}, nil)
	return reply.Identities, err
}

// AddWatch sets a watch of the kind zk.WatchPersistent or zk.WatchRecursive, which lasts until it is
// removed. Servers do not report what such a watch missed while the client was disconnected.
func (c *Client) AddWatch(ctx context.Context, path string, kind zk.WatchKind, w *Watcher) error {
	_, err := c.Do(ctx, zk.Request{Op: zk.OpAddWatch, Path: path, Kind: kind}, w)
	return err
}

// RemoveWatches removes this client's watches of one kind from a path, whatever their watchers.
// Servers before ZooKeeper 3.9 know only the kinds WatchData, WatchChildren and WatchAny.
func (c *Client) RemoveWatches(ctx context.Context, path string, kind zk.WatchKind) error {
	_, err := c.Do(ctx, zk.Request{Op: zk.OpRemoveWatches, Path: path, Kind: kind}, nil)
	return err
}
