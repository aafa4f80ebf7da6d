package client_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/zk"
)

// patience outlasts any pause of a loaded machine.
const patience = time.Minute

var (
	persistent = client.CreateOptions{}
	ephemeral  = client.CreateOptions{Mode: zk.Ephemeral}
)

// world is one test's view of an ensemble. Its clients are chrooted to a node of its own.
type world struct {
	*testing.T
	ensemble *loopback.Ensemble
	root     string
}

func TestAgainstRealServers(t *testing.T) {
	options := loopback.Options{Config: map[string]string{"maxSessionTimeout": "120000", "tickTime": "500", "initLimit": "60", "syncLimit": "40", "extendedTypesEnabled": "true"}}
	stories := []struct {
		name string
		tell func(world)
	}{
		{"nodes", nodes}, {"chroot", chroot}, {"multi", multi}, {"pipelining", pipelining}, {"acls", acls},
		{"bad-auth", badAuth}, {"watches", watches}, {"lasting-watches", lastingWatches}, {"many-watches", manyWatches},
		{"handover", handover}, {"expiry", expiry}, {"failover", failover},
	}
	for name, start := range map[string]func(*testing.T) *loopback.Ensemble{
		"zabd":   func(t *testing.T) *loopback.Ensemble { return ensemble.Zabd(t, options) },
		"apache": func(t *testing.T) *loopback.Ensemble { return ensemble.Apache(t, options) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := start(t)
			for _, story := range stories {
				t.Run(story.name, func(t *testing.T) {
					w := world{T: t, ensemble: e}
					w.create(w.connect(client.Options{}), "/"+story.name, persistent)
					w.root = "/" + story.name
					story.tell(w)
				})
			}
		})
	}
}

func (w world) ctx() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	w.Cleanup(cancel)
	return ctx
}

func (w world) options(opts client.Options) client.Options {
	if opts.Addresses == nil {
		opts.Addresses = w.ensemble.Addresses()
	}
	if opts.SessionTimeout == 0 {
		opts.SessionTimeout = patience
	}
	opts.Chroot = w.root
	return opts
}

func (w world) connect(opts client.Options) *client.Client {
	w.Helper()
	c, err := client.Connect(w.ctx(), w.options(opts))
	require.NoError(w, err)
	w.Cleanup(func() { c.Detach() })
	return c
}

func (w world) create(c *client.Client, path string, opts client.CreateOptions) string {
	w.Helper()
	created, _, err := c.Create(w.ctx(), path, []byte(path), opts)
	require.NoError(w, err)
	return created
}

func (w world) set(c *client.Client, path string) {
	w.Helper()
	_, err := c.Set(w.ctx(), path, []byte("changed"), zk.AnyVersion)
	require.NoError(w, err)
}

// inbox is a watcher that writes each event as "TYPE path", or as its state.
type inbox struct {
	*client.Watcher
	events chan string
}

func newInbox() inbox {
	events := make(chan string, 10_000)
	return inbox{events: events, Watcher: client.NewWatcher(func(e zk.Event) {
		if e.Type == zk.EventNone {
			events <- e.State.String()
		} else {
			events <- e.Type.String() + " " + e.Path
		}
	})}
}

func (w world) next(in inbox) string {
	w.Helper()
	select {
	case event := <-in.events:
		return event
	case <-time.After(patience):
		w.Fatal("no event came")
		return ""
	}
}

func (w world) expect(in inbox, events ...string) {
	w.Helper()
	for _, want := range events {
		require.Equal(w, want, w.next(in))
	}
}

func must[A, B any](_ A, _ B, err error) error { return err }

func nodes(w world) {
	c, ctx := w.connect(client.Options{}), w.ctx()
	w.create(c, "/a", persistent)
	w.create(c, "/a/z", ephemeral)
	require.Equal(w, "/a/n0000000001", w.create(c, "/a/n", client.CreateOptions{Mode: zk.PersistentSequential}))
	w.create(c, "/a/box", client.CreateOptions{Mode: zk.Container})
	w.create(c, "/a/ttl", client.CreateOptions{Mode: zk.PersistentTTL, TTL: time.Hour})

	names, stat, err := c.Children(ctx, "/a", nil)
	require.NoError(w, err)
	require.Equal(w, []string{"box", "n0000000001", "ttl", "z"}, names)
	require.EqualValues(w, 4, stat.NumChildren)
	count, err := c.Descendants(ctx, "/")
	require.NoError(w, err)
	require.Equal(w, 5, count)

	require.ErrorIs(w, must(c.Create(ctx, "/a", nil, persistent)), zk.ErrNodeExists)
	require.ErrorIs(w, c.Delete(ctx, "/a", zk.AnyVersion), zk.ErrNotEmpty)
	require.ErrorIs(w, c.Delete(ctx, "/a/z", 7), zk.ErrBadVersion)
	require.NoError(w, c.Delete(ctx, "/a/z", 0))
	require.ErrorIs(w, must(c.Get(ctx, "/a/z", nil)), zk.ErrNoNode)
	require.NoError(w, c.Sync(ctx, "/a"))
	require.NoError(w, c.Barrier(ctx, "/missing"))

	for _, data := range [][]byte{nil, {}, []byte(strings.Repeat("x", 1_000_000))} {
		_, err = c.Set(ctx, "/a", data, zk.AnyVersion)
		require.NoError(w, err)
		got, _, err := c.Get(ctx, "/a", nil)
		require.NoError(w, err)
		require.True(w, assert.ObjectsAreEqual(data, got), "%d bytes", len(data))
	}
	_, err = c.Set(ctx, "/a", make([]byte, 1<<20), zk.AnyVersion)
	require.ErrorIs(w, err, client.ErrTooLarge)
	require.Equal(w, zk.SyncConnected, c.State())
}

func chroot(w world) {
	c, ctx := w.connect(client.Options{}), w.ctx()
	require.Equal(w, "/0000000000", w.create(c, "/", client.CreateOptions{Mode: zk.EphemeralSequential}))
	w.set(c, "/")
	require.ErrorIs(w, must(c.Create(ctx, "-neighbour", nil, persistent)), zk.ErrBadArguments)

	outer := w
	outer.root = ""
	whole := outer.connect(client.Options{Resume: c.Detach()})
	data, _, err := whole.Get(ctx, "/chroot", nil)
	require.NoError(w, err)
	require.Equal(w, "changed", string(data))
	w.create(whole, "/chroot-neighbour", ephemeral)

	mine, err := w.connect(client.Options{Resume: whole.Detach()}).Ephemerals(ctx, "/")
	require.NoError(w, err)
	require.Equal(w, []string{"/0000000000"}, mine)
}

func multi(w world) {
	c, ctx := w.connect(client.Options{}), w.ctx()
	results, err := c.Multi(ctx, client.CreateRequest("/a", nil, persistent), client.SetRequest("/a", []byte("1"), 0), client.CheckRequest("/a", 1))
	require.NoError(w, err)
	require.Equal(w, "/a", results[0].Path)
	require.EqualValues(w, 1, results[1].Stat.Version)

	_, err = c.Multi(ctx, client.DeleteRequest("/a", 1), client.CheckRequest("/b", 0), client.CheckRequest("/", 0))
	var refused *client.Error
	require.ErrorAs(w, err, &refused)
	require.Equal(w, client.Error{Op: zk.OpCheck, Path: "/b", Step: 1, Err: zk.ErrNoNode}, *refused)

	reply, err := c.Do(ctx, zk.Request{Op: zk.OpMultiRead, Ops: []zk.Request{{Op: zk.OpGetData, Path: "/a"}, {Op: zk.OpGetData, Path: "/b"}}}, nil)
	require.NoError(w, err)
	require.Equal(w, "1", string(reply.Results[0].Data))
	require.Equal(w, zk.ErrNoNode, reply.Results[1].Err)
}

func pipelining(w world) {
	c, ctx := w.connect(client.Options{}), w.ctx()
	var group sync.WaitGroup
	for task := range 8 {
		path := w.create(c, fmt.Sprint("/", task), persistent)
		group.Go(func() {
			var calls []*client.Call
			for version := range int32(100) {
				calls = append(calls, c.Send(client.SetRequest(path, nil, version), nil))
			}
			for _, call := range slices.Backward(calls) {
				_, err := call.Wait(ctx)
				assert.NoError(w, err)
			}
		})
	}
	group.Wait()
}

func acls(w world) {
	ctx := w.ctx()
	owner := w.connect(client.Options{Auth: []client.Credential{client.Digest("ann", "secret")}})
	private := []zk.ACL{client.DigestACL(zk.PermAll, "ann", "secret")}
	w.create(owner, "/private", client.CreateOptions{ACL: private})

	other := w.connect(client.Options{})
	require.NoError(w, other.Barrier(ctx, "/private"))
	require.ErrorIs(w, must(other.Get(ctx, "/private", nil)), zk.ErrNoAuth)
	require.NoError(w, other.AddAuth(ctx, client.Digest("ann", "secret")))
	for _, c := range []*client.Client{owner, other} {
		c.Reconnect()
		acl, _, err := c.ACL(ctx, "/private")
		require.NoError(w, err)
		require.Equal(w, private, acl)
	}
	identities, err := other.WhoAmI(ctx)
	require.NoError(w, err)
	require.Contains(w, identities, zk.Identity{Scheme: "digest", ID: "ann"})
	stat, err := owner.SetACL(ctx, "/private", zk.OpenACL(), 0)
	require.NoError(w, err)
	require.EqualValues(w, 1, stat.Aversion)
}

func badAuth(w world) {
	unknown, states := client.Credential{Scheme: "unknown"}, newInbox()
	_, err := client.Connect(w.ctx(), w.options(client.Options{Auth: []client.Credential{unknown}}))
	require.ErrorIs(w, err, zk.ErrAuthFailed)

	c := w.connect(client.Options{Watcher: states.Watcher})
	require.Error(w, c.AddAuth(w.ctx(), unknown))
	for w.next(states) != "AuthFailed" {
		continue // Apache may close the connection before its answer is out
	}
	require.ErrorIs(w, c.Sync(w.ctx(), "/"), zk.ErrAuthFailed)
}

func watches(w world) {
	c, ctx, in := w.connect(client.Options{}), w.ctx(), newInbox()
	require.NoError(w, must(c.Exists(ctx, "/a", in.Watcher)))
	require.NoError(w, must(c.Children(ctx, "/", in.Watcher)))
	w.create(c, "/a", persistent)
	w.set(c, "/a") // the watch is spent
	w.expect(in, "NodeCreated /a", "NodeChildrenChanged /")

	second := newInbox()
	for _, watcher := range []*client.Watcher{in.Watcher, in.Watcher, second.Watcher} {
		require.NoError(w, must(c.Get(ctx, "/a", watcher)))
		require.NoError(w, must(c.Children(ctx, "/a", watcher)))
	}
	require.NoError(w, c.Delete(ctx, "/a", zk.AnyVersion))
	w.expect(second, "NodeDeleted /a")

	require.NoError(w, must(c.Exists(ctx, "/removed", in.Watcher)))
	require.NoError(w, must(c.Exists(ctx, "/last", in.Watcher)))
	require.NoError(w, c.RemoveWatches(ctx, "/removed", zk.WatchAny))
	c.Reconnect()
	w.create(c, "/removed", persistent)
	w.create(c, "/last", persistent)
	w.expect(in, "NodeDeleted /a", "Disconnected", "SyncConnected", "NodeCreated /last")
}

func lastingWatches(w world) {
	c, ctx, deep, flat := w.connect(client.Options{}), w.ctx(), newInbox(), newInbox()
	require.NoError(w, c.AddWatch(ctx, "/a", zk.WatchRecursive, deep.Watcher))
	require.NoError(w, c.AddWatch(ctx, "/ab", zk.WatchPersistent, flat.Watcher))
	c.Reconnect()
	for _, path := range []string{"/a", "/ab", "/ab/x", "/a/x"} {
		w.create(c, path, persistent)
	}
	w.set(c, "/ab")
	require.NoError(w, c.Close(ctx))
	w.expect(deep, "Disconnected", "SyncConnected", "NodeCreated /a", "NodeCreated /a/x", "Disconnected")
	w.expect(flat, "Disconnected", "SyncConnected", "NodeCreated /ab", "NodeChildrenChanged /ab", "NodeDataChanged /ab")
}

// manyWatches has more than fit in one frame.
func manyWatches(w world) {
	c, ctx, in := w.connect(client.Options{}), w.ctx(), newInbox()
	name := func(i int) string { return fmt.Sprintf("/%0600d", i) }
	var last *client.Call
	for i := range 2000 {
		last = c.Send(zk.Request{Op: zk.OpExists, Path: name(i)}, in.Watcher)
	}
	_, err := last.Wait(ctx)
	require.ErrorIs(w, err, zk.ErrNoNode)
	c.Reconnect()
	w.create(c, name(0), persistent)
	w.create(c, name(1999), persistent)
	w.expect(in, "Disconnected", "SyncConnected", "NodeCreated "+name(0), "NodeCreated "+name(1999))
}

func handover(w world) {
	first, ctx := w.connect(client.Options{}), w.ctx()
	w.create(first, "/mine", ephemeral)
	id, session := first.NewID(), first.Detach()
	require.ErrorIs(w, first.Sync(ctx, "/"), client.ErrClosed)

	wrong := session
	wrong.Password = make([]byte, len(session.Password))
	_, err := client.Connect(ctx, w.options(client.Options{Resume: wrong}))
	require.ErrorIs(w, err, zk.ErrSessionExpired)

	second := w.connect(client.Options{Resume: session})
	require.NotEqual(w, id, second.NewID())
	_, stat, err := second.Exists(ctx, "/mine", nil)
	require.NoError(w, err)
	require.Equal(w, session.ID, stat.EphemeralOwner)
	require.NoError(w, second.Close(ctx))
	require.NoError(w, second.Close(ctx))

	observer := w.connect(client.Options{})
	require.ErrorIs(w, must(observer.Get(ctx, "/mine", nil)), zk.ErrNoNode)
}

func expiry(w world) {
	states, in := newInbox(), newInbox()
	c := w.connect(client.Options{Watcher: states.Watcher, Addresses: w.ensemble.Addresses()[:1]})
	require.NoError(w, must(c.Exists(w.ctx(), "/never", in.Watcher)))
	// To its owner, a session that someone else closed has expired.
	for c.Err() == nil {
		thief, err := client.Connect(w.ctx(), w.options(client.Options{Resume: c.Session(), Addresses: w.ensemble.Addresses()[1:2]}))
		if err == nil {
			_ = thief.Close(w.ctx())
		}
		_ = c.Barrier(w.ctx(), "/")
	}
	for _, box := range []inbox{states, in} {
		for w.next(box) != "Expired" {
			continue
		}
	}
	require.Equal(w, zk.Expired, c.State())
	require.ErrorIs(w, c.Sync(w.ctx(), "/"), zk.ErrSessionExpired)
}

// whereabouts is a tap that knows which node the client is on.
type whereabouts struct{ node atomic.Int32 }

func (t *whereabouts) Connected(h client.Handshake) { t.node.Store(int32(h.Server) + 1) }
func (*whereabouts) Disconnected()                  {}
func (*whereabouts) Sent(*zk.Request) int           { return 0 }
func (*whereabouts) Replied(int, *zk.Reply)         {}
func (*whereabouts) Notified(zk.Event)              {}

func failover(w world) {
	tap, in := new(whereabouts), newInbox()
	c, ctx := w.connect(client.Options{Tap: tap}), w.ctx()
	w.create(c, "/mine", ephemeral)
	require.NoError(w, must(c.Get(ctx, "/mine", in.Watcher)))
	victim := tap.node.Load()
	w.ensemble.Kill(int(victim))
	w.expect(in, "Disconnected", "SyncConnected")

	// If the victim led, the first server to be tried may not have noticed yet.
	for c.Barrier(ctx, "/") != nil {
		require.NoError(w, ctx.Err())
	}
	w.set(c, "/mine")
	for w.next(in) != "NodeDataChanged /mine" {
		continue
	}
	require.NotEqual(w, victim, tap.node.Load())
}
