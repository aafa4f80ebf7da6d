package host_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	gozk "github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/zk"
)

const metricsPort = "metricsProvider.httpPort"

func withMetrics() keys {
	return keys{
		"metricsProvider.className": "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider",
		"metricsProvider.httpHost":  "127.0.0.1", metricsPort: loopback.FreePort,
	}
}

func scrape(t *testing.T, e *loopback.Ensemble, id int) map[string]float64 {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + e.Address(id, metricsPort) + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(body))
	samples := map[string]float64{}
	for line := range strings.Lines(string(body)) {
		if space := strings.LastIndex(line, " "); line[0] != '#' {
			samples[line[:space]], err = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			require.NoError(t, err)
		}
	}
	return samples
}

func TestWordsAndMetricsDescribeTheNode(t *testing.T) {
	t.Parallel()
	e := ensemble.Zabd(t, loopback.Options{Config: withMetrics()})
	leader := awaitLeader(t, e)
	address := e.Addresses()[leader-1]
	c := connect(t, address)
	do(t, c, zk.Request{Op: zk.OpCreate, Path: "/mine", Mode: zk.Ephemeral, ACL: zk.OpenACL()})
	do(t, c, zk.Request{Op: zk.OpGetChildren, Path: "/", Watch: true})
	do(t, c, zk.Request{Op: zk.OpGetData, Path: "/mine", Watch: true})
	session := c.Resume.Session.String()

	for name, pattern := range map[string]string{
		"ruok": `^imok$`,
		"isro": `^rw$`,
		"envi": `^Environment:\nzookeeper\.version=3\.9\.`,
		"srvr": `(?s)^Zookeeper version: 3\.9\..*Connections: 1\n.*Mode: leader\nNode count: 6\nProposal sizes last/min/max: \d+/\d+/\d+\n$`,
		"stat": `Clients:\n /127\.0\.0\.1:\d+\[1\]\(queued=0,recved=4,sent=4\)\n\nLatency`,
		"cons": `sid=` + session + `,lop=GETD,est=\d+,to=40000,lcxid=0x3,`,
		"conf": `(?s)^clientPort=\d+\nsecureClientPort=-1\n.*tickTime=2000\n.*membership: \nserver\.1=127.*version=0$`,
		"mntr": `(?s)zk_server_state\tleader\n.*zk_watch_count\t2\nzk_ephemerals_count\t1\n.*zk_synced_followers\t2\n`,
		"dirs": `^datadir_size: [1-9]\d*\nlogdir_size: [1-9]\d*\n$`,
		"dump": `Sessions with Ephemerals \(1\):\n` + session + `:\n\t/mine\n`,
		"wchs": `^1 connections watching 1 paths\nTotal watches:1\n$`,
		"wchc": `^` + session + `\n\t/mine\n\n$`,
		"wchp": `^/mine\n\t` + session + `\n\n$`,
	} {
		require.Regexp(t, pattern, word(t, address, name), name)
	}

	servers, ok := gozk.FLWSrvr([]string{address}, patience)
	require.True(t, ok, servers[0].Error)
	require.Equal(t, gozk.ModeLeader, servers[0].Mode)
	clients, ok := gozk.FLWCons([]string{address}, patience)
	require.True(t, ok, clients[0].Error)
	require.EqualValues(t, c.Resume.Session, clients[0].Clients[0].SessionID)

	samples := scrape(t, e, leader)
	for name, want := range map[string]float64{
		"znode_count": 6, "synced_followers": 2, `server_state{state="leader"}`: 1, `zabd_steps_total{step="recovered from disk"}`: 1,
	} {
		require.Contains(t, samples, name)
		require.InDelta(t, want, samples[name], 0, name)
	}

	require.Equal(t, "Server stats reset.\n", word(t, address, "srst"))
	require.Equal(t, "Connection stats reset.\n", word(t, address, "crst"))
	require.Regexp(t, `(?s)recved=0,.*Received: 0\n`, word(t, address, "stat"))

	e.Kill(leader%3 + 1)
	e.Kill((leader+1)%3 + 1)
	require.Eventually(t, func() bool {
		answer, _ := rawclient.Word(t.Context(), address, "srvr")
		return answer == "This ZooKeeper instance is not currently serving requests\n"
	}, patience, poll)
	require.Equal(t, "imok", word(t, address, "ruok"))
	require.Equal(t, "null", word(t, address, "isro"))
}

func TestOnlyListedWordsAreAnswered(t *testing.T) {
	t.Parallel()
	_, address := standalone(t, keys{"4lw.commands.whitelist": "isro, mntr"})
	require.Equal(t, "ruok is not executed because it is not in the whitelist.\n", word(t, address, "ruok"))
	require.Contains(t, word(t, address, "srvr"), "Mode: standalone\n")

	typed := dial(t, address, []byte("is"))
	require.Contains(t, word(t, address, "mntr"), "zk_server_state\tstandalone\n")
	_, err := typed.Write([]byte("ro\n"))
	require.NoError(t, err)
	require.Equal(t, "rw", string(awaitClose(t, typed)))
}
