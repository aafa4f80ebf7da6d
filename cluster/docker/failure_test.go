package docker_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/scenario"
)

func misfit(t *testing.T, env string) (profile string) {
	return writeFile(t, filepath.Join(t.TempDir(), "misfit.yaml"),
		fmt.Sprintf("{extends: zabd, server: %s, idleStart: 500ms, env: {%s}}", program(t, "cluster/docker/testdata/misfit"), env))
}

func TestAServerThatStartsAmissIsToldWhy(t *testing.T) {
	t.Parallel()
	plan := must(scenario.Parse("pair.yaml", []byte("{nodes: 2, workloads: [{kind: set}]}")))(t)
	for env, complaint := range map[string]string{
		`PORT: 2182`:                                  `takes no clients on port 2181 \(it listens on \[2182\]\)`,
		`PORT: 2181`:                                  `answers the four-letter word srvr with ""`,
		`PORT: 2181, ANSWER: "Mode: standalone"`:      `runs standalone, so it has not read the servers in /conf/zoo.cfg`,
		`PORT: 2181, ANSWER: "Mode: leader"`:          `leads with no connection to another node`,
		`PORT: 2181, ANSWER: "not currently serving"`: `does not listen for the other nodes`,
	} {
		_, err := runner.Run(t.Context(), plan, runner.Options{Server: misfit(t, env), Out: t.TempDir()})
		require.Error(t, err)
		assert.Regexp(t, `^the server on node \d .*`+complaint, err.Error())
	}
}

func TestDoctorFindsAServerThatIgnoresItsConfiguration(t *testing.T) {
	t.Parallel()
	findings := must(docker.Doctor(t.Context(), docker.Options{Server: misfit(t, `PORT: 2181, ANSWER: "Mode: standalone"`)}))(t)
	assert.ErrorContains(t, findings[len(findings)-1].Problem, "runs standalone")
}

// failures is a monitor that hears of a cluster's failure.
type failures struct {
	*news
	heard chan error
}

func (f failures) Failed(cause error) { f.heard <- cause }

func TestAContainerStoppedOrPausedFromOutsideIsReportedUnasked(t *testing.T) {
	t.Parallel()
	e := connectEngine(t)
	for complaint, meddle := range map[string]func(container string) error{
		"stopped from outside": func(id string) error { return e.ContainerKill(t.Context(), id, "KILL") },
		"paused from outside":  func(id string) error { return e.ContainerPause(t.Context(), id) },
	} {
		monitor := failures{&news{roles: map[int][]cluster.Role{}}, make(chan error, 1)}
		c := must(docker.Start(t.Context(), cluster.Spec{Nodes: 1, Monitor: monitor}, docker.Options{}))(t)
		assert.NoError(t, meddle(docker.ContainerOf(c, 1)))
		_, err := c.Kill(t.Context(), 1)
		assert.ErrorContains(t, err, complaint)
		assert.ErrorContains(t, <-monitor.heard, complaint)
		assert.NoError(t, c.Close(t.Context()))
	}
}

func TestCutNeedsNoKernelOption(t *testing.T) {
	docker.Withhold(t, "socket-destroy")
	r := startRig(t, "", cluster.Spec{Nodes: 3, Needs: []cluster.Mechanism{cluster.ConnectionCut}})
	r.probe(t, probe{"peers", probeCut}, probe{"clients", probeClientCut})
}
