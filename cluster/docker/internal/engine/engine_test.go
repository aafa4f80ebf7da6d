package engine

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func blankSlate(t *testing.T) (configDir string) {
	for _, name := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "DOCKER_API_VERSION"} {
		t.Setenv(name, "")
	}
	configDir = t.TempDir()
	t.Setenv("DOCKER_CONFIG", configDir)
	return configDir
}

func write(t *testing.T, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

func TestTheEngineIsFoundAsByTheDockerCommand(t *testing.T) {
	dir := blankSlate(t)
	for _, name := range []string{"chosen", "named"} {
		write(t, filepath.Join(dir, "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte(name))), "meta.json"),
			fmt.Sprintf(`{"Name":%q,"Metadata":{},"Endpoints":{"docker":{"Host":"unix:///%[1]s.sock"}}}`, name))
	}
	expect := func(want string) {
		t.Helper()
		found, err := find()
		require.NoError(t, err)
		assert.Equal(t, want, found.Host)
		// This asks no engine.
		if theirs, err := exec.Command("docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}").Output(); err == nil {
			assert.Equal(t, strings.TrimSpace(string(theirs)), found.Host)
		}
	}
	expect(client.DefaultDockerHost)
	write(t, filepath.Join(dir, "config.json"), `{"currentContext": "chosen"}`)
	expect("unix:///chosen.sock")
	t.Setenv("DOCKER_CONTEXT", "default")
	expect(client.DefaultDockerHost)
	t.Setenv("DOCKER_CONTEXT", "named")
	expect("unix:///named.sock")
	t.Setenv("DOCKER_HOST", "127.0.0.1:1234")
	expect("tcp://127.0.0.1:1234")

	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CONTEXT", "absent")
	_, err := find()
	assert.ErrorContains(t, err, `context "absent"`)
	assert.True(t, Configured(), "a broken choice must not send the user to the simulator in silence")
}

func TestAnEngineForWindowsContainersIsRefused(t *testing.T) {
	blankSlate(t)
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"Os":"windows"}`) }))
	defer mock.Close()
	t.Setenv("DOCKER_HOST", "tcp://"+mock.Listener.Addr().String())
	_, err := Connect(t.Context())
	assert.ErrorContains(t, err, "switch it to Linux containers")
}

func TestARunElsewhereIsJudgedByItsContainers(t *testing.T) {
	old := time.Now().Add(-2 * setUpGrace)
	for name, c := range map[string]struct {
		remains Remains
		want    bool
	}{
		"running":          {Remains{running: true, newest: old}, true},
		"one lost":         {Remains{running: true, exited: true, newest: old}, true},
		"being set up":     {Remains{newest: time.Now()}, true},
		"killed in set-up": {Remains{newest: old}, false},
		"killed":           {Remains{exited: true, newest: time.Now()}, false},
	} {
		for _, c.remains.owner = range []string{"unknown", "", "another-boot/pid:[1] 1 1"} {
			assert.Equal(t, c.want, c.remains.InProgress(), name)
		}
	}
}

func TestARunHereIsJudgedByItsProcess(t *testing.T) {
	if processSpace() == "" {
		t.Skip("there is no /proc")
	}
	assert.True(t, (&Remains{owner: thisProcess(), exited: true}).InProgress())
	assert.False(t, (&Remains{owner: thisProcess() + "0", running: true}).InProgress(), "its id was reused")

	child := exec.Command("sleep", "600")
	require.NoError(t, child.Start())
	stat, err := statOf(child.Process.Pid)
	remains := &Remains{owner: fmt.Sprintf("%s %d %d", processSpace(), child.Process.Pid, stat.Starttime), newest: time.Now()}
	assert.NoError(t, err)
	assert.True(t, remains.InProgress())
	require.NoError(t, child.Process.Kill())
	_ = child.Wait()
	assert.False(t, remains.InProgress())
}

func TestAContainerThatEndsAsItIsKilledIsStillRemoved(t *testing.T) {
	blankSlate(t)
	var removals atomic.Int32
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete && removals.Add(1) == 1 {
			http.Error(w, "it could not be stopped", http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, `{"Os":"linux"}`)
	}))
	defer mock.Close()
	t.Setenv("DOCKER_HOST", "tcp://"+mock.Listener.Addr().String())
	e, err := Connect(t.Context())
	require.NoError(t, err)
	require.NoError(t, e.Remove(t.Context(), &Remains{Containers: []string{"c"}}))
	assert.EqualValues(t, 2, removals.Load())
}
