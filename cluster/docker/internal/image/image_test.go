package image

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
)

// pullingEngine is a mock that has our own images, and another only after a pull that it answers with reply.
func pullingEngine(t *testing.T, reply string) (*Builder, *atomic.Int64) {
	if runtime.GOOS != "linux" {
		t.Skip("this test's own executable stands in for the sidecar")
	}
	var pulls atomic.Int64
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/images/create"):
			assert.Equal(t, "example.test/zookeeper", r.FormValue("fromImage"))
			assert.Equal(t, "3.9", r.FormValue("tag"))
			pulls.Add(1)
			fmt.Fprintln(w, `{"status":"Pulling"}`, reply)
		case strings.Contains(r.URL.Path, repository) || pulls.Load() > 0:
			fmt.Fprint(w, `{"Id":"sha256:1","Config":{"User":"zk","Entrypoint":["/enter"],"Cmd":["serve"]}}`)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(mock.Close)
	api, err := client.NewClientWithOpts(client.WithHost("tcp://" + mock.Listener.Addr().String()))
	require.NoError(t, err)
	return &Builder{Engine: &engine.Engine{Client: api, Arch: runtime.GOARCH}, SelfContained: true, Progress: func(string) {}}, &pulls
}

func TestAnImageIsPulledOnlyIfAbsent(t *testing.T) {
	builder, pulls := pullingEngine(t, `{"status":"Downloaded"}`)
	for range 2 {
		node, err := builder.Foreign(t.Context(), "example.test/zookeeper:3.9")
		require.NoError(t, err)
		assert.Equal(t, []string{"/enter", "serve"}, node.Command)
		assert.Equal(t, "zk", node.User)
		assert.EqualValues(t, 1, pulls.Load())
	}
}

func TestAPullThatFailsHalfWayIsAnError(t *testing.T) {
	builder, _ := pullingEngine(t, `{"errorDetail":{"message":"access denied"}}`)
	_, err := builder.Foreign(t.Context(), "example.test/zookeeper:3.9")
	assert.ErrorContains(t, err, "access denied")
	assert.ErrorContains(t, err, "`docker pull` it first")
}

func TestEvictionTakesOnlyOldImagesOfTheCache(t *testing.T) {
	const podmans = "docker.io/library/" + repository + ":zabd-older"
	images := []image.Summary{
		{Created: 10, RepoTags: []string{repository + ":zabd-old", "mine:kept"}},
		{Created: 90, RepoTags: []string{repository + ":zabd-newest"}},
		{Created: 80, RepoTags: []string{repository + ":zabd-young"}},
		{Created: 20, RepoTags: []string{"mine:built-on-ours"}},
		{Created: 30, ID: "twin"},
		{Created: 5, RepoTags: []string{podmans}},
	}
	assert.Equal(t, []string{"twin", repository + ":zabd-old", podmans}, evictable(images, 1, time.Unix(50, 0)))
	assert.Equal(t, []string{repository + ":zabd-old", podmans}, evictable(images, 4, time.Unix(100, 0)))
}

func TestAnImagesNameFollowsItsContent(t *testing.T) {
	file := filepath.Join(t.TempDir(), "server")
	digest := func(content string, also ...string) string {
		require.NoError(t, os.WriteFile(file, []byte(content), 0o644))
		sum, err := tree{"/server": {file: file}}.digest(also...)
		require.NoError(t, err)
		return sum
	}
	first := digest("one")
	assert.NotEqual(t, first, digest("two"))
	assert.NotEqual(t, first, digest("one", "another base"))
	assert.Equal(t, first, digest("one"))
}

func TestAProgramForAnotherProcessorIsRefused(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	_, err = readProgram(t.Context(), self, "another")
	assert.ErrorContains(t, err, "another")
}
