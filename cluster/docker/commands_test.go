package docker_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/mount"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
)

const longScenario = `
nodes: 1
duration: 10m
workloads: [{kind: register, clients: 1}]
faults: [{kind: disk-slow, every: 1s, for: 1s}]
`

// longRun is a harness process whose one node has a FUSE mount.
type longRun struct {
	*exec.Cmd
	run engine.Run
}

func startLongRun(t *testing.T, e *engine.Engine) longRun {
	t.Helper()
	dir := t.TempDir()
	r := longRun{Cmd: exec.Command(program(t, "cmd/zabotage"), "run", writeFile(t, filepath.Join(dir, "long.yaml"), longScenario), "--on", "docker")}
	r.Dir, r.Stderr = dir, t.Output()
	require.NoError(t, r.Start())
	t.Cleanup(func() {
		_ = r.Process.Signal(os.Interrupt)
		_ = r.Wait()
	})
	eventually(t, "the run's server", func() bool {
		for _, found := range must(e.ContainerList(t.Context(), container.ListOptions{Filters: filters.NewArgs(filters.Arg("label", "zabotage=run"))}))(t) {
			if strings.Contains(found.Labels["zabotage.owner"], fmt.Sprintf(" %d ", r.Process.Pid)) {
				r.run = engine.Run(found.Labels["zabotage.run"])
				processes, _ := e.ContainerTop(t.Context(), found.ID, nil)
				return strings.Contains(fmt.Sprint(processes.Processes), "zoo.cfg")
			}
		}
		return false
	})
	return r
}

func (r longRun) remains(t *testing.T, e *engine.Engine) *engine.Remains {
	t.Helper()
	return must(e.Runs(t.Context(), r.run))(t)[r.run]
}

func TestCleanRemovesAKilledRunAndSparesALiveOne(t *testing.T) {
	t.Parallel()
	e := connectEngine(t)
	victim, survivor := startLongRun(t, e), startLongRun(t, e)
	require.Len(t, victim.remains(t, e).Volumes, 2)

	// It is not yet reaped, as under a shell that is busy.
	require.NoError(t, victim.Process.Kill())
	eventually(t, "the killed run's containers to stop by themselves", func() bool {
		running := must(e.ContainerList(t.Context(), container.ListOptions{Filters: filters.NewArgs(filters.Arg("label", "zabotage.run="+string(victim.run)))}))(t)
		return len(running) == 0
	})
	assert.Regexp(t, `Spared \d+ runs? in progress`, output(t, exec.Command(program(t, "cmd/zabotage"), "clean")))
	assert.Nil(t, victim.remains(t, e))
	assert.NotContains(t, string(must(os.ReadFile("/proc/self/mountinfo"))(t)), "fuse.zabotage")
	require.Len(t, survivor.remains(t, e).Containers, 1)

	require.NoError(t, survivor.Process.Signal(os.Interrupt))
	_ = survivor.Wait()
	assert.Equal(t, 130, survivor.ProcessState.ExitCode())
	assert.Nil(t, survivor.remains(t, e))
}

func TestDoctorFindsEveryMechanism(t *testing.T) {
	t.Parallel()
	findings := output(t, exec.Command(program(t, "cmd/zabotage"), "doctor"))
	for _, mechanism := range append(everyMechanism, "engine", "server") {
		assert.Regexp(t, `(?m)^ok +`+string(mechanism), findings)
	}
}

func TestAContainerGetsOnlyWhatItsRunNeeds(t *testing.T) {
	t.Parallel()
	e := connectEngine(t)
	r := startRig(t, "", cluster.Spec{Nodes: 1, Needs: []cluster.Mechanism{cluster.PacketFilter, cluster.ClockControl, cluster.Triggers}})
	details := must(e.ContainerInspect(t.Context(), docker.ContainerOf(r.Cluster, 1)))(t)
	host := details.HostConfig
	assert.False(t, host.Privileged)
	assert.EqualValues(t, []string{"ALL"}, host.CapDrop)
	assert.Regexp(t, `^\[(CAP_)?NET_ADMIN\]$`, fmt.Sprint(host.CapAdd))
	assert.Empty(t, host.Devices)
	assert.NotContains(t, host.SecurityOpt, "apparmor=unconfined")
	for _, mounted := range details.Mounts {
		assert.Equal(t, mount.TypeVolume, mounted.Type)
	}
	for port, bindings := range details.NetworkSettings.Ports {
		assert.EqualValues(t, "2181/tcp", port)
		for _, binding := range bindings {
			assert.Equal(t, "127.0.0.1", binding.HostIP)
		}
	}

	_, err := r.LosePower(t.Context(), 1, cluster.DropUnsynced)
	assert.ErrorIs(t, err, cluster.ErrUnsupported)
	_, err = r.Impair(t.Context(), cluster.Link{Routes: both(cluster.Clients, 1), Delay: delay})
	assert.ErrorIs(t, err, cluster.ErrUnsupported)
	_, err = r.Arm(t.Context(), cluster.Trigger{Nodes: []int{1}, Event: cluster.LogSynced})
	assert.ErrorIs(t, err, cluster.ErrUnsupported)
	_, err = r.Kill(t.Context(), 2)
	assert.ErrorContains(t, err, "no node 2")
}

func TestALostContainerIsAnErrorAndNotAnExit(t *testing.T) {
	t.Parallel()
	e := connectEngine(t)
	heard := &news{roles: map[int][]cluster.Role{}}
	c := must(docker.Start(t.Context(), cluster.Spec{Nodes: 1, Monitor: heard}, docker.Options{}))(t)
	assert.NoError(t, e.ContainerKill(t.Context(), docker.ContainerOf(c, 1), "KILL"))
	_, err := c.Kill(t.Context(), 1)
	assert.ErrorContains(t, err, "node 1")
	assert.ErrorContains(t, c.Close(t.Context()), "lost touch with node 1's container")
	assert.Empty(t, heard.takeExits())
}

func TestALogIsTakenPieceByPiece(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", cluster.Spec{Nodes: 1})
	take := r.Cluster.(interface {
		TakeLogs(context.Context, int) ([]cluster.LogLine, error)
	}).TakeLogs
	first := must(take(t.Context(), 1))(t)
	did(t, r.Stop, 1)
	second := must(take(t.Context(), 1))(t)
	assert.NotEmpty(t, second)
	assert.Equal(t, must(r.Logs(t.Context(), 1))(t), append(first, second...))
}
