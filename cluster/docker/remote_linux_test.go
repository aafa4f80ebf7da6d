package docker_test

import (
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/zk"
)

const isolatedVariable = "ZABOTAGE_TEST_ISOLATED"

// TestFromAnotherNetwork runs again in a network namespace that has only loopback. It has no Go
// toolchain there, but a Linux binary beside it, as in a release archive for another system.
func TestFromAnotherNetwork(t *testing.T) {
	if os.Getenv(isolatedVariable) != "" {
		testIsolated(t)
		return
	}
	t.Parallel()
	if !connectEngine(t).Local() {
		t.Skip("the engine is elsewhere already, so every other test tunnels")
	}
	dir := t.TempDir()
	require.NoError(t, os.Symlink(program(t, "cmd/zabotage"), filepath.Join(dir, "zabotage-linux-"+runtime.GOARCH)))
	require.NoError(t, os.Symlink(must(exec.LookPath("docker"))(t), filepath.Join(dir, "docker"))) // for testenv
	self := writeFile(t, filepath.Join(dir, "harness"), string(must(os.ReadFile("/proc/self/exe"))(t)))

	cmd := exec.Command(self, "-test.run=^TestFromAnotherNetwork$", "-test.v")
	cmd.Env = append(os.Environ(), isolatedVariable+"=1", "PATH="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
	}
	text, err := cmd.CombinedOutput()
	if os.IsPermission(err) || strings.Contains(string(text), noLoopback) {
		testenv.Missing(t, "this user may not make a network namespace: %v", err)
	}
	require.NoError(t, err, "%s", text)
	assert.Contains(t, string(text), "--- PASS: TestFromAnotherNetwork/tls/clients")
}

const noLoopback = "cannot bring up loopback"

func testIsolated(t *testing.T) {
	require.NoError(t, netlink.LinkSetUp(must(netlink.LinkByName("lo"))(t)), noLoopback)
	spec := cluster.Spec{Nodes: 1, Needs: []cluster.Mechanism{cluster.PacketFilter, cluster.PacketDelay, cluster.ConnectionCut}}

	// As for a harness in a container: the socket is here, and the published ports are not.
	t.Run("socket", func(t *testing.T) {
		r := startRig(t, "", cluster.Spec{Nodes: 1})
		assert.True(t, docker.Tunnelled(r.Cluster))
		r.probe(t, probe{"large", probeLargeValue})
	})

	// As for docker:dind.
	t.Run("tls", func(t *testing.T) {
		e := connectEngine(t)
		address, certificates := forwardOverTLS(t, strings.TrimPrefix(e.Host, "unix://"))
		t.Setenv("DOCKER_HOST", "tcp://"+address)
		t.Setenv("DOCKER_TLS_VERIFY", "1")
		t.Setenv("DOCKER_CERT_PATH", certificates)
		r := startRig(t, "", spec)
		assert.Empty(t, must(e.ContainerInspect(t.Context(), docker.ContainerOf(r.Cluster, 1)))(t).HostConfig.PortBindings)
		r.probe(t, probe{"large", probeLargeValue}, probe{"clients", probeClients}, probe{"delay", probeClientDelay})
	})
}

func probeLargeValue(t *testing.T, r rig) {
	conn := r.connect(t, 1)
	path, value := create(t, conn), []byte(strings.Repeat("0123456789", 100_000))
	must(conn.Do(rawclient.Set(path, value)))(t)
	assert.Equal(t, value, must(conn.Do(zk.Request{Op: zk.OpGetData, Path: path}))(t).Data)
	assert.Equal(t, "imok", must(rawclient.Word(t.Context(), r.Addresses()[0], "ruok"))(t))
}

// forwardOverTLS offers a socket on this namespace's loopback, which nobody else can reach.
func forwardOverTLS(t *testing.T, socket string) (address, certificates string) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	certificates = t.TempDir()
	writeFile(t, filepath.Join(certificates, "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	listener := must(tls.Listen("tcp", "127.0.0.1:0", donor.TLS))(t)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("unix", socket); err == nil {
				go sidecar.Splice(client, server)
			}
		}
	}()
	return listener.Addr().String(), certificates
}
