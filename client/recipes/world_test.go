package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/client/recipes"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/sim"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

const sessionTimeout = 2 * time.Second

// world is a simulated ensemble, with one client that nothing happens to.
type world struct {
	*testing.T
	sched.Scheduler
	ctx     context.Context
	cluster *sim.Cluster
	admin   *client.Client
}

func simulate(t *testing.T, story func(w *world)) {
	c, err := sim.New(cluster.Spec{Nodes: 3, Seed: 1, Config: map[string]string{"tickTime": "200"}}, sim.Options{Limit: time.Minute})
	require.NoError(t, err)
	require.NoError(t, c.Run(t.Context(), func(ctx context.Context) {
		w := &world{T: t, Scheduler: c.Scheduler(), ctx: ctx, cluster: c}
		w.admin = w.connect(nil)
		story(w)
	}))
}

func (w *world) connect(tap client.Tap) *client.Client {
	c, err := client.Connect(w.ctx, client.Options{Addresses: w.cluster.Addresses(), Scheduler: w.Scheduler, Seed: 1, SessionTimeout: sessionTimeout, Tap: tap})
	require.NoError(w, err)
	return c
}

// quiesce lets everything happen that is going to, short of an expiry.
func (w *world) quiesce() { require.NoError(w, w.Sleep(w.ctx, sessionTimeout/4)) }

func (w *world) children(dir string) []string {
	w.quiesce()
	names, _, err := w.admin.Children(w.ctx, dir, nil)
	require.NoError(w, unlessMissing(err))
	return names
}

func unlessMissing(err error) error {
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

type acquire func(context.Context, *client.Client, string) (*recipes.Hold, error)

// claim is an attempt to get a hold, running in the background.
type claim struct {
	hold *recipes.Hold
	err  error
}

func (w *world) claim(ctx context.Context, c *client.Client, take acquire, path string) *claim {
	attempt := new(claim)
	w.Go(func() { attempt.hold, attempt.err = take(ctx, c, path) })
	w.quiesce()
	return attempt
}

// saboteur is a tap that strikes some time after one request is sent.
type saboteur struct {
	w      *world
	target int
	delay  time.Duration
	strike func()
	sent   int
}

func (s *saboteur) Sent(r *zk.Request) int {
	if r.Op != zk.OpPing {
		if s.sent++; s.sent == s.target {
			s.w.AfterFunc(s.delay, s.strike)
		}
	}
	return 0
}

func (*saboteur) Connected(client.Handshake) {}
func (*saboteur) Disconnected()              {}
func (*saboteur) Replied(int, *zk.Reply)     {}
func (*saboteur) Notified(zk.Event)          {}

// atEveryRequest tells a story once for each request of its victim, and each moment of that
// request's journey. There the victim's connection breaks, and then ctx ends if cancel is set.
func atEveryRequest(t *testing.T, cancel bool, story func(ctx context.Context, w *world, victim *client.Client)) {
	for target, reached := 1, true; reached; target++ {
		for _, delay := range []time.Duration{0, 100 * time.Microsecond, time.Millisecond} {
			t.Run(fmt.Sprint(target, "+", delay), func(t *testing.T) {
				simulate(t, func(w *world) {
					ctx, stop := w.WithCancel(w.ctx)
					defer stop()
					s := &saboteur{w: w, target: target, delay: delay}
					victim := w.connect(s)
					s.strike = func() {
						if victim.Reconnect(); cancel {
							stop()
						}
					}
					story(ctx, w, victim)
					reached = s.sent >= target
				})
			})
			if t.Failed() {
				return
			}
		}
	}
}
