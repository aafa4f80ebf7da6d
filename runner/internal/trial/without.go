package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/nemesis"
)

// leaveOut takes the faults that are unwanted out of the scenario, says so and why, and reports whether there were any.
func (t *trial) leaveOut(why string, unwanted func(nemesis.Step) bool) bool {
	var kinds []string
	var script []nemesis.Step
	for _, step := range t.Scenario.Script {
		if step.Kind == "" || !unwanted(step) {
			script = append(script, step)
			continue
		}
		kinds = append(kinds, string(step.Kind))
		if step.Name != "" { // later steps may aim at its nodes
			script = append(script, nemesis.Step{At: step.At, Name: step.Name, Fault: nemesis.Fault{Target: step.Target, Order: step.Order}})
		}
	}
	if kinds = slices.Compact(slices.Sorted(slices.Values(kinds))); len(kinds) == 0 {
		return false
	}
	t.Scenario = t.Scenario.Clone()
	t.Scenario.Script = script
	t.leftOut = slices.Compact(slices.Sorted(slices.Values(append(t.leftOut, kinds...))))
	note := fmt.Sprintf("Left out %s, %s.", english.WordSeries(kinds, "and"), why)
	t.opts.Notes = append(slices.Clip(t.opts.Notes), note)
	t.opts.Status.Step("%s", note)
	return true
}

func (t *trial) leaveOutAsAsked() {
	t.leaveOut("as asked", func(step nemesis.Step) bool { return slices.Contains(t.Scenario.Without, step.Kind) })
}

// startDocker starts again without the faults that the machine turns out to lack, if the scenario allows that.
func (t *trial) startDocker(ctx context.Context, opts docker.Options) (cluster.Cluster, error) {
	for {
		c, err := docker.Start(ctx, t.spec(), opts)
		lacking, lacks := errors.AsType[*cluster.UnsupportedError](err)
		if !lacks {
			return c, err
		}
		needsIt := func(step nemesis.Step) bool {
			return slices.Contains(nemesis.Needs([]nemesis.Step{step}), lacking.Mechanism)
		}
		if !t.Scenario.SkipUnsupported {
			if i := slices.IndexFunc(t.Scenario.Script, needsIt); i >= 0 {
				err = fmt.Errorf("%w\nOr run with --without %s, or set skipUnsupported in the scenario", err, t.Scenario.Script[i].Kind)
			}
			return nil, err
		}
		if !t.leaveOut(fmt.Sprintf("as this machine lacks %s (%v)", lacking.Mechanism, lacking.Cause), needsIt) {
			return nil, err
		}
	}
}

// nothingIsLeft reports whether every fault of the plan was left out.
func (t *trial) nothingIsLeft() bool {
	return len(t.leftOut) > 0 && !slices.ContainsFunc(t.Scenario.Script, func(step nemesis.Step) bool { return step.Kind != "" })
}
