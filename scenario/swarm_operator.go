package scenario

import (
	"slices"
	"strconv"
	"time"

	"github.com/zabotage/zabotage/nemesis"
)

// shiftMembers hands the ensemble from one set of voters to another, and upsets each handover as it
// is proposed or just after. A split between the old voters and the new would let both go on, if anything could.
func (d *swarm) shiftMembers() {
	spares := min(oneOf(d, 0, 1, 1, 2, 2, 3), 7-d.Nodes)
	d.Nodes, d.Observers = d.Nodes+spares, d.Observers+spares
	upsets, rivals, absences := oneOf(d, 30, 70, 100), oneOf(d, 0, 30, 80), oneOf(d, 0, 20, 80)
	if absences > 0 && d.percent(50) {
		d.Config["commitLogCount"] = strconv.Itoa(d.between(1, 3)) // so that even a short absence ends in a snapshot
	}
	cleanBreaks := oneOf(d, 0, 80, 80)
	for at := swarmCalm; at < d.Duration; {
		term, voters := d.millis(400, 1600), d.someNodes()
		// Old and new voters that share no node can each go on without the other.
		if newcomers := slices.DeleteFunc(d.someNodes(), func(node int) bool { return node <= d.voters() }); len(newcomers) > 0 && d.percent(cleanBreaks) {
			voters = newcomers
		}
		rival := d.percent(rivals)
		switch {
		case rival && d.percent(50):
			d.add(at, d.splitOnProposal(voters, term))
		case d.percent(absences):
			d.missHandover(at, voters, term)
		case d.percent(upsets):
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
		if rival {
			change.Shape, change.Target = nemesis.Replace, nemesis.Nodes(oneOf(d, voters, voters, d.someNodes())...)
			d.add(at+oneOf(d, time.Millisecond, time.Millisecond, d.millis(1, 30)), change)
		}
		at += term + oneOf(d, d.millis(50, 400), d.millis(50, 400), -term/2)
	}
}

// someNodes draws at least one node, and never all.
func (d *swarm) someNodes() []int {
	nodes := d.shuffledNodes(d.Nodes)[:d.between(1, d.Nodes-1)]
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

// splitOnProposal leaves the leader with some nodes, as it proposes a change.
func (d *swarm) splitOnProposal(side []int, term time.Duration) nemesis.Fault {
	f := d.absence(nemesis.Partition, nemesis.All, term)
	f.When.Log, f.Also, f.Within, f.Shape = "proposed a change of membership", nemesis.Nodes(side...), nemesis.Exactly(term), nemesis.Isolate
	return f
}

// missHandover keeps one node away from a change, so that it learns of it by catching up. It is then left with those that no longer vote.
func (d *swarm) missHandover(at time.Duration, voters []int, term time.Duration) {
	others := d.nodesOtherThan(voters)
	absentee, away := oneOf(d, others...), d.millis(30, 200)
	absence := d.absence(oneOf(d, nemesis.Crash, nemesis.Crash, nemesis.Partition), nemesis.Nodes(absentee), away)
	split := d.absence(nemesis.Partition, nemesis.Nodes(others...), term/2)
	split.Shape, split.Reject = nemesis.Isolate, true
	d.add(at, absence)
	d.add(at+away+d.millis(60, 200), split)
}

func (d *swarm) upsetHandover(at time.Duration, voters []int, term time.Duration) {
	side := oneOf(d, voters, d.nodesOtherThan(voters), d.someNodes())
	moment := nemesis.Trigger{Log: oneOf(d, "proposed a change of membership", "proposed a change of membership", "membership changed")}
	split := d.splitOnProposal(side, term)
	split.When, split.After = moment, d.lateness(20)
	stop := d.absence(oneOf(d, nemesis.Crash, nemesis.PowerLoss), nemesis.All, d.millis(5, 300))
	stop.When, stop.Within, stop.After = moment, nemesis.Exactly(term), d.lateness(70)
	stop.Also = oneOf(d, "", nemesis.All, nemesis.Nodes(d.someNodes()...))
	switch d.rng.IntN(6) {
	case 5:
		// The old voters have logged the change, and start again without having heard that it is committed.
		split.When.Log, split.Also, split.After = "membership changed", nemesis.Nodes(voters...), nemesis.Range{}
		stop.When, stop.Also, stop.After, stop.For = split.When, nemesis.All, nemesis.Range{}, nemesis.Exactly(d.millis(5, 50))
		d.add(at, split)
		d.add(at, stop)
	case 0:
		d.add(at, stop)
	case 1:
		d.add(at, split)
		d.add(at, stop)
	case 2:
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
