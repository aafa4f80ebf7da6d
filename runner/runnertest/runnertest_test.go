package runnertest_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/runner/runnertest"
)

func TestAValidRunPassesAndLeavesNothing(t *testing.T) {
	var dir string
	t.Run("run", func(t *testing.T) {
		dir = runnertest.Run(t, "testdata/crash.yaml", runner.Options{On: runner.Sim}).Dir
		assert.DirExists(t, dir)
	})
	assert.NoDirExists(t, dir)
}

func TestATestBinaryCanRunInDocker(t *testing.T) {
	testenv.Docker(t)
	r := runnertest.Run(t, "testdata/crash.yaml", runner.Options{On: runner.Docker})
	assert.Positive(t, r.Elections)
}

type watchedTest struct {
	testing.TB
	failure string
}

func (w *watchedTest) Fatal(args ...any) { w.failure = fmt.Sprint(args...) }

func TestAnInvalidRunFailsWithItsSummaryAndReport(t *testing.T) {
	watched, out := &watchedTest{TB: t}, t.TempDir()
	runnertest.Run(watched, "demo-lost-writes", runner.Options{On: runner.Sim, Out: out, Seed: new(uint64(1))})
	assert.Contains(t, watched.failure, "lost-write")
	assert.Contains(t, watched.failure, filepath.Join(out, "report.html"))
}
