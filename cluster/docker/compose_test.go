package docker_test

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/zk"
)

func TestComposeEnsembleKeepsItsData(t *testing.T) {
	t.Parallel()
	e := connectEngine(t)
	tool := []string{"docker", "compose"}
	if exec.Command("docker", "compose", "version").Run() != nil {
		tool = []string{testenv.Command(t, "docker-compose", "docker-compose")}
	}
	project := "zabotage-test-" + strings.ToLower(rand.Text()[:8])
	name := output(t, exec.Command(program(t, "cmd/zabotage"), "image", "--tag", project))
	t.Cleanup(func() { _, _ = e.ImageRemove(context.Background(), name, image.RemoveOptions{}) })

	compose := func(args ...string) string {
		cmd := exec.Command(tool[0], append(append(tool[1:], "-f", "../../docker-compose.yml", "-p", project), args...)...)
		cmd.Env = append(os.Environ(), "ZABD_IMAGE="+name, "ZABD_PORT_1=", "ZABD_PORT_2=", "ZABD_PORT_3=") // any free ports
		return output(t, cmd)
	}
	t.Cleanup(func() { compose("down", "--volumes") })
	up := func(service string) *rawclient.Conn {
		compose("up", "-d")
		containers := strings.Fields(compose("ps", "-q"))
		assert.Len(t, containers, 3)
		var address string
		for _, id := range containers {
			eventually(t, "a healthy node", func() bool {
				details := must(e.ContainerInspect(t.Context(), id))(t)
				if ports := details.NetworkSettings.Ports["2181/tcp"]; len(ports) > 0 && details.Config.Labels["com.docker.compose.service"] == service {
					address = ports[0].HostIP + ":" + ports[0].HostPort
				}
				return details.State.Health.Status == "healthy"
			})
		}
		assert.True(t, strings.HasPrefix(address, "127.0.0.1:"), address)
		return must(rawclient.Dial(t.Context(), address, rawclient.NewSession(30*time.Second)))(t)
	}

	conn := up("zabd1")
	path := create(t, conn)
	conn.Close()
	compose("down") // which keeps only the volumes
	conn = up("zabd3")
	defer conn.Close()
	assert.Equal(t, "value", string(must(conn.Do(zk.Request{Op: zk.OpGetData, Path: path}))(t).Data))
}
