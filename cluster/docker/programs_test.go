package docker_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
	"github.com/zabotage/zabotage/internal/testenv"
)

var programs struct {
	dir    string
	builds sync.Map
}

func TestMain(m *testing.M) {
	var err error
	if programs.dir, err = os.MkdirTemp("", "zabotage-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programs.dir)
	m.Run()
}

// program builds one of this module's commands once, as a user's `go build` would: with cgo, where there is a C compiler.
func program(t testing.TB, dir string) string {
	t.Helper()
	testenv.Docker(t)
	if runtime.GOOS != "linux" {
		t.Skip("this test puts a binary for this machine in a container")
	}
	binary := filepath.Join(programs.dir, filepath.Base(dir))
	build, _ := programs.builds.LoadOrStore(dir, sync.OnceValues(func() ([]byte, error) {
		return exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "github.com/zabotage/zabotage/"+dir).CombinedOutput()
	}))
	output, err := build.(func() ([]byte, error))()
	require.NoError(t, err, "%s", output)
	return binary
}

// output runs a command that must succeed.
func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var complaint strings.Builder
	cmd.Stderr = &complaint
	text, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, text, complaint.String())
	return strings.TrimSpace(string(text))
}

func connectEngine(t *testing.T) *engine.Engine {
	t.Helper()
	testenv.Docker(t)
	e := must(engine.Connect(t.Context()))(t)
	t.Cleanup(func() { e.Close() })
	return e
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o755))
	return path
}
