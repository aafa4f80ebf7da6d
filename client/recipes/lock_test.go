package recipes_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/client/recipes"
	"github.com/zabotage/zabotage/zk"
)

func campaign(ctx context.Context, c *client.Client, dir string) (*recipes.Hold, error) {
	return recipes.Campaign(ctx, c, dir, []byte("candidate"))
}

// exclusive runs a test for each recipe that admits one holder. Its nodes are the children of parent.
func exclusive(t *testing.T, test func(t *testing.T, take acquire, path, parent string)) {
	t.Run("Lock", func(t *testing.T) { test(t, recipes.Lock, "/a/b/lock", "/a/b") })
	t.Run("FairLock", func(t *testing.T) { test(t, recipes.FairLock, "/a/b", "/a/b") })
	t.Run("Campaign", func(t *testing.T) { test(t, campaign, "/a/b", "/a/b") })
}

func TestALockSurvivesTheLossOfAnyReply(t *testing.T) {
	exclusive(t, func(t *testing.T, take acquire, path, parent string) {
		atEveryRequest(t, false, func(ctx context.Context, w *world, victim *client.Client) {
			hold, err := take(ctx, victim, path)
			require.NoError(w, err)
			require.Len(w, w.children(parent), 1)

			rival := w.claim(ctx, w.connect(nil), take, path)
			require.Nil(w, rival.hold)
			require.NoError(w, hold.Release(ctx))
			w.quiesce()
			again := w.claim(ctx, victim, take, path)
			require.Nil(w, again.hold)
			require.NoError(w, rival.hold.Confirm(ctx), "a repeated delete must spare the successor")
			require.Greater(w, rival.hold.Token, hold.Token)

			require.NoError(w, rival.hold.Release(ctx))
			w.quiesce()
			require.NoError(w, again.hold.Release(ctx))
			require.Empty(w, w.children(parent))
		})
	})
}

func TestAnAbandonedAttemptLeavesNoNode(t *testing.T) {
	exclusive(t, func(t *testing.T, take acquire, path, parent string) {
		atEveryRequest(t, true, func(ctx context.Context, w *world, victim *client.Client) {
			hold, err := take(ctx, victim, path)
			if err == nil {
				err = hold.Release(ctx)
			}
			if err != nil {
				require.ErrorIs(w, err, context.Canceled)
			}
			require.Empty(w, w.children(parent))
			require.NoError(w, victim.Err())
		})
	})
}

func TestTasksOfOneSessionExcludeEachOther(t *testing.T) {
	exclusive(t, func(t *testing.T, take acquire, path, _ string) {
		atEveryRequest(t, false, func(ctx context.Context, w *world, victim *client.Client) {
			first, second := w.claim(ctx, victim, take, path), w.claim(ctx, victim, take, path)
			require.NotNil(w, first.hold)
			require.Equal(w, &claim{}, second)
		})
	})
}

func TestADeadHoldersLockPassesOnAndItsGuardFails(t *testing.T) {
	exclusive(t, func(t *testing.T, take acquire, path, _ string) {
		simulate(t, func(w *world) {
			doomed, quitter := w.connect(nil), w.connect(nil)
			hold := w.claim(w.ctx, doomed, take, path).hold
			quit, heir := w.claim(w.ctx, quitter, take, path), w.claim(w.ctx, w.admin, take, path)
			require.NoError(t, quitter.Close(w.ctx))
			w.quiesce()
			require.ErrorIs(t, quit.err, client.ErrClosed)
			require.Nil(t, heir.hold, "the one before it left, but did not hold the lock")

			doomed.Detach()
			require.NoError(t, w.Sleep(w.ctx, 2*sessionTimeout))
			require.Greater(t, heir.hold.Token, hold.Token)
			require.ErrorIs(t, hold.Wait(w.ctx), client.ErrClosed)

			require.NoError(t, w.connect(nil).Delete(w.ctx, heir.hold.Path, zk.AnyVersion))
			_, err := w.admin.Multi(w.ctx, heir.hold.Guard())
			require.ErrorIs(t, err, zk.ErrNoNode)
			require.ErrorIs(t, heir.hold.Confirm(w.ctx), recipes.ErrLost)
		})
	})
}

func TestWaitReportsDoubtAtOnce(t *testing.T) {
	simulate(t, func(w *world) {
		hold := w.claim(w.ctx, w.admin, campaign, "/e").hold
		began := w.Now()
		w.AfterFunc(sessionTimeout, w.admin.Reconnect)
		require.ErrorIs(t, hold.Wait(w.ctx), zk.ErrConnectionLoss)
		require.Equal(t, sessionTimeout, w.Now()-began)
		require.NoError(t, hold.Confirm(w.ctx))
	})
}

func TestReadersShareAndDoNotOvertakeAWriter(t *testing.T) {
	simulate(t, func(w *world) {
		var claims []*claim
		for _, take := range []acquire{recipes.ReadLock, recipes.ReadLock, recipes.WriteLock, recipes.ReadLock, recipes.ReadLock, recipes.WriteLock} {
			claims = append(claims, w.claim(w.ctx, w.connect(nil), take, "/rw"))
		}
		require.Regexp(t, `^/rw/[^/]+-R-0000000000$`, claims[0].hold.Path)
		for i, granted := range []int{2, 2, 3, 5, 5, 6} {
			for j, c := range claims {
				require.Equal(t, j < granted, c.hold != nil, "claim %d, after %d releases", j, i)
			}
			require.NoError(t, claims[i].hold.Release(w.ctx))
			w.quiesce()
		}
	})
}

func TestLeader(t *testing.T) {
	simulate(t, func(w *world) {
		_, err := recipes.Leader(w.ctx, w.admin, "/e")
		require.ErrorIs(t, err, recipes.ErrNoLeader)
		first, second := w.claim(w.ctx, w.admin, campaign, "/e"), w.claim(w.ctx, w.connect(nil), campaign, "/e")
		require.NoError(t, recipes.Publish(w.ctx, w.admin, "/e/README", nil), "other children are ignored")
		require.NoError(t, first.hold.Release(w.ctx))
		w.quiesce()
		leader, err := recipes.Leader(w.ctx, w.admin, "/e")
		require.NoError(t, err)
		require.Equal(t, recipes.Member{Path: second.hold.Path, Data: []byte("candidate")}, leader)
	})
}

func TestAPathThatCanNeverExistIsRefused(t *testing.T) {
	simulate(t, func(w *world) {
		for _, path := range []string{"", "relative", "/a//b", "/a/", "/a/../b"} {
			for _, take := range []acquire{recipes.Lock, recipes.FairLock} {
				_, err := take(w.ctx, w.admin, path)
				require.ErrorIs(t, err, zk.ErrBadArguments)
			}
			require.ErrorIs(t, recipes.Publish(w.ctx, w.admin, path, nil), zk.ErrBadArguments)
			_, err := recipes.Subscribe(w.admin, path).Next(w.ctx)
			require.ErrorIs(t, err, zk.ErrBadArguments)
		}
		rootless, err := client.Connect(w.ctx, client.Options{Addresses: w.cluster.Addresses(), Scheduler: w.Scheduler, Chroot: "/no/such"})
		require.NoError(t, err)
		_, err = recipes.NextID(w.ctx, rootless, "/ids")
		require.ErrorIs(t, err, zk.ErrNoNode)
	})
}
