package host_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

// firstRelease wrote format 1, and spoke peer protocol 1.
const firstRelease = "16c5b8e"

func buildRelease(t *testing.T, commit string) string {
	dir := t.TempDir()
	archive, binary := filepath.Join(dir, "source.tar"), filepath.Join(dir, "zabd")
	for _, command := range [][]string{
		{"git", "-C", testenv.ModuleRoot(t), "archive", "-o", archive, commit},
		{"tar", "-xf", archive},
		{"go", "build", "-buildvcs=false", "-trimpath", "-o", binary, "./cmd/zabd"},
	} {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "building %s, which needs a full clone: %s", commit, output)
	}
	return binary
}

// writers create nodes through every server, and remember those that were acknowledged.
type writers struct {
	tasks sync.WaitGroup
	// counts has the acknowledgements by server.
	counts [3]atomic.Int64
	mu     sync.Mutex
	names  []string
}

func (w *writers) write(ctx context.Context, node int, address string) {
	for serial := 0; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		conn, err := rawclient.Dial(ctx, address, rawclient.NewSession(time.Minute))
		if err != nil {
			continue
		}
		for err == nil && ctx.Err() == nil {
			serial++
			name := fmt.Sprintf("%d-%d", node, serial)
			if _, err = conn.Do(rawclient.Create("/"+name, nil)); err == nil {
				w.mu.Lock()
				w.names = append(w.names, name)
				w.mu.Unlock()
				w.counts[node-1].Add(1)
			}
		}
		conn.Close()
	}
}

func (w *writers) awaitProgress(t *testing.T, nodes ...int) {
	for _, node := range nodes {
		goal := w.counts[node-1].Load() + 30
		require.Eventually(t, func() bool { return w.counts[node-1].Load() >= goal }, time.Minute, time.Millisecond, "no writes through %d", node)
	}
}

func TestLiveEnsembleUpgradesFromTheFirstRelease(t *testing.T) {
	old := buildRelease(t, firstRelease)
	for name, c := range map[string]struct {
		leaderFirst bool
		config      map[string]string
	}{
		"leader first, by DIFF": {true, nil},
		"leader last, by SNAP":  {false, map[string]string{"snapCount": "40", "commitLogCount": "5"}},
		"leader first, by SNAP": {true, map[string]string{"snapCount": "40", "commitLogCount": "5", "reconfigEnabled": "true"}},
	} {
		t.Run(name, func(t *testing.T) {
			current, installed := ensemble.ZabdCommand(t), filepath.Join(t.TempDir(), "zabd")
			require.NoError(t, os.Symlink(old, installed))
			e := ensemble.Start(t, loopback.Options{Server: loopback.Server{Command: []string{installed}, Env: current.Env}, Config: c.config})
			ctx, stop := context.WithCancel(t.Context())
			var w writers
			defer w.tasks.Wait()
			defer stop()
			for i, address := range e.Addresses() {
				w.tasks.Go(func() { w.write(ctx, i+1, address) })
			}
			leader, err := e.AwaitLeader(ctx)
			require.NoError(t, err)
			others := func(id int) []int { return slices.DeleteFunc(e.IDs(), func(other int) bool { return other == id }) }
			order := append(others(leader), leader)
			if c.leaderFirst {
				slices.Reverse(order)
			}
			require.NoError(t, os.Remove(installed))
			require.NoError(t, os.Symlink(current.Command[0], installed))
			// The second round starts each server on a directory that holds both formats.
			for _, id := range slices.Concat(order, order) {
				w.awaitProgress(t, e.IDs()...)
				require.Zero(t, e.Stop(id, syscall.SIGTERM))
				w.awaitProgress(t, others(id)...)
				require.NoError(t, e.Launch(id))
			}
			w.awaitProgress(t, e.IDs()...)
			stop()
			w.tasks.Wait()

			for i, address := range e.Addresses() {
				conn, err := rawclient.Dial(t.Context(), address, rawclient.NewSession(time.Minute))
				require.NoError(t, err)
				reply, err := conn.Do(zk.Request{Op: zk.OpGetChildren, Path: "/"})
				require.NoError(t, err)
				conn.Close()
				slices.Sort(reply.Children)
				require.Empty(t, slices.DeleteFunc(slices.Clone(w.names), func(name string) bool {
					_, found := slices.BinarySearch(reply.Children, name)
					return found
				}), "lost on %d", i+1)
				for _, mark := range []server.Mark{server.MarkStayingOut, server.MarkTreeDisputed, server.MarkLinkDropped} {
					require.NotContains(t, e.Log(i+1), mark)
				}
			}
		})
	}
}
