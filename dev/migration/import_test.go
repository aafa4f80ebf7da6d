package migration

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/workloads"
	"github.com/zabotage/zabotage/zk"
)

var seeds = flag.Int("seeds", 3, "how many times to kill Apache in mid-snapshot")

const (
	patience        = 2 * time.Minute
	superCredential = "super:secret"
)

// frozen keeps both servers from changing the tree by themselves while it is compared.
func frozen() map[string]string {
	return map[string]string{
		"extendedTypesEnabled": "true", "znode.container.checkIntervalMs": "86400000", "forceSync": "no",
		"minSessionTimeout": "900000", "maxSessionTimeout": "900000",
		"DigestAuthenticationProvider.superDigest": store.Digest([]byte(superCredential)),
	}
}

func connect(t testing.TB, e *loopback.Ensemble) *rawclient.Conn {
	c, err := rawclient.Dial(t.Context(), e.Addresses()[0], rawclient.NewSession(patience))
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	do(t, c, zk.Request{Op: zk.OpAuth, Path: "digest", Data: []byte(superCredential)})
	return c
}

func do(t testing.TB, c *rawclient.Conn, requests ...zk.Request) []zk.Reply {
	t.Helper()
	replies, err := c.DoAll(requests)
	require.NoError(t, err)
	return replies
}

func restart(t testing.TB, e *loopback.Ensemble) {
	for _, id := range e.IDs() {
		require.NoError(t, e.Launch(id))
	}
	_, err := e.AwaitLeader(t.Context())
	require.NoError(t, err)
}

func zabdImport(t testing.TB, args ...string) (output string, exitCode int) {
	zabd := ensemble.ZabdCommand(t)
	cmd := exec.CommandContext(t.Context(), zabd.Command[0], append([]string{"import"}, args...)...)
	cmd.Env = zabd.Env
	text, _ := cmd.CombinedOutput() // the code says how it ended
	return string(text), cmd.ProcessState.ExitCode()
}

// emptyZabd is a standalone server that is stopped and has no data.
func emptyZabd(t testing.TB) *loopback.Ensemble {
	e := ensemble.Zabd(t, loopback.Options{Nodes: 1, Config: frozen()})
	e.Kill(1)
	require.NoError(t, e.Wipe(1))
	return e
}

// fill makes families of 1,000 nodes.
func fill(t testing.TB, c *rawclient.Conn, families, valueBytes int) {
	for family := range families {
		parent := fmt.Sprint("/family-", family)
		steps := []zk.Request{rawclient.Create(parent, nil)}
		for child := range 999 {
			steps = append(steps, rawclient.Create(fmt.Sprint(parent, "/", child), make([]byte, valueBytes)))
		}
		do(t, c, zk.Request{Op: zk.OpMulti, Ops: steps})
	}
}

// served describes each node as clients see it, but for /zookeeper/config, which holds each server's own members.
func served(c *rawclient.Conn) (map[string]string, error) {
	nodes := map[string]string{}
	for paths := []string{"/"}; len(paths) > 0; {
		batch := paths[:min(len(paths), 100)]
		paths = paths[len(batch):]
		var requests []zk.Request
		for _, p := range batch {
			requests = append(requests, zk.Request{Op: zk.OpGetChildren, Path: p}, zk.Request{Op: zk.OpGetData, Path: p}, zk.Request{Op: zk.OpGetACL, Path: p})
		}
		replies, err := c.DoAll(requests)
		if err != nil {
			return nil, err
		}
		for i, p := range batch {
			data := replies[3*i+1]
			nodes[p] = fmt.Sprintf("%q null=%v %+v %v", data.Data, data.Data == nil, data.Stat, replies[3*i+2].ACL)
			for _, name := range replies[3*i].Children {
				paths = append(paths, path.Join(p, name))
			}
		}
	}
	delete(nodes, "/zookeeper/config")
	return nodes, nil
}

func contents(t *testing.T, dirs ...string) map[string]string {
	all := map[string]string{}
	for _, dir := range dirs {
		require.NoError(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if all[name] = ""; err == nil && !entry.IsDir() {
				var content []byte
				content, err = os.ReadFile(name)
				all[name] = string(content)
			}
			return err
		}))
	}
	return all
}

// killInMidSnapshot kills Apache as soon as it has begun a snapshot after some whole ones.
func killInMidSnapshot(t *testing.T, apache *loopback.Ensemble, whole int) {
	count := func() int {
		names, _ := filepath.Glob(filepath.Join(apache.DataDir(1), "version-2", "snapshot.*")) // the pattern is sound
		return len(names)
	}
	enough := count() + whole
	require.Eventually(t, func() bool { return count() > enough }, patience, time.Millisecond)
	apache.Kill(1)
}

func TestTheImportIsWhatApacheServesAfterItsOwnRestart(t *testing.T) {
	for seed := 1; seed <= *seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { importAfterAKill(t, seed) })
	}
}

func importAfterAKill(t *testing.T, seed int) {
	config, logDir := frozen(), t.TempDir()
	config["snapCount"], config["preAllocSize"] = "400", "256"
	config["snapshot.compression.method"] = []string{"", "gz", "snappy"}[seed%3]
	var flags []string
	if seed%2 == 0 {
		config["dataLogDir"], flags = logDir, []string{"--log-dir", logDir}
	}
	apache := ensemble.Apache(t, loopback.Options{Nodes: 1, Config: config},
		"-Dznode.container.checkIntervalMs=86400000", "-Dzookeeper.maxResponseCacheSize=0")
	owner := connect(t, apache)
	fill(t, owner, 5, 500) // so that a snapshot takes long enough to be fuzzy, and to be interrupted
	do(t, owner, rawclient.Create("/zookeeper/quota/family-0", nil),
		rawclient.Create("/zookeeper/quota/family-0/zookeeper_limits", []byte("count=5000,bytes=-1")),
		rawclient.Create("/zookeeper/quota/family-0/zookeeper_stats", []byte("count=0,bytes=0")),
		zk.Request{Op: zk.OpCreate, Path: "/family-0/mine", Data: []byte("x"), Mode: zk.Ephemeral, ACL: zk.OpenACL()})

	s, specs := sched.Real(), []workloads.Spec{{Kind: "tree", Clients: 6, Rate: workloads.Unthrottled}}
	recorder := history.NewRecorder(history.RecorderOptions{Now: s.Now, Header: history.Header{Nodes: 1, Tick: 2 * time.Second}})
	running, err := workloads.Start(t.Context(), workloads.Env{Scheduler: s, Addresses: apache.Addresses(), Recorder: recorder, Seed: uint64(seed), Tick: 2 * time.Second}, specs)
	require.NoError(t, err)
	killInMidSnapshot(t, apache, 2+rand.New(rand.NewPCG(uint64(seed), 0)).IntN(3))
	running.Abort()

	zabd, before := emptyZabd(t), contents(t, apache.DataDir(1), logDir)
	output, code := zabdImport(t, append(flags, apache.DataDir(1), zabd.ConfigFile(1))...)
	require.Zero(t, code, output)
	require.True(t, maps.Equal(before, contents(t, apache.DataDir(1), logDir)), "Apache's files are only read")
	t.Log(output)

	got, err := startAndDescribe(t, zabd)
	require.NoError(t, err)
	want, err := startAndDescribe(t, apache)
	if err != nil || !maps.Equal(want, got) {
		// 3.8.0 loses an ACL that is first used while a snapshot is written, and may then not even start.
		t.Logf("Apache's own restart is no guide (%.80v), so it replays its whole log instead", err)
		apache.Kill(1)
		restoreWithoutFuzzySnapshots(t, before, apache.DataDir(1), logDir)
		want, err = startAndDescribe(t, apache)
		require.NoError(t, err)
	}
	for name := range want {
		require.Equal(t, want[name], got[name], name)
	}
	require.Len(t, got, len(want))
	require.Greater(t, len(got), 5020, "the workload left nodes")

	resumed, err := rawclient.Dial(t.Context(), zabd.Addresses()[0], owner.Resume)
	require.NoError(t, err)
	require.NoError(t, resumed.End())
	usage := do(t, connect(t, zabd), zk.Request{Op: zk.OpGetData, Path: "/zookeeper/quota/family-0/zookeeper_stats"})[0]
	require.Equal(t, "count=1000,bytes=499500", string(usage.Data), "the session's end took its node, and the quota counted that")
}

// startAndDescribe gives a server's nodes, and its sessions under a name that no node has.
func startAndDescribe(t *testing.T, e *loopback.Ensemble) (map[string]string, error) {
	require.NoError(t, e.Launch(1))
	if _, err := e.AwaitLeader(t.Context()); err != nil {
		return nil, err
	}
	open := sessions(t, e)
	nodes, err := served(connect(t, e))
	if err == nil {
		nodes["sessions"] = fmt.Sprint(open)
	}
	return nodes, err
}

// restoreWithoutFuzzySnapshots leaves only the snapshot of the empty tree.
func restoreWithoutFuzzySnapshots(t *testing.T, saved map[string]string, dirs ...string) {
	for name := range contents(t, dirs...) {
		base := filepath.Base(name)
		content, isOld := saved[name]
		if strings.HasPrefix(base, "log.") && isOld && content != "" {
			require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
		} else if strings.HasPrefix(base, "log.") || strings.HasPrefix(base, "snapshot.") && !strings.HasPrefix(base, "snapshot.0") {
			require.NoError(t, os.Remove(name))
		}
	}
}

// sessions lists the ids that the word dump gives before the ephemerals.
func sessions(t *testing.T, e *loopback.Ensemble) []string {
	dump, err := rawclient.Word(t.Context(), e.Addresses()[0], "dump")
	require.NoError(t, err)
	dump, _, _ = strings.Cut(dump, "ephemeral nodes dump")
	ids := slices.DeleteFunc(strings.Fields(dump), func(word string) bool { return !strings.HasPrefix(word, "0x") })
	require.NotEmpty(t, ids)
	return slices.Sorted(slices.Values(ids))
}

func TestARefusedImportChangesNothing(t *testing.T) {
	config, logDir := frozen(), t.TempDir()
	config["dataLogDir"], config["preAllocSize"] = logDir, "64"
	apache, zabd := ensemble.Apache(t, loopback.Options{Nodes: 1, Config: config}), emptyZabd(t)
	do(t, connect(t, apache), rawclient.Create("/a", nil), rawclient.Create("/b", nil))
	apache.Kill(1)
	whole := []string{apache.DataDir(1), zabd.ConfigFile(1), "--log-dir=" + logDir}
	refused := func(wantCode int, complaint string, args ...string) {
		t.Helper()
		before := contents(t, zabd.DataDir(1))
		output, code := zabdImport(t, args...)
		require.Contains(t, output, complaint)
		require.Equal(t, wantCode, code)
		require.Equal(t, before, contents(t, zabd.DataDir(1)))
	}
	refused(2, "Usage", whole[0])
	refused(1, "name Apache's dataLogDir with --log-dir", whole[:2]...)
	refused(1, "holds no snapshot", logDir, whole[1])
	refused(1, "no such file", logDir+"/absent", whole[1])

	logFile := filepath.Join(logDir, "version-2", "log.1")
	sound, err := os.ReadFile(logFile)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(logFile, slices.Concat(sound[:40], []byte{^sound[40]}, sound[41:]), 0o600))
	refused(1, logFile+" is damaged at offset 16", whole...)
	require.NoError(t, os.WriteFile(logFile, sound, 0o600))

	output, code := zabdImport(t, whole...)
	require.Zero(t, code, output)
	refused(1, "already holds data", whole...)

	output, code = zabdImport(t, apache.DataDir(1), apache.ConfigFile(1))
	require.Zero(t, code, output)
	apache.Use(ensemble.ZabdCommand(t))
	nodes, err := startAndDescribe(t, apache)
	require.NoError(t, err)
	require.Contains(t, nodes, "/b", "Apache's own zoo.cfg names its log directory")
}

// BenchmarkAMillionNodes sets the import beside Apache's own start on the same files.
func BenchmarkAMillionNodes(b *testing.B) {
	apache, zabd := ensemble.Apache(b, loopback.Options{Nodes: 1, Config: frozen()}, "-XX:TieredStopAtLevel=4", "-Xmx2g"), emptyZabd(b)
	fill(b, connect(b, apache), 1000, 100)
	apache.Kill(1)
	restart(b, apache) // which writes a snapshot
	var imports, starts time.Duration
	for b.Loop() {
		apache.Kill(1)
		require.NoError(b, zabd.Wipe(1))
		start := time.Now()
		output, code := zabdImport(b, apache.DataDir(1), zabd.ConfigFile(1))
		require.Zero(b, code, output)
		imports += time.Since(start)
		start = time.Now()
		restart(b, apache)
		starts += time.Since(start)
	}
	b.ReportMetric(imports.Seconds()/float64(b.N), "s/import")
	b.ReportMetric(starts.Seconds()/float64(b.N), "s/Apache's-start")
	b.ReportMetric(float64(imports)/float64(starts), "import÷start")
}
