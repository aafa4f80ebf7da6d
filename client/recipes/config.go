package recipes

import (
	"context"
	"errors"
	"path"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

// Publish makes data the value of a node, which it creates if need be. The value is written at most
// once, so a retry can never bring it back over a later one. When a reply is lost while
// another client publishes, that client's value counts as having replaced this one.
func Publish(ctx context.Context, c *client.Client, node string, data []byte) error {
	if err := checkPath(node); err != nil {
		return err
	}
	for {
		if err := overwrite(ctx, c, node, data); !errors.Is(err, zk.ErrNoNode) {
			return err
		}
		if err := makeDir(ctx, c, path.Dir(node)); err != nil {
			return err
		}
		// Whether this create or a rival's made the node, that happened during this call.
		_, err := repeat(ctx, c, client.CreateRequest(node, data, client.CreateOptions{}), nil)
		if errors.Is(err, zk.ErrNodeExists) {
			return nil
		}
		if !errors.Is(err, zk.ErrNoNode) {
			return err
		}
	}
}

// overwrite sets an existing node's data at most once.
func overwrite(ctx context.Context, c *client.Client, node string, data []byte) error {
	if err := settle(ctx, c, node); err != nil {
		return err
	}
	// Whatever changes the node after this zxid does so during this call.
	began := c.Session().LastZxid
	for {
		if _, err := c.Set(ctx, node, data, zk.AnyVersion); !lost(ctx, err) {
			return err
		}
		if err := settle(ctx, c, node); err != nil {
			return err
		}
		if reply, err := get(ctx, c, node, nil); err != nil || reply.Stat.Mzxid > began {
			return err
		}
	}
}

// Value is one state of a node that is subscribed to.
type Value struct {
	// Exists is false before the node is created and after it is deleted. The other fields are then zero.
	Exists bool
	Data   []byte
	// Zxid is the transaction that wrote Data.
	Zxid zk.Zxid
}

// Subscription follows one node's value. It is for one task at a time.
type Subscription struct {
	client *client.Client
	path   string
	bell   *bell
	// last is what Next has returned, if started. While watching, nothing newer has been heard of.
	last              Value
	started, watching bool
}

// Subscribe returns a subscription to a node, which need not exist yet. It needs no closing.
func Subscribe(c *client.Client, node string) *Subscription {
	return &Subscription{client: c, path: node, bell: newBell(c, nil)}
}

// Next returns the current value at first, and then waits for each newer one. Values that are
// soon replaced may be skipped, but the last always arrives. They never go back, not even
// from this subscription to one made later, on a new client, after the session has expired.
func (s *Subscription) Next(ctx context.Context) (Value, error) {
	if !s.started {
		if err := checkPath(s.path); err != nil {
			return Value{}, err
		}
		// A new session may be on a server that lags behind what an old one saw.
		if err := settle(ctx, s.client, s.path); err != nil {
			return Value{}, err
		}
	}
	for {
		if s.watching {
			if err := s.bell.wait(ctx); err != nil {
				return Value{}, err
			}
			s.watching = false
		}
		value, err := s.read(ctx)
		if err != nil {
			return Value{}, err
		}
		s.watching = true
		if !s.started || value.Zxid != s.last.Zxid || value.Exists != s.last.Exists {
			s.started, s.last = true, value
			return value, nil
		}
	}
}

// read returns the value, and leaves a watch for its next change.
func (s *Subscription) read(ctx context.Context) (Value, error) {
	for {
		reply, err := get(ctx, s.client, s.path, s.bell.watcher)
		if err == nil {
			return Value{Exists: true, Data: reply.Data, Zxid: reply.Stat.Mzxid}, nil
		}
		if !errors.Is(err, zk.ErrNoNode) {
			return Value{}, err
		}
		if _, err = repeat(ctx, s.client, zk.Request{Op: zk.OpExists, Path: s.path}, s.bell.watcher); err != nil {
			return Value{}, unlessMissing(err)
		}
	}
}
