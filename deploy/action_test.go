package deploy_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/result"
)

// actionStep is what came of the action's own step.
type actionStep struct {
	code         int
	log, summary string
	outputs      map[string]string
}

const usersToolchain = "go1.99.0+auto"

// runAction plays GitHub's runner for the step of action.yml that runs zabotage.
func runAction(t *testing.T, workspace string, with map[string]string) actionStep {
	root, temp := testenv.ModuleRoot(t), t.TempDir()
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, filepath.Join(root, "action.yml"))), &action))
	before, step := action.Runs.Steps[0], action.Runs.Steps[2]
	remember := exec.Command(testenv.Command(t, "bash", "bash"), "-e", "-c", before.Run)
	remember.Env = []string{"GOTOOLCHAIN=" + usersToolchain, "GITHUB_OUTPUT=" + temp + "/before"}
	succeed(t, remember)

	command := exec.Command(testenv.Command(t, "bash", "bash"), "-e", "-c", step.Run)
	command.Dir = workspace
	command.Env = append(os.Environ(), "GITHUB_ACTION_PATH="+root, "RUNNER_TEMP="+temp,
		"GOTOOLCHAIN=local", "GITHUB_ENV="+temp+"/env", // as setup-go leaves it
		"GITHUB_OUTPUT="+temp+"/output", "GITHUB_PATH="+temp+"/path", "GITHUB_STEP_SUMMARY="+temp+"/summary")
	for variable, expression := range step.Env {
		if expression == "${{ steps.before.outputs.toolchain }}" {
			command.Env = append(command.Env, variable+"="+strings.TrimPrefix(strings.TrimSpace(read(t, temp+"/before")), "toolchain="))
			continue
		}
		input := strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}")
		require.Contains(t, action.Inputs, input)
		command.Env = append(command.Env, variable+"="+cmp.Or(with[input], action.Inputs[input].Default))
	}
	done := actionStep{outputs: map[string]string{}}
	done.code, done.log = exitCode(t, command)
	require.FileExists(t, temp+"/summary", done.log)
	assert.Equal(t, "GOTOOLCHAIN="+usersToolchain+"\n", read(t, temp+"/env"))
	done.summary = read(t, temp+"/summary")
	for line := range strings.Lines(read(t, temp+"/output")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		done.outputs[name] = value
	}
	return done
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestTheActionFailsWithTheRunAndLeavesItsFolder(t *testing.T) {
	t.Parallel()
	step := runAction(t, t.TempDir(), map[string]string{"scenario": "demo-lost-writes", "world": "sim", "seed": "3"})
	require.Equal(t, 1, step.code, step.log)
	assert.Equal(t, "1", step.outputs["exit-code"])
	assert.Contains(t, step.summary, "❌ invalid")
	run, err := result.ReadRun(step.outputs["folder"])
	require.NoError(t, err)
	assert.Equal(t, uint64(3), run.Seed)
	assert.FileExists(t, filepath.Join(run.Dir, "report.html"))
}

func TestTheActionRunsAShardOfTheWorkspacesScenario(t *testing.T) {
	t.Parallel()
	const name = "-my $(false) scenario.yaml"
	workspace := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(workspace, name), []byte("duration: 5s\nworkloads: [{kind: set}]\n"), 0o644))
	step := runAction(t, workspace, map[string]string{"scenario": name, "world": "sim", "seeds": "1-6", "shard": "1/2", "for": "1h", "max-unknown": "1"})
	require.Zero(t, step.code, step.log)
	campaign, err := result.ReadCampaign(step.outputs["folder"])
	require.NoError(t, err)
	assert.Equal(t, 3, campaign.Valid)
	assert.Contains(t, step.summary, "✅ valid")
}
