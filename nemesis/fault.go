package nemesis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/sched"
)

// effect is what a kind of fault does. Its methods are called by one task at a time.
type effect interface {
	// begin puts the fault in place on the nodes, and end takes it off some of them.
	begin(nodes []int) error
	end(nodes []int) error
	// evidence says, once the fault has ended, whether it bit and what shows that.
	evidence() (bool, string)
}

// described is an effect that tells the checks of timing what it does. Any other is taken to hold anything up while it lasts.
type described interface{ describe() history.Effect }

// activeFault is a fault that is in place.
type activeFault struct {
	Fault
	player *player
	effect effect
	record int
	// struck are those of the nodes that the cluster has already done the reflex to.
	nodes, struck []int
	turn          turn
	// remaining are the nodes that it has not released. Off is a flapping fault between two flaps.
	remaining []int
	off       bool
	// healed is raised when none remain.
	healed sched.Signal
}

// inject returns once the fault is in place; it then ends by itself. The cluster
// has already done the fault's reflex, if it has one, to the nodes that fired its trigger.
func (p *player) inject(fault Fault, nodes, fired []int) {
	f := &activeFault{Fault: fault, player: p, nodes: nodes, remaining: nodes, turn: newTurn(p.sched), healed: p.sched.NewSignal()}
	if fault.reflex() != "" {
		f.struck = slices.Clone(fired)
	}
	kind := fault.Kind.info()
	var detail string
	f.effect, detail = kind.apply(f)
	if len(fired) > 0 {
		moment := "on"
		if !fault.After.IsZero() {
			moment = fault.After.String() + " after"
		}
		detail = join(detail, fmt.Sprintf("%s %s at %s", moment, fault.When, nodeList(fired)))
	}
	var does history.Effect
	if d, ok := f.effect.(described); ok {
		does = d.describe()
	}
	f.record = p.recorder.FaultStarted(history.Fault{
		Kind: string(f.Kind), Nodes: slices.Sorted(slices.Values(nodes)), Detail: detail, OutsideModel: kind.OutsideModel, Effect: &does,
	})
	giveBack := f.turn.take()
	p.locked(func() { p.active = append(p.active, f) })
	f.check(f.effect.begin(nodes))
	giveBack()
	if kind.brief != nil && kind.brief(fault) {
		f.releaseInTurn()
		return
	}
	p.tasks.Go(func() {
		f.last()
		f.releaseInTurn()
	})
}

// recordMiss puts a fault that found nothing to hit on the record.
func (p *player) recordMiss(f Fault, why string) {
	detail := ""
	if !f.When.IsZero() {
		detail = "on " + f.When.String()
	}
	miss := history.Fault{Kind: string(f.Kind), Nodes: []int{}, Detail: detail, Effect: &history.Effect{Stops: true}}
	p.recorder.FaultEnded(p.recorder.FaultStarted(miss), false, why)
}

func (f *activeFault) check(err error) {
	if err != nil {
		f.player.fail(fmt.Errorf("%s: %w", f.Kind, err))
	}
}

// last waits until the fault's time is up, it is healed or the script ends, and flaps it meanwhile.
func (f *activeFault) last() {
	s, ctx := f.player.sched, f.player.playing
	if !f.For.IsZero() {
		timed, cancel := s.WithTimeout(ctx, f.For.Min)
		defer cancel()
		ctx = timed
	}
	if f.Flap.IsZero() {
		_ = f.healed.Wait(ctx)
		return
	}
	for s.Sleep(ctx, f.Flap.Min) == nil {
		if !f.flap() {
			return
		}
	}
}

// flap switches the fault off or on, and reports whether it still has nodes.
func (f *activeFault) flap() bool {
	defer f.turn.take()()
	if len(f.remaining) == 0 {
		return false
	}
	if f.off = !f.off; f.off {
		f.check(f.effect.end(f.remaining))
	} else {
		f.check(f.effect.begin(f.remaining))
	}
	return true
}

func (f *activeFault) releaseInTurn() {
	if !f.Stagger.IsZero() && f.Shape != Rolling && !f.Kind.info().indivisible {
		for i := range len(f.nodes) - 1 {
			if f.release(f.nodes[i : i+1]) {
				f.player.sleep(f.Stagger.Min)
			}
		}
	}
	f.release(f.nodes)
}

// release takes the fault off those of the nodes that have it, and reports whether there were any.
func (f *activeFault) release(nodes []int) bool {
	defer f.turn.take()()
	staying := without(f.remaining, nodes)
	if len(staying) == len(f.remaining) {
		return false
	}
	if f.Kind.info().indivisible {
		staying = nil
	}
	if !f.off {
		f.check(f.effect.end(without(f.remaining, staying)))
	}
	if f.remaining = staying; len(staying) == 0 {
		p := f.player
		p.locked(func() { p.active = slices.DeleteFunc(p.active, func(other *activeFault) bool { return other == f }) })
		bit, evidence := f.effect.evidence()
		p.recorder.FaultEnded(f.record, bit, evidence)
		f.healed.Raise()
	}
	return true
}

func count[N int | int64](n N, noun string) string { return english.Plural(int(n), noun, "") }

func nodeList(nodes []int) string {
	if len(nodes) == 1 {
		return fmt.Sprint("node ", nodes[0])
	}
	return "nodes " + string(Nodes(slices.Sorted(slices.Values(nodes))...))
}

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func signed(d time.Duration) string {
	if d = d.Round(time.Millisecond); d > 0 {
		return "+" + d.String()
	}
	return d.String()
}
