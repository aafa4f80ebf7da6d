package recipes_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/client/recipes"
	"github.com/zabotage/zabotage/zk"
)

func TestAValueIsPublishedExactlyOnce(t *testing.T) {
	atEveryRequest(t, false, func(ctx context.Context, w *world, victim *client.Client) {
		for version, value := range []string{"first", "second", "third"} {
			require.NoError(w, recipes.Publish(ctx, victim, "/a/b", []byte(value)))
			w.quiesce()
			data, stat, err := w.admin.Get(ctx, "/a/b", nil)
			require.NoError(w, err)
			require.Equal(w, value, string(data))
			require.EqualValues(w, version, stat.Version)
		}
	})
}

func TestASubscriberGetsEachLastingValue(t *testing.T) {
	atEveryRequest(t, false, func(ctx context.Context, w *world, victim *client.Client) {
		var got []string
		var ended error
		w.Go(func() {
			subscription := recipes.Subscribe(victim, "/a")
			for ended == nil {
				var value recipes.Value
				if value, ended = subscription.Next(ctx); ended == nil {
					require.Equal(w, value.Data != nil, value.Exists)
					got = append(got, string(value.Data))
				}
			}
		})
		for _, value := range []string{"1", "2", "", "3"} {
			w.quiesce()
			if value == "" {
				require.NoError(w, w.admin.Delete(ctx, "/a", zk.AnyVersion))
			} else {
				require.NoError(w, recipes.Publish(ctx, w.admin, "/a", []byte(value)))
			}
		}
		w.quiesce()
		victim.Detach()
		w.quiesce()
		require.Equal(w, []string{"", "1", "2", "", "3"}, got)
		require.ErrorIs(w, ended, client.ErrClosed)
	})
}

func TestADirectoryFollowsMembersAndTheirData(t *testing.T) {
	story := func(ctx context.Context, w *world, member, follower *client.Client) {
		var view []string
		w.Go(func() {
			directory := recipes.Follow(follower, "/svc/a")
			for {
				members, err := directory.Next(ctx)
				require.NoError(w, err)
				view = nil
				for _, m := range members {
					view = append(view, string(m.Data))
				}
			}
		})
		shows := func(want string, err error) {
			require.NoError(w, err)
			w.quiesce()
			require.Equal(w, want, strings.Join(view, " "))
		}
		first, err := recipes.Register(ctx, member, "/svc/a", []byte("x"))
		shows("x", err)
		other := w.connect(nil)
		_, err = recipes.Register(ctx, other, "/svc/a", []byte("y"))
		shows("x y", err)
		shows("z y", first.Update(ctx, []byte("z")))
		shows("z", other.Close(ctx))
		shows("", first.Release(ctx))
		require.ErrorIs(w, first.Update(ctx, nil), recipes.ErrLost)
	}
	t.Run("member", func(t *testing.T) {
		atEveryRequest(t, false, func(_ context.Context, w *world, victim *client.Client) { story(w.ctx, w, victim, w.admin) })
	})
	t.Run("follower", func(t *testing.T) {
		atEveryRequest(t, false, func(_ context.Context, w *world, victim *client.Client) { story(w.ctx, w, w.admin, victim) })
	})
}

func TestIDsRiseThroughTheLossOfAnyReply(t *testing.T) {
	atEveryRequest(t, false, func(ctx context.Context, w *world, victim *client.Client) {
		last := int64(-1)
		for _, c := range []*client.Client{victim, w.admin, victim, victim} {
			id, err := recipes.NextID(ctx, c, "/ids")
			require.NoError(w, err)
			require.Greater(w, id, last)
			last = id
		}
		require.Empty(w, w.children("/ids"))
	})
}
