package scenario

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/nemesis"
)

// shiftMembers hands the ensemble from one set of voters to another, and upsets each handover as it
// is proposed or just after. A split between the old voters and the new would let both go on, if anything could.
func (d *swarm) shiftMembers() {
	spares := min(oneOf(d, 0, 1, 2, 3), 7-d.Nodes)
	d.Nodes, d.Observers = d.Nodes+spares, d.Observers+spares
	upsets, rivals := oneOf(d, 30, 70, 100), oneOf(d, 0, 30, 80)
	for at := swarmCalm; at < d.Duration; {
		term, voters := d.millis(400, 1600), d.someNodes()
		if d.percent(upsets) {
			d.upsetHandover(at, voters, term)
		}
		change := nemesis.Fault{Kind: nemesis.Reconfig, Shape: nemesis.Replace, Target: nemesis.Nodes(voters...), For: nemesis.Exactly(term)}
		if d.percent(25) {
			change.Shape, change.Target = oneOf(d, nemesis.Remove, nemesis.Demote), nemesis.Nodes(d.nodesOtherThan(voters)...)
		}
		if d.Observers > 0 && d.percent(15) {
			change.Shape, change.Target = nemesis.Promote, nemesis.Observer
		}
		d.add(at+time.Millisecond, change)
		// A second operator asks at about the same moment, for the same members or for others.
		if d.percent(rivals) {
			change.Shape, change.Target = nemesis.Replace, nemesis.Nodes(oneOf(d, voters, voters, d.someNodes())...)
			d.add(at+oneOf(d, time.Millisecond, time.Millisecond, d.millis(1, 30)), change)
		}
		at += term + oneOf(d, d.millis(50, 400), d.millis(50, 400), -term/2)
	}
}

// someNodes draws at least one node, and never all.
func (d *swarm) someNodes() []int {
	nodes := d.rng.Perm(d.Nodes)[:d.between(1, d.Nodes-1)]
	for i := range nodes {
		nodes[i]++
	}
	slices.Sort(nodes)
	return nodes
}

func (d *swarm) nodesOtherThan(nodes []int) (others []int) {
	for node := 1; node <= d.Nodes; node++ {
		if !slices.Contains(nodes, node) {
			others = append(others, node)
		}
	}
	return others
}

func (d *swarm) upsetHandover(at time.Duration, voters []int, term time.Duration) {
	side := oneOf(d, voters, d.nodesOtherThan(voters), d.someNodes())
	moment := nemesis.Trigger{Log: oneOf(d, "proposed a change of membership", "proposed a change of membership", "membership changed")}
	on := func(kind nemesis.Kind, also nemesis.Target, length time.Duration) nemesis.Fault {
		f := d.absence(kind, nemesis.All, length)
		f.When, f.Also, f.Within = moment, also, nemesis.Exactly(term)
		return f
	}
	split := on(nemesis.Partition, nemesis.Nodes(side...), term)
	split.Shape, split.After = nemesis.Isolate, d.lateness(20)
	stop := on(oneOf(d, nemesis.Crash, nemesis.PowerLoss), oneOf(d, "", nemesis.All, nemesis.Nodes(d.someNodes()...)), d.millis(5, 300))
	stop.After = d.lateness(70)
	switch d.rng.IntN(6) {
	case 0:
		d.add(at, stop)
	case 1:
		d.add(at, split)
		d.add(at, stop)
	case 2:
		// These miss the change, and learn of it by catching up.
		d.add(at, d.absence(oneOf(d, nemesis.Crash, nemesis.Partition), nemesis.Nodes(d.someNodes()[0]), term/2))
		d.add(at+term/2+d.millis(20, 200), d.absence(nemesis.Partition, nemesis.Nodes(side...), term/2))
	case 3:
		// The leader still takes these for up to date, and they never hear of the change.
		unheard := d.absence(nemesis.Partition, nemesis.Nodes(voters[:d.between(len(voters)/2+1, len(voters))]...), term)
		unheard.Shape, unheard.Reject = nemesis.Isolate, false
		d.add(at, unheard)
	default:
		d.add(at, split)
	}
}

// blunder has an operator start some servers on the wrong data. The run lasts longer by about as long as that takes.
func (d *swarm) blunder() {
	target := oneOf(d, nemesis.Majority, nemesis.Majority, nemesis.Any, nemesis.Nodes(d.someNodes()...))
	d.add(swarmCalm+d.millis(500, 3000), nemesis.Fault{Kind: nemesis.WrongData, Target: target, Shape: nemesis.AnyShape})
	d.Duration += 20 * swarmTick
}
