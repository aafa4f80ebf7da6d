package host_test

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/internal/zabd/host"
	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/store/disk"
)

// zabd runs the command to its end.
func zabd(t *testing.T, env []string, args ...string) (exit int, output string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	server := ensemble.ZabdCommand(t)
	cmd := exec.CommandContext(ctx, server.Command[0], args...)
	cmd.Env = slices.Concat(server.Env, env)
	text, _ := cmd.CombinedOutput() // the exit code tells
	return cmd.ProcessState.ExitCode(), string(text)
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			files[path] = string(data)
		}
		return err
	}))
	return files
}

func requireRefusedUntouched(t *testing.T, e *loopback.Ensemble, complaint string) {
	t.Helper()
	before := contents(t, e.DataDir(1))
	exit, output := zabd(t, nil, e.ConfigFile(1))
	require.Equal(t, 1, exit, output)
	require.Regexp(t, complaint, output)
	require.True(t, fmt.Sprint(before) == fmt.Sprint(contents(t, e.DataDir(1))), "the data directory changed")
}

func TestASecondProcessOnADataDirIsRefused(t *testing.T) {
	t.Parallel()
	e, address := standalone(t, nil)
	c := connect(t, address)
	requireRefusedUntouched(t, e, "is in use by another zabd")
	do(t, c, rawclient.Create("/unharmed", nil))
}

func TestApachesFilesAreRefused(t *testing.T) {
	t.Parallel()
	e, _ := standalone(t, nil)
	e.Kill(1)
	require.NoError(t, e.Wipe(1))
	require.NoError(t, os.Mkdir(filepath.Join(e.DataDir(1), "version-2"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(e.DataDir(1), "version-2", "snapshot.0"), []byte("ZKSN"), 0o600))
	requireRefusedUntouched(t, e, "Apache")
}

func TestDamageToTheSyncedLogIsNamed(t *testing.T) {
	t.Parallel()
	e, address := standalone(t, nil)
	c := connect(t, address)
	for _, name := range []string{"/victim", "/second", "/third"} {
		do(t, c, rawclient.Create(name, nil))
	}
	e.Kill(1)
	damaged := ""
	for path, data := range contents(t, e.DataDir(1)) {
		if strings.Contains(data, "victim") {
			damaged = filepath.Base(path)
			require.NoError(t, os.WriteFile(path, []byte(strings.Replace(data, "victim", "victor", 1)), 0o600))
		}
	}
	require.NotEmpty(t, damaged)
	requireRefusedUntouched(t, e, damaged+`.*(offset|byte) \d+`)
}

// failingFS fails every write, or every sync, once the error for it is set.
type failingFS struct {
	disk.FS
	write, sync atomic.Value
}

type failingFile struct {
	disk.File
	fs *failingFS
}

func (f *failingFS) Create(path string) (disk.File, error) { return f.wrap(f.FS.Create(path)) }
func (f *failingFS) Open(path string) (disk.File, error)   { return f.wrap(f.FS.Open(path)) }

func (f *failingFS) wrap(file disk.File, err error) (disk.File, error) {
	if err != nil {
		return nil, err
	}
	return failingFile{file, f}, nil
}

func (f failingFile) WriteAt(p []byte, offset int64) (int, error) {
	if err, set := f.fs.write.Load().(error); set {
		return 0, err
	}
	return f.File.WriteAt(p, offset)
}

func (f failingFile) Sync() error {
	if err, set := f.fs.sync.Load().(error); set {
		return err
	}
	return f.File.Sync()
}

// This test is not parallel, so that goleak sees only its goroutines.
func TestAFailingDiskStopsTheNodeBeforeAnyAcknowledgement(t *testing.T) {
	for _, cause := range []syscall.Errno{syscall.ENOSPC, syscall.EIO} {
		e, address := standalone(t, withMetrics())
		e.Kill(1)
		others := goleak.IgnoreCurrent()
		cfg, err := zoocfg.Load(e.ConfigFile(1), func(string) string { return "" })
		require.NoError(t, err)
		files, ended := &failingFS{FS: disk.OS()}, make(chan error, 1)
		go func() { ended <- host.Run(t.Context(), cfg, slog.New(slog.DiscardHandler), host.Options{FS: files}) }()
		var c *rawclient.Conn
		require.Eventually(t, func() bool {
			c, err = rawclient.Dial(t.Context(), address, rawclient.NewSession(patience))
			return err == nil
		}, patience, poll)
		do(t, c, rawclient.Create("/before", []byte("safe")))

		map[syscall.Errno]*atomic.Value{syscall.ENOSPC: &files.write, syscall.EIO: &files.sync}[cause].Store(cause)
		request := rawclient.Create("/after", nil)
		require.NoError(t, c.Send(wire.AppendRequest(nil, 1, &request)))
		require.Empty(t, awaitClose(t, c))
		require.ErrorIs(t, <-ended, cause)
		c.Close()
		goleak.VerifyNone(t, others)

		require.NoError(t, e.Launch(1))
		awaitLeader(t, e)
		require.Equal(t, "safe", read(t, connect(t, address), "/before"))
	}
}

func TestCommandLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	env := []string{"ZOO_CONF_DIR=" + dir, "ZOO_DATA_DIR=" + dir, "ZOO_DATA_LOG_DIR=" + dir}
	for _, c := range []struct {
		env, args []string
		exit      int
		output    string
	}{
		{nil, []string{"--version"}, 0, "zabd 3.9."},
		{nil, []string{"--help"}, 0, "Usage"},
		{nil, []string{"a.cfg", "b.cfg"}, 2, "Usage"},
		{nil, []string{filepath.Join(dir, "absent.cfg")}, 2, "absent.cfg: no such file"},
		{append(env, "ZOO_TICK_TIME=750"), []string{"--check"}, 0, "tickTime=750\n"},
		{append(env, "ZOO_CFG_EXTRA=preAllocSize=1"), []string{"--check"}, 0, `level=WARN msg="preAllocSize is ignored"`},
		{append(env, "ZOO_CFG_EXTRA=x=1 zabd.logFormat=json"), []string{"--check"}, 0, `"msg":"x is ignored"`},
		{append(env, "ZOO_CFG_EXTRA=quorum.auth.enableSasl=true"), []string{"--check"}, 2, "lacks SASL"},
	} {
		exit, output := zabd(t, c.env, c.args...)
		require.Equal(t, c.exit, exit, output)
		require.Contains(t, output, c.output)
	}
}

func TestAnIDFromTheEnvironmentIsStored(t *testing.T) {
	e := ensemble.Zabd(t, loopback.Options{})
	e.Kill(2)
	myid := filepath.Join(e.DataDir(2), "myid")
	require.NoError(t, os.Remove(myid))
	t.Setenv("ZOO_MY_ID", "2")
	require.NoError(t, e.Launch(2))
	awaitLeader(t, e)
	require.Equal(t, "2\n", contents(t, e.DataDir(2))[myid])
}

func TestOldFilesArePurged(t *testing.T) {
	t.Parallel()
	e, address := standalone(t, keys{"snapCount": "4", "autopurge.purgeInterval": "1"})
	c := connect(t, address)
	for strings.Count(e.Log(1), "snapshot stored") < 8 {
		do(t, c, rawclient.Set("/", nil))
	}
	require.Zero(t, e.Stop(1, syscall.SIGTERM))
	snapshots, err := filepath.Glob(filepath.Join(e.DataDir(1), "snapshot.*"))
	require.NoError(t, err)
	require.Len(t, snapshots, 3)
}
