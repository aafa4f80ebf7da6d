package host

import (
	"context"
	"log/slog"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAServerWaitsForItsOwnName(t *testing.T) {
	failures := []error{&net.DNSError{IsNotFound: true}, syscall.EADDRNOTAVAIL}
	h := &host{log: slog.New(slog.DiscardHandler), bind: func(ctx context.Context, network, _ string) (net.Listener, error) {
		if len(failures) == 0 {
			return new(net.ListenConfig).Listen(ctx, network, "127.0.0.1:0")
		}
		err := failures[0]
		failures = failures[1:]
		return nil, err
	}}
	t.Cleanup(h.tasks.Wait)
	served := make(chan struct{})
	require.NoError(t, h.listen(t.Context(), "peers", "zk-0.zk:2888", func(net.Listener) { close(served) }))
	<-served
	require.Empty(t, failures)

	failures = []error{syscall.EADDRNOTAVAIL}
	require.ErrorContains(t, h.listen(t.Context(), "peers", "192.0.2.1:2888", nil), "cannot listen for peers", "a number will not change")
}
