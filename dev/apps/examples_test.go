package apps

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/scenario"
)

var (
	bugSeeds     = flag.Int("bug-seeds", 0, "run each example's bugs on this many seeds")
	correctSeeds = flag.Int("correct-seeds", 0, "run each correct example on this many seeds, and Patroni once")
)

var bugs = []string{"two-actors", "orphaned-node", "lost-watch"}

func example(t *testing.T, name string) string {
	return filepath.Join(testenv.ModuleRoot(t), "examples", name)
}

func kazoo(t *testing.T, file string, args ...string) string {
	testenv.File(t, "/usr/lib/python3/dist-packages/kazoo", "python3-kazoo")
	return shellescape.QuoteCommand(append([]string{"/usr/bin/python3", "-B", example(t, "kazoo/"+file)}, args...))
}

// curator compiles the example, and returns the command that runs it.
func curator(t *testing.T) string {
	testenv.Command(t, "javac", "openjdk-17-jdk-headless")
	path := []string{t.TempDir()}
	for _, name := range []string{"curator-recipes", "curator-framework", "curator-client"} {
		path = append(path, testenv.File(t, "/usr/share/java/"+name+".jar", "libcurator-recipes-java"))
	}
	classPath := strings.Join(path, ":")
	output, err := exec.Command("javac", "-cp", classPath, "-d", path[0], example(t, "curator/Scheduler.java")).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return shellescape.QuoteCommand([]string{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath, "Scheduler"})
}

// run is the one-line command.
func run(t *testing.T, command string, seed uint64) *result.Run {
	testenv.Docker(t)
	s, err := scenario.Overrides{App: scenario.App{Run: command, Acts: "ran job"}}.Load("app")
	require.NoError(t, err)
	began := time.Now()
	r, err := runner.Run(t.Context(), s, runner.Options{Seed: &seed, Out: t.ArtifactDir()})
	require.NoError(t, err)
	cause, _ := r.Cause()
	t.Logf("%s %s in %.0f s", r.Verdict, cause, time.Since(began).Seconds())
	return r
}

// expect runs a command on some seeds. An empty rule means that it is correct.
func expect(t *testing.T, name, command, rule string) {
	seeds := *bugSeeds
	if rule == "" {
		seeds = *correctSeeds
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(name, "/", seed+1), func(t *testing.T) {
			t.Parallel()
			r := run(t, command, seed+1)
			cause, message := r.Cause()
			if rule == "" {
				assert.Equal(t, checker.Valid, r.Verdict, "%s: %s", cause, message)
			} else {
				assert.Equal(t, rule, cause, message)
			}
		})
	}
}

func needsSeeds(t *testing.T) {
	if *bugSeeds+*correctSeeds == 0 {
		t.Skip("this takes long: make app-matrix")
	}
}

func TestALeaderThatOutlivesItsSessionIsNamed(t *testing.T) {
	r := run(t, kazoo(t, "scheduler.py", "--bug", "two-actors"), 1)
	cause, message := r.Cause()
	require.Equal(t, "two-actors", cause, message)
	for _, check := range r.Checks {
		assert.Equal(t, check.Name == "application", check.Verdict == checker.Invalid, "%+v", check)
	}
	again, err := runner.Check(r.Dir)
	require.NoError(t, err)
	assert.Equal(t, r.Violations, again.Violations, "the history alone gives the verdict")
}

func TestKazoo(t *testing.T) {
	needsSeeds(t)
	for _, bug := range bugs {
		expect(t, bug, kazoo(t, "scheduler.py", "--bug", bug), bug)
	}
	expect(t, "correct", kazoo(t, "scheduler.py"), "")
	expect(t, "lock", kazoo(t, "recipes.py", "lock"), "")
	expect(t, "election", kazoo(t, "recipes.py", "election"), "")
}

func TestCurator(t *testing.T) {
	needsSeeds(t)
	command := curator(t)
	for _, bug := range bugs {
		expect(t, bug, command+" "+bug, bug)
	}
	expect(t, "latch", command+" latch", "")
	expect(t, "mutex", command+" mutex", "")
}

func TestPatroniFailsOver(t *testing.T) {
	needsSeeds(t)
	testenv.Docker(t)
	testenv.Command(t, "patroni", "patroni")
	testenv.File(t, "/usr/lib/postgresql/15/bin/postgres", "postgresql")
	s, err := scenario.Load(example(t, "patroni/scenario.yaml"))
	require.NoError(t, err)
	// The user postgres may not be let into the repository.
	dir, err := os.MkdirTemp("", "patroni-")
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	require.NoError(t, os.Chmod(dir, 0o755))
	require.NoError(t, os.CopyFS(dir, os.DirFS(example(t, "patroni"))))
	s.Apps[0].Run = "cd " + shellescape.Quote(dir) + " && " + s.Apps[0].Run

	r, err := runner.Run(t.Context(), s, runner.Options{Out: t.ArtifactDir()})
	require.NoError(t, err)
	assert.Equal(t, checker.Valid, r.Verdict, "%+v", r.Report)
	assert.True(t, slices.ContainsFunc(r.Checks, func(c checker.CheckResult) bool { return strings.Contains(c.Covered, "with 1 failover") }), "%+v", r.Checks)
}
