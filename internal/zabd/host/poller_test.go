package host

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// The portable poller is macOS's, so this is the only place where Linux runs it.
func TestBothPollersReportWhatIsAskedFor(t *testing.T) {
	native, err := newPoller()
	require.NoError(t, err)
	for _, p := range []poller{native, &portablePoller{}} {
		fds, err := nonblockingPair(func() ([2]int, error) { return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0) })
		require.NoError(t, err)
		ready := func() (events readiness) {
			found, err := p.wait(nil, 0)
			require.NoError(t, err)
			for _, r := range found {
				require.Equal(t, fds[0], r.fd)
				events |= r.ready
			}
			return events
		}

		require.NoError(t, p.add(fds[0], readable))
		require.Zero(t, ready())
		_, err = unix.Write(fds[1], []byte{1})
		require.NoError(t, err)
		require.Equal(t, readable, ready())
		require.Equal(t, readable, ready(), "until it is read")
		require.NoError(t, p.change(fds[0], writable))
		require.Equal(t, writable, ready())
		unix.Close(fds[1])
		require.NotZero(t, ready()&broken)
		p.remove(fds[0])
		require.Zero(t, ready())
		unix.Close(fds[0])
		p.close()
	}
}
