package client_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/zk"
)

func TestAClientFollowsTheMembership(t *testing.T) {
	options := loopback.Options{Config: map[string]string{
		"reconfigEnabled": "true", "DigestAuthenticationProvider.superDigest": client.DigestACL(0, "super", "secret").ID,
	}}
	t.Run("zabd", func(t *testing.T) { followMembership(world{T: t, ensemble: ensemble.Zabd(t, options)}) })
	t.Run("apache", func(t *testing.T) { followMembership(world{T: t, ensemble: ensemble.Apache(t, options)}) })
}

func followMembership(w world) {
	leader, err := w.ensemble.AwaitLeader(w.ctx())
	require.NoError(w, err)
	leaver, addresses := leader%3+1, w.ensemble.Addresses()
	admin := w.connect(client.Options{Addresses: addresses[leader-1 : leader], Auth: []client.Credential{client.Digest("super", "secret")}})
	w.create(admin, "/app", persistent)
	m, err := admin.Membership(w.ctx(), nil)
	require.NoError(w, err)
	for i, s := range m.Members {
		m, err = admin.Reconfig(w.ctx(), zk.Reconfig{Joining: s.Line + ";" + addresses[i], FromVersion: m.Version})
		require.NoError(w, err)
		require.Equal(w, addresses[i], m.Members[i].ClientAddress)
	}

	// It knows only the server that will leave, and its chroot hides /zookeeper.
	w.root = "/app"
	moves := make(chan zk.State, 100)
	c := w.connect(client.Options{
		Addresses: addresses[leaver-1 : leaver], FollowMembership: true, SessionTimeout: 40 * time.Second,
		Watcher: client.NewWatcher(func(e zk.Event) { moves <- e.State }),
	})
	require.NoError(w, c.Sync(w.ctx(), "/"))
	w.create(c, "/mine", ephemeral)
	seen, err := c.Membership(w.ctx(), nil)
	require.NoError(w, err)
	require.Equal(w, m, seen)

	removal := zk.Reconfig{Leaving: strconv.Itoa(leaver), FromVersion: m.Version}
	_, err = c.Reconfig(w.ctx(), removal)
	require.ErrorIs(w, err, zk.ErrNoAuth)
	m, err = admin.Reconfig(w.ctx(), removal)
	require.NoError(w, err)
	require.Len(w, m.Members, 2)
	_, err = admin.Reconfig(w.ctx(), removal)
	require.ErrorIs(w, err, zk.ErrBadVersion)

	for _, want := range []zk.State{zk.SyncConnected, zk.Disconnected, zk.SyncConnected} {
		select {
		case got := <-moves:
			require.Equal(w, want, got)
		case <-w.ctx().Done():
			w.Fatalf("the client never became %v", want)
		}
	}
	w.ensemble.Kill(leaver)
	for err = zk.ErrConnectionLoss; errors.Is(err, zk.ErrConnectionLoss); {
		_, err = c.Set(w.ctx(), "/mine", nil, zk.AnyVersion)
	}
	require.NoError(w, err)
}
