package client_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

func read(path string) zk.Request { return zk.Request{Op: zk.OpGetData, Path: path} }

func (s *stage) outcome(call *client.Call) error {
	_, err := call.Wait(s.ctx)
	return err
}

func TestARequestInFlightIsNeverSentAgain(t *testing.T) {
	play(t, func(s *stage) {
		c, first := s.connect(client.Options{})
		answered, lost := c.Send(read("/answered"), nil), c.Send(client.SetRequest("/lost", nil, 0), nil)
		first.serve(9)
		first.Close()
		require.NoError(t, s.outcome(answered))
		require.ErrorIs(t, s.outcome(lost), zk.ErrConnectionLoss)

		waited := c.Send(read("/waited"), nil)
		second := s.accept()
		require.NotEqual(t, first.address, second.address)
		require.Equal(t, stageSession, second.hello.Session)
		require.Equal(t, "password", string(second.hello.Password))
		require.EqualValues(t, 9, second.hello.LastZxid)
		require.Equal(t, "/waited", second.serve(9).Path)
		require.NoError(t, s.outcome(waited))
	})
}

func TestAnErrorSaysWhetherTheRequestMayHaveRun(t *testing.T) {
	play(t, func(s *stage) {
		c, first := s.connect(client.Options{})
		brief := func(path string) error {
			ctx, cancel := s.WithTimeout(s.ctx, time.Millisecond)
			defer cancel()
			return c.Delete(ctx, path, 0)
		}
		err := brief("/sent")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, zk.ErrConnectionLoss)
		first.serve(1)

		c.Reconnect()
		err = brief("/withdrawn")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, zk.ErrConnectionLoss)
		c.Send(read("/next"), nil)
		require.Equal(t, "/next", s.accept().serve(1).Path)
	})
}

func TestAnIdleClientPingsAndLeavesASilentServerInTime(t *testing.T) {
	play(t, func(s *stage) {
		_, first := s.connect(client.Options{})
		for beat := range time.Duration(5) {
			require.Equal(t, zk.OpPing, first.serve(100).Op)
			require.Equal(t, (beat+1)*stageTimeout/3, s.Now())
		}
		lastHeard := s.Now()
		second := s.answer()
		require.Equal(t, stageTimeout*2/3, s.Now()-lastHeard)
		require.Zero(t, second.hello.LastZxid, "a ping shows no state")

		asked := s.Now()
		s.answer()
		require.Equal(t, stageTimeout/3, s.Now()-asked, "an unanswered handshake leaves time for another")
		s.answer()
		asked = s.Now()
		s.answer()
		require.GreaterOrEqual(t, s.Now()-asked, stageTimeout*2/3, "when none answers in time, they get longer")
	})
}

func TestOnlyAServerDeclaresExpiry(t *testing.T) {
	play(t, func(s *stage) {
		var states []zk.State
		c, first := s.connect(client.Options{Watcher: client.NewWatcher(func(e zk.Event) { states = append(states, e.State) })})
		s.down = true
		first.Close()
		require.NoError(t, s.Sleep(s.ctx, time.Minute))
		require.NoError(t, c.Err())
		require.InDelta(t, 220, s.dials, 40, "two servers are tried about twice a second")

		s.down = false
		queued := c.Send(read("/"), nil)
		s.answer().grant(0, 0)
		require.ErrorIs(t, s.outcome(queued), zk.ErrSessionExpired)
		dials := s.dials
		require.NoError(t, s.Sleep(s.ctx, time.Minute))
		require.Equal(t, dials, s.dials)
		require.Equal(t, []zk.State{zk.SyncConnected, zk.Disconnected, zk.Expired}, states)
	})
}

func TestWatchesKeepTheirZxidUntilAllAreRestored(t *testing.T) {
	play(t, func(s *stage) {
		c, first := s.connect(client.Options{})
		watcher := client.NewWatcher(func(zk.Event) {})
		for i := range 3 {
			call := c.Send(read(fmt.Sprintf("/%0100000d", i)), watcher)
			first.serve(5)
			require.NoError(t, s.outcome(call))
		}
		first.Close()
		second := s.accept()
		require.Len(t, second.serve(50).Watches.Data, 2)
		second.Close()

		third := s.accept()
		require.EqualValues(t, 50, third.hello.LastZxid)
		require.EqualValues(t, 5, third.serve(50).Watches.Since)
		require.EqualValues(t, 5, third.serve(50).Watches.Since)
	})
}

func TestAWatcherMayUseTheClientAndDelaysOnlyLaterEvents(t *testing.T) {
	play(t, func(s *stage) {
		c, p := s.connect(client.Options{})
		var log []string
		watcher := client.NewWatcher(func(e zk.Event) {
			log = append(log, "heard "+e.Path)
			require.NoError(t, c.Sync(s.ctx, e.Path))
			log = append(log, "synced "+e.Path)
		})
		c.Send(zk.Request{Op: zk.OpAddWatch, Path: "/", Kind: zk.WatchRecursive}, watcher)
		p.serve(1)
		for _, path := range []string{"/a", "/b/c"} {
			p.send(wire.AppendEvent(nil, zk.Event{Type: zk.NodeCreated, State: zk.SyncConnected, Path: path}))
		}
		p.serve(2)
		p.serve(2)
		require.NoError(t, s.Sleep(s.ctx, time.Millisecond))
		require.Equal(t, []string{"heard /a", "synced /a", "heard /b/c", "synced /b/c"}, log)
	})
}

func TestAServerThatTalksNonsenseIsLeft(t *testing.T) {
	kinds := map[string]zk.RejectionKind{"out of turn": zk.FrameUnasked, "unasked ping": zk.FrameUnasked, "too large": zk.FrameTooLarge}
	for name, nonsense := range map[string]func(xid int32) []byte{
		"failed event": func(int32) []byte {
			frame := wire.AppendEvent(nil, zk.Event{Type: zk.NodeCreated, State: zk.SyncConnected, Path: "/a"})
			frame[19] = 1 // the code's last byte
			return frame
		},
		"short event":     func(int32) []byte { return []byte{0, 0, 0, 4, 0xff, 0xff, 0xff, 0xff} },
		"too large":       func(int32) []byte { return []byte{0x10, 0, 0, 0} },
		"out of turn":     func(xid int32) []byte { return wire.AppendReply(nil, xid+1, &zk.Reply{Op: zk.OpMulti}) },
		"unasked ping":    func(int32) []byte { return wire.AppendReply(nil, wire.XidPing, &zk.Reply{Op: zk.OpPing}) },
		"no body":         func(xid int32) []byte { return wire.AppendReply(nil, xid, &zk.Reply{Op: zk.OpDelete}) },
		"too few results": func(xid int32) []byte { return wire.AppendReply(nil, xid, &zk.Reply{Op: zk.OpMulti}) },
		"no header":       func(int32) []byte { return []byte{0, 0, 0, 1, 0} },
		"huge":            func(int32) []byte { return []byte("HTTP/1.1 400 Bad Request") },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *stage) {
				tap := &rejections{}
				c, p := s.connect(client.Options{Tap: tap})
				call := c.Send(zk.Request{Op: zk.OpMulti, Ops: []zk.Request{client.CheckRequest("/", 0)}}, nil)
				xid, _ := p.receive()
				p.send(nonsense(xid))
				require.ErrorIs(t, s.outcome(call), zk.ErrConnectionLoss)
				require.Zero(t, s.Now())
				s.answer().grant(stageSession+1, stageTimeout)
				require.Equal(t, stageSession, s.accept().hello.Session, "nor is another session taken for its own")
				require.Equal(t, []zk.RejectionKind{cmp.Or(kinds[name], zk.FrameMalformed), zk.SessionReplaced}, tap.kinds)
			})
		})
	}
}

// rejections is a tap that keeps only what the client rejects.
type rejections struct{ kinds []zk.RejectionKind }

func (*rejections) Connected(client.Handshake)            {}
func (*rejections) Disconnected()                         {}
func (*rejections) Sent(*zk.Request) int                  { return 0 }
func (*rejections) Replied(int, *zk.Reply)                {}
func (*rejections) Notified(zk.Event)                     {}
func (r *rejections) Rejected(rejection client.Rejection) { r.kinds = append(r.kinds, rejection.Kind) }

func TestAHandshakeThatMakesNoSenseIsShownToTheTap(t *testing.T) {
	play(t, func(s *stage) {
		s.Go(func() {
			s.answer().send([]byte("HTTP/1.1 400 Bad Request"))
			s.answer().send([]byte{0, 0, 0, 1, 0})
			s.answer().grant(0, stageTimeout)
			s.answer().send(wire.AppendConnectReply(nil, wire.ConnectReply{Session: 1, TimeoutMillis: 1, HasReadOnly: true, ReadOnly: true}))
			s.answer().grant(0, 0)
			s.answer().Close() // a refusal, which any server may give
			s.accept()
		})
		tap := &rejections{}
		_, err := client.Connect(s.ctx, client.Options{Addresses: []string{"a"}, Scheduler: s.Virtual, Tap: tap})
		require.NoError(t, err)
		require.Equal(t, append(slices.Repeat([]zk.RejectionKind{zk.FrameMalformed}, 4), zk.SessionWithheld), tap.kinds)
	})
}

func TestAServerThatCannotTellLeavesTheOutcomeOpen(t *testing.T) {
	play(t, func(s *stage) {
		c, p := s.connect(client.Options{})
		for _, code := range []zk.Code{zk.ErrConnectionLoss, zk.ErrOperationTimeout} {
			call := c.Send(client.DeleteRequest("/a", 0), nil)
			xid, _ := p.receive()
			p.send(wire.AppendReply(nil, xid, &zk.Reply{Op: zk.OpDelete, Err: code}))
			reply, err := call.Wait(s.ctx)
			require.Nil(t, reply)
			require.ErrorIs(t, err, zk.ErrConnectionLoss)
		}
	})
}

func TestCloseGivesUpAfterTheSessionTimeout(t *testing.T) {
	play(t, func(s *stage) {
		c, _ := s.connect(client.Options{})
		s.down = true
		c.Reconnect()
		require.ErrorIs(t, c.Close(s.ctx), context.DeadlineExceeded)
		require.Equal(t, stageTimeout, s.Now())
		require.ErrorIs(t, c.Err(), client.ErrClosed)
	})
}

func TestRequestsThatTheClientCannotTrackAreRefused(t *testing.T) {
	play(t, func(s *stage) {
		c, _ := s.connect(client.Options{})
		watcher := client.NewWatcher(func(zk.Event) {})
		for _, call := range []*client.Call{
			c.Send(client.CheckRequest("/", 0), nil),
			c.Send(zk.Request{Op: zk.OpSetWatches}, nil),
			c.Send(zk.Request{Op: zk.OpAddWatch, Path: "/", Kind: zk.WatchPersistent}, nil),
			c.Send(zk.Request{Op: zk.OpAddWatch, Path: "/", Kind: zk.WatchData}, watcher),
			c.Send(client.DeleteRequest("/a", 0), watcher),
			c.Send(zk.Request{Op: zk.OpMulti, Ops: []zk.Request{client.DeleteRequest("a", 0)}}, nil),
		} {
			require.ErrorIs(t, s.outcome(call), zk.ErrBadArguments)
		}
	})
}

func TestBadOptionsAreNamed(t *testing.T) {
	for complaint, opts := range map[string]client.Options{
		"no Addresses":       {},
		"missing port":       {Addresses: []string{"127.0.0.1"}},
		"one host:port":      {Addresses: []string{"127.0.0.1:1,127.0.0.1:2"}},
		"goes in Chroot":     {Addresses: []string{"127.0.0.1:1/app"}},
		"SessionTimeout is":  {Addresses: servers, SessionTimeout: 30},
		`Chroot "/app/"`:     {Addresses: servers, Chroot: "/app/"},
		"cannot be negative": {Addresses: servers, MaxReply: -1},
	} {
		_, err := client.Connect(t.Context(), opts)
		require.ErrorContains(t, err, complaint)
	}
}

func TestAClosedClientLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	c, err := client.Connect(t.Context(), client.Options{Addresses: servers, Watcher: newInbox().Watcher})
	require.NoError(t, err)
	c.Reconnect()
	require.NoError(t, c.Close(t.Context()))
}
