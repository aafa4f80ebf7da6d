package docker_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	images "github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
	"github.com/zabotage/zabotage/cluster/docker/internal/image"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv"
)

// TestApache's parts take turns, so that the second finds the image of Java that the first made.
func TestApache(t *testing.T) {
	t.Parallel()
	requireApache(t)
	t.Run("release", testRelease)
	t.Run("image", testLookAlike)
}

// testRelease lays out the installed jars as a release does.
func testRelease(t *testing.T) {
	release := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(release, "lib"), 0o755))
	for _, jar := range must(image.FindApache(""))(t).Jars {
		require.NoError(t, os.Symlink(jar, filepath.Join(release, "lib", filepath.Base(jar))))
	}
	r := startRig(t, "apache:"+release, cluster.Spec{Nodes: 3, Needs: []cluster.Mechanism{cluster.ConnectionCut, cluster.Triggers}})
	assert.Equal(t, "apache", r.Server().Name)
	assert.Regexp(t, `^3\.\d+\.\d+`, r.Server().Version)
	assert.NotContains(t, r.Server().Claims, "strict-sync")
	r.probe(t, probe{"events", probeEvents}, probe{"cut", probeCut})
}

func testLookAlike(t *testing.T) {
	requireOutsideClock(t)
	r := startRig(t, "image:"+buildLookAlike(t), cluster.Spec{Nodes: 1, Needs: everyMechanism, Config: map[string]string{"snapCount": "20", "jute.maxbuffer": "500000"}})
	assert.Contains(t, strings.Join(r.log(t.Context(), 1), "\n"), "-Djute.maxbuffer=500000")
	_, err := r.connect(t, 1).Do(rawclient.Create(newPath(), make([]byte, 600_000)))
	assert.Error(t, err, "a setting that only -D can make has reached the server")
	assert.Contains(t, r.log(t.Context(), 1), "running as 1000 with capabilities 0000000000000000")
	assert.NotContains(t, strings.Join(r.log(t.Context(), 1), "\n"), "Processing srvr")
	r.probe(t,
		probe{"clock", probeClock}, probe{"slow disk", probeSlowDisk}, probe{"power loss", probePowerLoss},
		probe{"clients", probeClients}, probe{"snapshots", probeSnapshotEvents},
	)
}

// buildLookAlike adds a shell, a user and an entrypoint to the image of the installed ZooKeeper.
func buildLookAlike(t *testing.T) (name string) {
	e := connectEngine(t)
	base := must(docker.BuildImage(t.Context(), "", docker.Options{Server: "apache"}))(t)
	created := must(e.ContainerCreate(t.Context(), &container.Config{
		Image: base, Entrypoint: []string{"/docker-entrypoint.sh"}, Cmd: []string{"zkServer.sh", "start-foreground"},
		Env: []string{"PATH=/bin", "ZOO_CONF_DIR=/conf"}, Labels: engine.NewRun().Labels(),
	}, nil, nil, nil, ""))(t)
	defer func() {
		assert.NoError(t, e.ContainerRemove(context.Background(), created.ID, container.RemoveOptions{}))
	}()
	require.NoError(t, e.CopyToContainer(t.Context(), created.ID, "/", lookAlikeFiles(t), container.CopyToContainerOptions{}))

	name = "zabotage-test-" + strings.ToLower(rand.Text()[:8])
	must(e.ContainerCommit(t.Context(), created.ID, container.CommitOptions{
		Reference: name, Changes: append(engine.DisownImage(), "VOLUME /data /datalog /logs", "EXPOSE 2181 2888 3888 8080"),
	}))(t)
	withSidecar := must(docker.BuildImage(t.Context(), "", docker.Options{Server: "image:" + name}))(t)
	t.Cleanup(func() {
		for _, made := range []string{withSidecar, name} {
			_, err := e.ImageRemove(context.Background(), made, images.RemoveOptions{PruneChildren: true})
			assert.NoError(t, err)
		}
	})
	return name
}

func lookAlikeFiles(t *testing.T) *bytes.Buffer {
	read := func(path string) []byte { return must(os.ReadFile(path))(t) }
	files := map[string][]byte{
		"/etc/passwd":           []byte("root:x:0:0::/:/bin/bash\nzookeeper:x:1000:1000::/:/bin/bash\n"),
		"/docker-entrypoint.sh": read("testdata/lookalike/docker-entrypoint.sh"),
		"/bin/zkServer.sh":      read("testdata/lookalike/zkServer.sh"),
	}
	for tool, debianPackage := range map[string]string{"bash": "bash", "chown": "coreutils", "setpriv": "util-linux"} {
		path := testenv.Command(t, tool, debianPackage)
		files["/bin/"+tool] = read(path)
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(output(t, exec.Command("ldd", path)), -1) {
			files[library] = read(library)
		}
	}
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for name, content := range files {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o755, Size: int64(len(content))}))
		must(archive.Write(content))(t)
	}
	require.NoError(t, archive.Close())
	return &buffer
}
