package deploy_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/result"
)

const label = "--label=zabotage.test=kubernetes"

// job is the part of a Job's manifest that the test acts on.
type job struct {
	Kind string
	Spec struct {
		Completions int
		Template    struct {
			Spec struct {
				SecurityContext struct {
					RunAsUser int `yaml:"runAsUser"`
				} `yaml:"securityContext"`
				Containers []struct {
					Args   []string
					Mounts []struct {
						Path string `yaml:"mountPath"`
					} `yaml:"volumeMounts"`
				}
			}
		}
	}
}

func readJob(t *testing.T, name string) (j job) {
	documents := yaml.NewDecoder(strings.NewReader(read(t, filepath.Join("kubernetes", name))))
	for j.Kind != "Job" {
		require.NoError(t, documents.Decode(&j))
	}
	return j
}

// pod is the docker command that does what one of the Job's pods would. Flags override the manifest's.
func (j job) pod(image, volume string, index int, flags ...string) *exec.Cmd {
	pod := j.Spec.Template.Spec
	args := []string{
		"run", "--rm", label, "--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges",
		fmt.Sprint("--user=", pod.SecurityContext.RunAsUser), fmt.Sprint("--env=JOB_COMPLETION_INDEX=", index),
		"--volume=" + volume + ":" + pod.Containers[0].Mounts[0].Path, image,
	}
	for _, arg := range slices.Concat(pod.Containers[0].Args, flags) {
		args = append(args, strings.ReplaceAll(arg, "$(JOB_COMPLETION_INDEX)", strconv.Itoa(index)))
	}
	return exec.Command("docker", args...)
}

func TestTheIndexedJobAsContainers(t *testing.T) {
	testenv.Docker(t)
	t.Parallel()
	dir := t.TempDir()
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, "../cmd/zabotage")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	succeed(t, build)
	name := "zabotage-test-" + strings.ToLower(rand.Text())
	succeed(t, exec.Command(filepath.Join(dir, "zabotage"), "image", "--tag", name))
	t.Cleanup(func() { succeed(t, exec.Command("docker", "image", "rm", name)) })
	succeed(t, exec.Command("docker", "volume", "create", label, name))
	t.Cleanup(func() { succeed(t, exec.Command("docker", "volume", "rm", name)) })

	campaign, merge := readJob(t, "campaign.yaml"), readJob(t, "merge.yaml")
	const late, seeds = 2, "--seeds=1-16"
	// So few runs cannot be held to a share of unknown ones.
	const lenient = "--max-unknown=99"
	for index := range campaign.Spec.Completions {
		if index != late {
			succeed(t, campaign.pod(name, name, index, seeds, lenient))
		}
	}
	code, output := exitCode(t, merge.pod(name, name, 0, lenient, "--out=/data/early"))
	assert.Equal(t, 3, code, output)
	assert.Contains(t, output, "shard 2 of 8 is missing")

	succeed(t, campaign.pod(name, name, late, seeds, lenient))
	succeed(t, merge.pod(name, name, 0, lenient))
	succeed(t, exec.Command("docker", "create", label, "--name="+name, "--volume="+name+":/data", name))
	t.Cleanup(func() { succeed(t, exec.Command("docker", "rm", name)) })
	succeed(t, exec.Command("docker", "cp", name+":/data/merged", dir))
	merged, err := result.ReadCampaign(filepath.Join(dir, "merged"))
	require.NoError(t, err)
	assert.Equal(t, 16, merged.Runs)
	assert.Equal(t, []int{0, 1, 2, 3, 4, 5, 6, 7}, merged.Shards)
	assert.FileExists(t, filepath.Join(merged.Dir, "index.html"))
}
