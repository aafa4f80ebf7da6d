package counter_test

import (
	"context"
	"fmt"
	"testing"

	"example.com/counter"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/runner/runnertest"
	"github.com/zabotage/zabotage/scenario"
	"github.com/zabotage/zabotage/workloads"
	"github.com/zabotage/zabotage/zk"
)

func init() { workloads.Register(counter.Kind("counter", counter.Versioned)) }

var seed uint64 = 1

func TestCounter(t *testing.T) {
	runnertest.Run(t, "counter.yaml", runner.Options{On: runner.Sim, Seed: &seed})
}

func init() { workloads.Register(counter.Kind("careless-counter", careless)) }

// careless overwrites whatever was written since it read.
func careless(ctx context.Context, c *client.Client, path string, tag []byte) (int64, error) {
	value, _, err := counter.Read(ctx, c, path)
	if err == nil {
		_, err = c.Set(ctx, path, fmt.Appendf(nil, "%d %s", value+1, tag), zk.AnyVersion)
	}
	return value + 1, err
}

func TestTheCheckCatchesACarelessCounter(t *testing.T) {
	s, err := scenario.Load("counter.yaml")
	if err != nil {
		t.Fatal(err)
	}
	s.Workloads[0].Kind = "careless-counter"
	run, err := runner.Run(t.Context(), s, runner.Options{On: runner.Sim, Seed: &seed, Out: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	if len(run.Violations) != 1 || run.Violations[0].Rule != "lost-increment" {
		t.Errorf("got the violations %+v, and want lost-increment", run.Violations)
	}
}
