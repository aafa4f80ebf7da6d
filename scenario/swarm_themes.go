package scenario

import (
	"slices"
	"strconv"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/nemesis"
)

// A theme lines faults up in a way that independent ones seldom would, again and again through a run.

// shiftQuorums lets one bare quorum after another run the ensemble, while the
// other voters are away. Two such quorums may share a single node, so whatever
// that node forgets or gets wrong, the ensemble does too.
func (d *swarm) shiftQuorums() {
	absences := oneOf(d,
		[]nemesis.Kind{nemesis.Crash},
		[]nemesis.Kind{nemesis.PowerLoss},
		[]nemesis.Kind{nemesis.Partition},
		[]nemesis.Kind{nemesis.Crash, nemesis.PowerLoss, nemesis.Partition, nemesis.Pause},
	)
	interrupt, interruptions, blackouts := d.interruptions(), oneOf(d, 0, 30, 60, 90), oneOf(d, 0, 20, 60)
	var away []int
	for at := swarmCalm; at < d.Duration; {
		term := d.millis(120, 900)
		away = d.minorityOtherThan(away)
		d.add(at, d.absence(oneOf(d, absences...), nemesis.Nodes(away...), term))
		ending, chance := oneOf(d, nemesis.Crash, nemesis.PowerLoss), blackouts
		if d.percent(interruptions) {
			interruption := interrupt(term)
			d.add(at, interruption)
			// A slow disk does its harm when the power goes before it has caught up.
			if interruption.Kind == nemesis.DiskSlow {
				ending, chance = nemesis.PowerLoss, 80
			}
		}
		if at += term; at < d.Duration && d.percent(chance) {
			d.add(at, d.absence(ending, nemesis.All, d.millis(2, 20)))
		}
		// A gap with everyone present lets the returning nodes catch up; an overlap leaves no quorum.
		at += oneOf(d, 0, 0, d.millis(2, 200), -d.millis(2, 100))
	}
}

func (d *swarm) minorityOtherThan(last []int) []int {
	for {
		nodes := d.shuffledNodes(d.voters())[:(d.voters()-1)/2]
		if slices.Sort(nodes); !slices.Equal(nodes, last) {
			return nodes
		}
	}
}

func (d *swarm) absence(kind nemesis.Kind, target nemesis.Target, length time.Duration) nemesis.Fault {
	return nemesis.Fault{Kind: kind, Target: target, For: nemesis.Exactly(length), Reject: kind == nemesis.Partition && d.percent(60)}
}

// interruptions draws faults that hit a node at some step of joining a leader, or just
// after. Most runs keep to one or two, as some harm needs the same step upset twice running.
func (d *swarm) interruptions() func(term time.Duration) nemesis.Fault {
	repertoire := make([]nemesis.Fault, oneOf(d, 1, 2, 2, 12))
	for i := range repertoire {
		repertoire[i] = d.interruption()
	}
	return func(term time.Duration) nemesis.Fault {
		f := oneOf(d, repertoire...)
		f.Within = nemesis.Exactly(term)
		if f.Kind != nemesis.Cut {
			f.For = nemesis.Exactly(oneOf(d, term, term, d.millis(5, 100)))
		}
		if f.Kind == nemesis.DiskSlow {
			f.Delay = nemesis.Exactly(term)
		}
		return f
	}
}

func (d *swarm) interruption() nemesis.Fault {
	f := nemesis.Fault{Target: nemesis.All, When: d.trigger(), Kind: oneOf(d,
		nemesis.Crash, nemesis.PowerLoss, nemesis.PowerLoss, nemesis.Partition, nemesis.Cut, nemesis.DiskSlow, nemesis.DiskError)}
	if d.percent(60) {
		f.When = nemesis.Trigger{Event: oneOf(d, cluster.CatchUpStarted, cluster.CatchUpStarted, cluster.EpochStored, cluster.Serving)}
	}
	if f.Kind == nemesis.Crash || f.Kind == nemesis.PowerLoss {
		f.Also = oneOf(d, "", nemesis.All)
	}
	return f
}

// relayLaggards has a minority fall behind, and start to catch up in a new epoch that another minority misses. That
// is cut short, and the two are then left to elect a leader: whatever the laggards claim, they must not win.
func (d *swarm) relayLaggards() {
	const joining = 2 * swarmTick
	size := (d.voters() - 1) / 2
	d.Sim.ReflexSteps = min(d.Sim.ReflexSteps, oneOf(d, 0, 0, 2, 5))
	for at := swarmCalm; at+4*joining < d.Duration; {
		nodes := d.shuffledNodes(d.voters())
		laggards, absentees, tutors := nemesis.Nodes(nodes[:size]...), nemesis.Nodes(nodes[size:2*size]...), nemesis.Nodes(nodes[2*size:][:1]...)
		// After a short lag the others have the last writes, and no record yet that those were committed.
		lag, stop := oneOf(d, d.millis(5, 40), d.millis(5, 40), d.millis(5, 40), d.millis(100, 400)), oneOf(d, nemesis.Crash, nemesis.Crash, nemesis.PowerLoss)
		d.add(at, d.absence(stop, laggards, lag))
		at += lag
		d.add(at-time.Millisecond, d.absence(stop, nemesis.All, d.millis(2, 20)))
		d.add(at, d.absence(stop, absentees, joining))
		interruption := d.absence(stop, laggards, joining)
		interruption.When = oneOf(d, d.trigger(), nemesis.Trigger{Event: cluster.EpochStored}, nemesis.Trigger{Event: cluster.EpochStored})
		interruption.Also, interruption.Within = tutors, nemesis.Exactly(joining)
		d.add(at, interruption)
		d.add(at+joining, d.absence(stop, tutors, 2*joining))
		at += 3*joining + d.millis(150, 400)
	}
}

// strainHinges hands the ensemble from one bare quorum to another, which share a single node. That hinge
// has just fallen behind or come back, and then loses power, so that all rests on what it had really stored.
func (d *swarm) strainHinges() {
	const returning = 2 * swarmTick
	size, strain := (d.voters()-1)/2, d.rng.IntN(3)
	d.Sim.ReflexSteps = min(d.Sim.ReflexSteps, oneOf(d, 0, 0, 2, 5))
	for at := swarmCalm; at+3*returning < d.Duration; at += d.millis(100, 300) {
		nodes := d.shuffledNodes(d.voters())
		outgoing, incoming, hinge := nemesis.Nodes(nodes[:size]...), nemesis.Nodes(nodes[size:2*size]...), nemesis.Nodes(nodes[2*size])
		lag, term := d.millis(20, 100), d.millis(100, 250)
		aimed := func(kind nemesis.Kind, event cluster.Event, within, length time.Duration) nemesis.Fault {
			f := d.absence(kind, hinge, length)
			f.When.Event, f.Within = event, nemesis.Exactly(within)
			return f
		}
		d.add(at, d.absence(oneOf(d, nemesis.Crash, nemesis.PowerLoss), incoming, lag+term))
		switch strain {
		case 0: // It catches up on a slow disk.
			slow := aimed(nemesis.DiskSlow, cluster.CatchUpStarted, term, term)
			slow.Delay = nemesis.Exactly(2 * term)
			d.add(at, d.absence(nemesis.PowerLoss, hinge, lag))
			d.add(at+lag, slow)
		case 1: // It starts again on writes that only the cache holds.
			d.add(at, aimed(nemesis.Crash, cluster.LogWritten, lag, d.millis(2, 20)))
			d.add(at+time.Millisecond, aimed(nemesis.PowerLoss, oneOf(d, cluster.EpochStored, cluster.Serving), lag+term, lag+term))
		default: // It is still counted on, and hears nothing.
			d.add(at+term, d.absence(nemesis.Pause, hinge, lag+time.Millisecond))
		}
		at += lag + term
		d.add(at-time.Millisecond, d.absence(nemesis.Crash, outgoing, returning))
		d.add(at, d.absence(nemesis.PowerLoss, hinge, d.millis(2, 20)))
		at += returning
	}
}

// troubleReturns lets one node at a time fall behind a leader that goes on, and upsets its catching up.
func (d *swarm) troubleReturns() {
	const returning = 3 * swarmTick
	interrupt := d.interruptions()
	if d.percent(50) {
		// Every return then takes a snapshot of many chunks, and the link may go in the middle of it.
		d.Config["commitLogCount"], d.Config["zabd.chunkBytes"] = strconv.Itoa(d.scaled(1, 20)), strconv.Itoa(d.scaled(128, 512))
		other := interrupt
		interrupt = func(term time.Duration) nemesis.Fault {
			cut := nemesis.Fault{Kind: nemesis.Cut, When: nemesis.Trigger{Event: cluster.CatchUpStarted}, Within: nemesis.Exactly(term)}
			return oneOf(d, cut, other(term))
		}
	}
	for at := swarmCalm; ; at += d.millis(200, 800) {
		node, length := nemesis.Nodes(d.between(1, d.Nodes)), d.millis(50, 800)
		if at+length >= d.Duration {
			return
		}
		d.add(at, d.absence(oneOf(d, nemesis.Crash, nemesis.PowerLoss, nemesis.Partition), node, length))
		at += length
		trouble := interrupt(returning)
		trouble.Target = node
		d.add(at, trouble)
	}
}

// deposeLeaders has the followers give a leader up while it still believes in
// itself, and its clients still reach it.
func (d *swarm) deposeLeaders() {
	for at := swarmCalm; at < d.Duration; at += d.millis(100, 600) {
		length := nemesis.Exactly(d.millis(300, 1000))
		f := nemesis.Fault{Kind: nemesis.Partition, Target: nemesis.Leader, For: length, Within: nemesis.Exactly(swarmTick)}
		switch d.rng.IntN(4) {
		case 0:
			f.Kind = nemesis.Pause
		case 1: // Its timeouts come late.
			d.add(at, nemesis.Fault{Kind: nemesis.Clock, Target: f.Target, For: length, Within: f.Within, Percent: -d.between(30, 90)})
		default: // The followers get resets, and the leader silence.
			f.Shape, f.Reject = nemesis.OneWay, true
		}
		d.add(at, f)
		at += length.Min
	}
}

// shortenReigns takes several leaders in a row away as they come to power, so that each
// leaves a history of its own behind, and later elections must choose among those.
func (d *swarm) shortenReigns() {
	// The others need this long to give a silent leader up.
	reign := d.Ensemble().SyncLimit
	kinds := oneOf(d,
		[]nemesis.Kind{nemesis.Partition},
		[]nemesis.Kind{nemesis.Partition, nemesis.Crash, nemesis.PowerLoss, nemesis.Pause},
	)
	for at := swarmCalm; at < d.Duration; at += reign + d.millis(200, 800) {
		for i := range d.between(3, 5) {
			f := nemesis.Fault{Kind: oneOf(d, kinds...), Target: nemesis.Leader, Within: nemesis.Exactly(reign)}
			f.For = nemesis.Exactly(reign * time.Duration(d.between(110, 200)) / 100)
			if i > 0 {
				f.Target, f.When.Event = nemesis.All, oneOf(d, cluster.Serving, cluster.Serving, cluster.Serving, cluster.EpochStored)
				f.After = d.lateness(70)
			}
			if at < d.Duration {
				d.add(at, f)
			}
			// Each later one is armed for as long as a reign, around the time when the next should begin.
			if at += reign; i == 0 {
				at -= reign / 2
			}
		}
	}
}
