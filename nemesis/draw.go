package nemesis

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zabotage/zabotage/cluster"
)

// Plan is the faults of a scenario, before they are drawn.
type Plan struct {
	Faults   []Recurring
	Script   []Step
	Duration time.Duration
	// Respite is how often new faults are held back until every node serves and
	// the clients have done some work, so that a slow ensemble is not kept down for good.
	Respite Range
}

// respiteOperations is enough work for the servers' logs to have moved on.
const respiteOperations = 50

// MaxSteps bounds a script, drawn faults included.
const MaxSteps = 100_000

// Draw returns the plan as one script that leaves nothing to chance: ordered
// steps first, then the timed ones by time. Drawing such a script changes nothing.
func Draw(plan Plan, e Ensemble, seed uint64) []Step {
	var script []Step
	d := newDrawer(e, seed, 0)
	for _, step := range plan.Script {
		script = append(script, d.step(step))
	}
	for i, fault := range plan.Faults {
		// A stream for each line, so that editing one leaves the others' draws alone.
		script = append(script, newDrawer(e, seed, uint64(i)+1).recur(fault, plan.Duration)...)
	}
	if !plan.Respite.IsZero() {
		for at := d.between(plan.Respite); at < plan.Duration; at += d.between(plan.Respite) {
			script = append(script, Step{At: at, Until: UntilServing}, Step{At: at, Until: UntilOperations, Count: respiteOperations})
		}
	}
	slices.SortStableFunc(script, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	return script
}

// mostSteps is the longest script that the plan can give.
func (p Plan) mostSteps(e Ensemble) int64 {
	steps := int64(len(p.Script))
	if p.Respite.Min > 0 {
		steps += 2 * int64(p.Duration/p.Respite.Min)
	}
	for _, fault := range p.Faults {
		steps += int64(p.Duration/max(fault.period(e).Min, time.Millisecond)) + 1
	}
	return steps
}

func (r Recurring) period(e Ensemble) Range {
	return cmp.Or(r.Every, Range{4 * e.SyncLimit, 10 * e.SyncLimit})
}

// drawer uses integers only, since floats differ between processors.
type drawer struct {
	Ensemble
	rng *rand.Rand
}

func newDrawer(e Ensemble, seed, stream uint64) drawer {
	const golden = 0x9e3779b97f4a7c15 // spreads neighbouring seeds apart
	return drawer{e, rand.New(rand.NewPCG(seed*golden, (stream+1)*golden))}
}

func (d drawer) recur(r Recurring, duration time.Duration) []Step {
	every := r.period(d.Ensemble)
	if r.Kind == LoseReply {
		r.For = cmp.Or(r.For, Exactly(every.Max)) // it must be waiting whenever the write comes
	} else if r.Kind.info().brief == nil {
		r.For = cmp.Or(r.For, Range{d.SyncLimit, 4 * d.SyncLimit})
	}
	if !r.When.IsZero() {
		r.Within = cmp.Or(r.Within, Exactly(every.Max))
	}
	var steps []Step
	// The first comes early by up to half, so that lines with the same period do not march in step.
	at := d.between(Range{every.Min / 2, every.Max})
	if at >= duration {
		at = d.between(Range{duration / 4, duration / 2}) // a fault that was asked for comes at least once
	}
	for at = max(at, time.Millisecond); at < duration; at += max(d.between(every), time.Millisecond) {
		steps = append(steps, Step{At: at, Fault: d.fault(r.Fault)})
	}
	return steps
}

func (d drawer) step(s Step) Step {
	s.Wait = d.settle(s.Wait)
	switch {
	case s.Kind != "":
		s.Fault = d.fault(s.Fault)
	case s.Name != "":
		s.Fault = d.aim(s.Fault)
	default:
		s.Within = d.settle(s.Within)
	}
	return s
}

func (d drawer) fault(f Fault) Fault {
	if f.onReplica() {
		return d.replicaFault(f)
	}
	kind := f.Kind.info()
	if len(kind.Shapes) > 0 && (f.Shape == "" || f.Shape == AnyShape) {
		f.Shape = d.shape(kind, f)
	}
	if kind.draw != nil {
		f = kind.draw(d, f)
	}
	if f.When.Event == AnyEvent {
		f.When.Event = pick(d, recoveryEvents)
	}
	for _, r := range []*Range{&f.For, &f.Flap, &f.Delay, &f.Jitter, &f.Offset, &f.Stagger, &f.Within, &f.After} {
		*r = d.settle(*r)
	}
	return d.aim(f)
}

// recoveryEvents are the steps of an election and a catch-up that every rejoining server takes.
var recoveryEvents = []cluster.Event{
	cluster.BecameLeader, cluster.BecameFollower, cluster.EpochAccepted, cluster.CatchUpStarted, cluster.EpochStored, cluster.Serving,
}

func (d drawer) shape(k kind, f Fault) Shape {
	shapes := k.Shapes
	if k.shapes != nil {
		if narrowed := k.shapes(d.Ensemble, f); narrowed != nil {
			shapes = narrowed
		}
	}
	if len(shapes) == 1 {
		return shapes[0]
	}
	return pick(d, shapes)
}

// aim turns the targets that do not depend on the run into node numbers, and
// draws an order of preference for the choices that do.
func (d drawer) aim(f Fault) Fault {
	f.Target = cmp.Or(f.Target, Any)
	choices := []Target{Any, Minority, Majority, Follower, Observer}
	hasChoice := func(t Target) bool {
		return slices.ContainsFunc(t.Parts(), func(part Target) bool { return slices.Contains(choices, part) })
	}
	arranged := f.Shape.arranged()
	// A trigger watches every candidate, so there the target leaves no choice.
	aimed := f.When.IsZero() && hasChoice(f.Target)
	staggered := (!f.Stagger.IsZero() || f.Shape == Rolling) && (f.Target.isRole() || !f.When.IsZero())
	if len(f.Order) > 0 || !aimed && !arranged && !staggered && !hasChoice(f.Also) {
		return f
	}
	order := d.rng.Perm(d.Nodes)
	for i := range order {
		order[i]++
	}
	fixed := f.Target == Any || f.Target == Minority || f.Target == Majority
	if fixed && aimed && f.Kind != "" {
		f.Target = Nodes(chooser{Ensemble: d.Ensemble, order: order}.choose(f.Target)...)
		if !arranged {
			return f
		}
	}
	f.Order = order
	return f
}

// between draws from the range, in whole milliseconds if it is wide enough for that.
func (d drawer) between(r Range) time.Duration {
	if r.Max <= r.Min {
		return r.Min
	}
	unit := time.Millisecond
	if r.Max-r.Min < 4*unit {
		unit = time.Microsecond
	}
	return r.Min + unit*time.Duration(d.rng.Int64N(int64((r.Max-r.Min)/unit)+1))
}

// settle never turns a range that was set into zero, which would mean that it was not.
func (d drawer) settle(r Range) Range {
	if r.Min == r.Max {
		return r
	}
	return Exactly(cmp.Or(d.between(r), min(time.Millisecond, r.Max-r.Min)))
}

func pick[T any](d drawer, from []T) T { return from[d.rng.IntN(len(from))] }
