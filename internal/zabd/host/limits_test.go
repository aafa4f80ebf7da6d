package host_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/zk"
)

func appendToConfig(t *testing.T, e *loopback.Ensemble, id int, lines string) {
	t.Helper()
	text, err := os.ReadFile(e.ConfigFile(id))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(e.ConfigFile(id), append(text, lines+"\n"...), 0o600))
}

func TestUnreadOutputHasOneBudgetAndReadersAreSpared(t *testing.T) {
	t.Parallel()
	const budget = 4 << 20
	e, address := standalone(t, keys{"zabd.outputBytes": strconv.Itoa(budget), "forceSync": "no"})
	watch := zk.Request{Op: zk.OpAddWatch, Path: "/", Kind: zk.WatchRecursive}
	for range 8 {
		do(t, connect(t, address), watch)
	}
	reader, path := connect(t, address), "/"+strings.Repeat("n", 100_000)
	do(t, reader, rawclient.Create(path, nil))
	do(t, reader, watch)

	writes := 0
	for ; measure(t, address, "num_alive_connections") > 1; writes++ {
		do(t, reader, rawclient.Set(path, nil))
		require.LessOrEqual(t, measure(t, address, "unread_output_bytes"), budget)
		require.Less(t, writes*len(path), 60<<20, "a connection's own limit would have closed them")
	}
	require.Len(t, reader.Events, writes)
	require.Zero(t, measure(t, address, "unread_output_bytes"))
	require.Equal(t, 1, measure(t, address, "watch_count"))
	require.Contains(t, e.Log(1), "zabd.outputBytes")
}

func TestMalformedHandshakesCannotFillTheLog(t *testing.T) {
	t.Parallel()
	e, address := standalone(t, nil)
	start := time.Now()
	for range 500 {
		conn := dial(t, address, append(length(2), 1, 2))
		awaitClose(t, conn)
		conn.Close()
	}
	lines := strings.Count(e.Log(1), "malformed handshake")
	require.NotZero(t, lines)
	require.LessOrEqual(t, lines, 1+int(time.Since(start).Seconds()))
}

func TestAFollowerWithALowerFrameLimitCatchesUp(t *testing.T) {
	t.Parallel()
	e := ensemble.Zabd(t, loopback.Options{Config: keys{"jute.maxbuffer": "4000000"}})
	leader := awaitLeader(t, e)
	late := leader%3 + 1
	e.Kill(late)
	do(t, connect(t, e.Addresses()[leader-1]), rawclient.Create("/big", make([]byte, 3_000_000)))
	appendToConfig(t, e, late, "jute.maxbuffer=1024")
	require.NoError(t, e.Launch(late))
	awaitLeader(t, e)
	require.Len(t, read(t, connect(t, e.Addresses()[late-1]), "/big"), 3_000_000)
}

func TestAServerOutlivesItsTerminalAndItsLogsReader(t *testing.T) {
	t.Parallel()
	e, address := standalone(t, nil)
	require.NoError(t, syscall.Kill(e.PID(1), syscall.SIGHUP))
	require.Eventually(t, func() bool { return strings.Contains(e.Log(1), "SIGHUP is ignored") }, patience, poll)
	require.Zero(t, e.Stop(1, syscall.SIGTERM))

	zabd := ensemble.ZabdCommand(t)
	cmd := exec.CommandContext(t.Context(), zabd.Command[0], e.ConfigFile(1))
	cmd.Env = zabd.Env
	log, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	require.NoError(t, log.Close())
	require.Eventually(t, func() bool {
		answer, _ := rawclient.Word(t.Context(), address, "isro")
		return answer == "rw"
	}, patience, poll)
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
}

func TestApachesAlertRulesHaveTheirFigures(t *testing.T) {
	t.Parallel()
	config := withMetrics()
	config["snapCount"] = "4"
	e := ensemble.Zabd(t, loopback.Options{Config: config})
	address := e.Addresses()[0]
	requireSteadyTypes := func() {
		for _, line := range strings.Split(strings.TrimSpace(word(t, address, "mntr")), "\n")[2:] {
			require.Regexp(t, `^zk_(avg_\w+\t\d+\.\d+|\w+\t-?\d+)$`, line)
			require.Equal(t, strings.HasPrefix(line, "zk_avg_"), strings.Contains(line, "."), line)
		}
	}
	requireSteadyTypes()
	c := connect(t, address)
	for i := 0; measure(t, address, "cnt_snapshottime") == 0; i++ {
		do(t, c, rawclient.Create(fmt.Sprint("/", i), nil))
	}
	do(t, c, zk.Request{Op: zk.OpExists, Path: "/", Watch: true})
	requireSteadyTypes()

	samples := scrape(t, e, 1)
	for _, name := range []string{
		"znode_count", "num_alive_connections", "approximate_data_size", "watch_count", "election_time_count",
		"open_file_descriptor_count", "fsynctime_sum", "snapshottime_sum", "avg_latency", `jvm_memory_bytes_used{area="heap"}`,
	} {
		require.Positive(t, samples[name], name)
	}
	require.Greater(t, samples[`jvm_memory_bytes_max{area="heap"}`], samples[`jvm_memory_bytes_used{area="heap"}`])
}
