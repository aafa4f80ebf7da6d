package counter

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/runner/runnertest"
)

func TestCounter(t *testing.T) {
	runnertest.Run(t, "counter.yaml", runner.Options{On: runner.Sim, Seed: new(uint64(1))})
}

func TestItsOwnCommandCatchesReplaysAndShrinksACarelessCounter(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	if output, err := exec.Command("go", "build", "-o", dir, "./cmd/zabotage").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	expect := func(code int, text string, args ...string) {
		t.Helper()
		command := exec.Command(in("zabotage"), args...)
		if output, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != code || !strings.Contains(string(output), text) {
			t.Fatalf("%v: want exit code %d and %q, and got %v:\n%s", args, code, text, command.ProcessState, output)
		}
	}
	expect(0, "params.step: What each increment adds. (default 1)", "list", "workloads")
	expect(0, "lost-increment", "list", "rules")
	expect(1, "lost-increment", "run", "careless.yaml", "--on", "sim", "--seed", "1", "--out", in("first"))
	if plan, _ := os.ReadFile(in("first/scenario.yaml")); !strings.Contains(string(plan), "step: 5") {
		t.Errorf("the saved scenario lacks its params:\n%s", plan)
	}
	expect(1, "lost-increment", "check", in("first"))
	expect(1, "(lost-increment) came back in 1 of 1 run", "replay", in("first"), "--out", in("again"))
	expect(1, "to 0 faults and", "shrink", in("first"), "--out", in("small"))
	expect(1, "(lost-increment) came back in 1 of 1 run", "replay", in("small"), "--out", in("again"))
}
