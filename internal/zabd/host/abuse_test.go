package host_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

const maxFrame = 0xfffff

func dial(t *testing.T, address string, send []byte) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	_, _ = conn.Write(send) // the server may close first
	return conn
}

// awaitClose returns what the server sends before it closes conn.
func awaitClose(t *testing.T, conn net.Conn) []byte {
	t.Helper()
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(patience)))
	sent, err := io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the connection stayed open")
	return sent
}

func length(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func measure(t *testing.T, address, name string) int {
	t.Helper()
	match := regexp.MustCompile(`(?m)^zk_` + name + `\t(\d+)$`).FindStringSubmatch(word(t, address, "mntr"))
	require.NotNil(t, match, name)
	value, err := strconv.Atoi(match[1])
	require.NoError(t, err)
	return value
}

func TestBadBytesOnAnyPortCostOnlyThatConnection(t *testing.T) {
	t.Parallel()
	e := ensemble.Zabd(t, loopback.Options{Config: withMetrics()})
	address, epoch := e.Addresses()[0], measure(t, e.Addresses()[0], "epoch")
	noise := make([]byte, 5000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)

	bystander := connect(t, address)
	var conns []net.Conn
	for _, port := range []string{"clientPort", "quorumPort", metricsPort} {
		for _, send := range [][]byte{
			nil, {0}, length(0), length(-5), length(maxFrame + 1), append(length(maxFrame), "half"...), append(length(2), 1, 2), noise,
			[]byte("nope"), []byte("ZABD\x00\x63\x03\x01sum!"), []byte("ZABD\x00\x01\x09\x01sum!"), []byte("ZABD\x00\x01\x01\x01sum!"),
		} {
			conns = append(conns, dial(t, e.Address(1, port), send))
		}
	}
	do(t, bystander, rawclient.Create("/while-they-hang", nil))
	for _, conn := range conns {
		if sent := awaitClose(t, conn); conn.RemoteAddr().String() != e.Address(1, metricsPort) {
			require.Empty(t, sent)
		}
	}
	do(t, bystander, rawclient.Create("/afterwards", nil))
	require.Equal(t, epoch, measure(t, address, "epoch"))
	require.Equal(t, 2, measure(t, address, "peer_links"))
	require.Contains(t, e.Log(1), "refused a connection to the quorum port")
}

func TestTheFrameLimitIsExactAndSparesTheSession(t *testing.T) {
	t.Parallel()
	e := ensemble.Zabd(t, loopback.Options{})
	address := e.Addresses()[awaitLeader(t, e)%3]
	c := connect(t, address)
	request := rawclient.Create("/big", []byte{})
	request.Mode = zk.Ephemeral
	request.Data = make([]byte, maxFrame+wire.LengthSize-len(wire.AppendRequest(nil, 1, &request)))
	do(t, c, request)

	require.NoError(t, c.Send(length(maxFrame+1)))
	require.Empty(t, awaitClose(t, c))
	again, err := rawclient.Dial(t.Context(), address, c.Resume)
	require.NoError(t, err)
	defer again.Close()
	require.Len(t, read(t, again, "/big"), len(request.Data))
}

// flood writes request without reading until the server stops taking it, and returns the bytes that it took.
func flood(t *testing.T, c *rawclient.Conn, request zk.Request, stalled func() bool) (taken int) {
	t.Helper()
	frame := wire.AppendRequest(nil, 1, &request)
	batch := slices.Repeat(frame, 1+64<<10/len(frame))
	for {
		require.NoError(t, c.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
		n, err := c.Write(batch[taken%len(batch):])
		taken += n
		if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) && stalled() {
			return taken
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			require.NoError(t, err)
		}
		require.Less(t, taken, 256<<20, "there is no back-pressure")
	}
}

func TestAClientThatNeverReadsMeetsBackPressure(t *testing.T) {
	t.Parallel()
	e, address := standalone(t, withMetrics())
	bystander, deaf := connect(t, address), connect(t, address)
	do(t, bystander, rawclient.Create("/value", make([]byte, 100_000)))

	flood(t, deaf, zk.Request{Op: zk.OpGetData, Path: "/value"}, func() bool { return measure(t, address, "packets_received") > 1024 })
	require.Less(t, measure(t, address, "packets_received"), 20_000)
	require.Less(t, scrape(t, e, 1)["go_memstats_heap_inuse_bytes"], float64(64<<20))
	do(t, bystander, rawclient.Create("/served", nil))

	// More than the server and the kernel held: it must have started reading and answering again.
	require.NoError(t, deaf.SetDeadline(time.Now().Add(patience)))
	for range 500 {
		var reply zk.Reply
		require.NoError(t, deaf.Reply(zk.OpGetData, &reply))
		require.Len(t, reply.Data, 100_000)
	}
}

func TestEndlessWritesWaitForASlowQuorumAndNoneIsLost(t *testing.T) {
	t.Parallel()
	config := withMetrics()
	config["syncLimit"] = "100"
	e := ensemble.Zabd(t, loopback.Options{Config: config})
	leader := awaitLeader(t, e)
	address := e.Addresses()[leader-1]
	c := connect(t, address)
	do(t, c, rawclient.Create("/value", nil))
	thaw := freezeOthers(t, e, leader)

	request := rawclient.Set("/value", make([]byte, 10_000))
	taken := flood(t, c, request, func() bool { return measure(t, address, "outstanding_requests") >= 1000 })
	require.Less(t, scrape(t, e, leader)["go_memstats_heap_inuse_bytes"], float64(128<<20))

	thaw()
	require.NoError(t, c.SetDeadline(time.Now().Add(patience)))
	for i := range taken / len(wire.AppendRequest(nil, 1, &request)) {
		var reply zk.Reply
		require.NoError(t, c.Reply(zk.OpSetData, &reply))
		require.EqualValues(t, i+1, reply.Stat.Version)
	}
}

func TestConnectionsAreLimitedPerAddress(t *testing.T) {
	t.Parallel()
	e, address := standalone(t, keys{"maxClientCnxns": "3"})
	session := func() *rawclient.Conn {
		c, _ := rawclient.Dial(t.Context(), address, rawclient.NewSession(patience))
		return c
	}
	// The server may not yet have seen an earlier connection end.
	admitted := func() (c *rawclient.Conn) {
		require.Eventually(t, func() bool { c = session(); return c != nil }, patience, poll)
		t.Cleanup(func() { c.Close() })
		return c
	}
	conns := []*rawclient.Conn{admitted(), admitted(), admitted()}
	require.Nil(t, session())
	require.Contains(t, e.Log(1), "too many connections")
	conns[0].Close()
	admitted()
}

func TestClosedConnectionsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	_, address := standalone(t, nil)
	for i := range 100 {
		c := connect(t, address)
		do(t, c, zk.Request{Op: zk.OpAddWatch, Path: fmt.Sprint("/", i), Kind: zk.WatchPersistent})
		require.NoError(t, c.Send(append(length(1000), "half"...)))
		require.NoError(t, c.Conn.(*net.TCPConn).SetLinger(i%2-1)) // every other one is reset
		c.Close()
	}
	require.Eventually(t, func() bool {
		answer, _ := rawclient.Word(t.Context(), address, "mntr")
		return strings.Contains(answer, "zk_open_file_descriptor_count\t1\n") && strings.Contains(answer, "zk_watch_count\t0\n")
	}, patience, poll)
}
