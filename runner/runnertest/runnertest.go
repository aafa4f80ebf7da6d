// Package runnertest runs a scenario from go test:
//
//	func TestLeaderChurn(t *testing.T) {
//		runnertest.Run(t, "testdata/leader-churn.yaml", runner.Options{On: runner.Sim})
//	}
package runnertest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/scenario"
)

// Run runs a scenario file or a built-in scenario. Unless it is valid, known failures apart,
// it fails the test with the summary, which names the seed and the report.
//
// Without Options.Out, the run folder is a temporary one that is kept only if the test fails.
func Run(t testing.TB, nameOrPath string, opts runner.Options) *result.Run {
	t.Helper()
	s, err := scenario.Load(nameOrPath)
	if err != nil {
		t.Fatal(err)
	}
	if opts.Out == "" {
		opts.Out = keptOnFailure(t)
	}
	r, err := runner.Run(t.Context(), s, opts)
	if r != nil && r.Standing() != checker.Valid {
		var summary strings.Builder
		_ = report.Summary(&summary, r, report.RecordsIn(folder.FindHistory(r.Dir)))
		if err != nil {
			fmt.Fprintln(&summary, err)
		}
		t.Fatal("\n" + summary.String())
	}
	if err != nil {
		t.Fatalf("run %s: %v", nameOrPath, err)
	}
	return r
}

// keptOnFailure is not t.TempDir, which would remove the report that the failure points to.
func keptOnFailure(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "zabotage-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			_ = os.RemoveAll(dir)
		}
	})
	return dir
}
