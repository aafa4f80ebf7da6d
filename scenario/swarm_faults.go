package scenario

import (
	"cmp"
	"slices"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/nemesis"
)

// swarmCalm is how long the workloads have to themselves before the first fault, which
// gives the faults something to lose. swarmAftermath is the same after the last: enough for an
// election and for dead sessions to expire, so that the run has a verdict however hard the faults hit.
const swarmCalm, swarmAftermath = 10 * swarmTick, 15 * swarmTick

// drawFaults writes the script. Every step has its own time, so any can be shrunk away.
func (d *swarm) drawFaults() {
	d.Duration = time.Duration(d.between(45, 75)) * swarmTick
	streams, leastGap := d.between(2, 5), 400
	switch roll := d.rng.IntN(100); {
	case d.Nodes > 1 && d.percent(18):
		d.shiftMembers()
		streams, leastGap = oneOf(d, 0, 0, 1, 2), 800
	case d.voters() > 2 && d.voters()%2 == 1 && roll < 10:
		d.relayLaggards()
		streams = 0
	case d.voters() > 2 && d.voters()%2 == 1 && (roll < 22 || d.voters() > 3 && roll < 40):
		d.strainHinges()
		streams = 0
	case d.voters() > 2 && roll < 50:
		d.shiftQuorums()
		streams, leastGap = oneOf(d, 0, 0, 1, 2), 800
	case d.voters() > 2 && roll < 62:
		d.deposeLeaders()
		streams, leastGap = d.between(0, 2), 800
	case d.Nodes > 2 && roll < 74:
		d.troubleReturns()
		streams, leastGap = d.between(0, 2), 800
	case d.voters() > 2 && roll < 84:
		d.shortenReigns()
		streams, leastGap = d.between(0, 1), 800
	}
	for range streams {
		d.repeat(d.drawHabit(), d.scaled(leastGap, 2400))
	}
	// Triggers may never fire and disks may be idle, so one fault is sure to bite.
	d.add(swarmCalm+d.millis(100, 3000), nemesis.Fault{Kind: nemesis.Crash, For: nemesis.Exactly(d.millis(5, 500))})
	if d.Nodes > 1 && d.percent(6) {
		d.blunder()
	}
	if d.voters() > 2 && d.percent(10) {
		d.keepMinorityAway()
	} else if d.percent(4) {
		d.keepClientsAway()
	}
	d.leaveAftermath()
	slices.SortStableFunc(d.Script, func(a, b nemesis.Step) int { return cmp.Compare(a.At, b.At) })
}

// leaveAftermath ends every fault, and every wait for one, with the duration that was drawn, and then extends that.
func (d *swarm) leaveAftermath() {
	for i := range d.Script {
		step := &d.Script[i]
		left := max(d.Duration-step.At, time.Millisecond)
		for _, length := range []*nemesis.Range{&step.For, &step.Within} {
			if length.Max > left {
				*length = nemesis.Exactly(left)
			}
		}
	}
	d.Duration += swarmAftermath
}

func (d *swarm) add(at time.Duration, fault nemesis.Fault) {
	d.Script = append(d.Script, nemesis.Step{At: at, Fault: fault})
}

// A habit draws one kind of fault again and again.
type habit func() nemesis.Fault

// repeat adds a habit's faults at uneven times, about gap milliseconds apart. They
// last under half of that on average, so that work gets done between them.
func (d *swarm) repeat(next habit, gap int) {
	for at := swarmCalm + d.millis(10, gap); at < d.Duration; at += time.Duration(d.between(gap/8, 2*gap)) * time.Millisecond {
		fault := next()
		if fault.Kind != nemesis.Cut {
			fault.For = nemesis.Exactly(d.millis(gap/20, gap))
		}
		if !fault.When.IsZero() {
			fault.Within = nemesis.Exactly(2 * time.Duration(gap) * time.Millisecond)
		}
		d.add(at, fault)
	}
}

// drawHabit picks among all the kinds of fault inside ZAB's model, and more often those that end a leadership.
func (d *swarm) drawHabit() habit {
	kinds := []nemesis.Kind{
		nemesis.Crash, nemesis.Crash, nemesis.PowerLoss, nemesis.PowerLoss, nemesis.PowerLoss,
		nemesis.Partition, nemesis.Partition, nemesis.Partition, nemesis.Cut, nemesis.Pause,
	}
	for _, info := range nemesis.Kinds() {
		// Wrong data keeps clients away too long to repeat, and there is nothing to upgrade to or to run.
		if !info.OutsideModel && !slices.Contains([]nemesis.Kind{nemesis.WrongData, nemesis.Upgrade, nemesis.Command}, info.Kind) {
			kinds = append(kinds, info.Kind)
		}
	}
	kind, favourite, between := oneOf(d, kinds...), d.target(), d.traffic()
	aimed := d.percent(30)
	return func() nemesis.Fault {
		fault := nemesis.Fault{Kind: kind, Target: favourite}
		if d.percent(40) {
			fault.Target = d.target()
		}
		d.size(&fault, between)
		if aimed && d.percent(70) && kind != nemesis.Clock && fault.Shape != nemesis.Rolling {
			fault.Target, fault.When = nemesis.All, d.trigger()
			fault.Also = oneOf(d, "", "", nemesis.Leader, nemesis.Majority, nemesis.All)
			fault.After = d.lateness(25)
		}
		return fault
	}
}

func (d *swarm) target() nemesis.Target {
	target := oneOf(d, nemesis.Leader, nemesis.Leader, nemesis.Leader, nemesis.Follower, nemesis.Any, nemesis.Any,
		nemesis.Minority, nemesis.Majority, nemesis.All)
	if target == nemesis.Follower && d.voters() == 1 {
		return nemesis.Any
	}
	return target
}

func (d *swarm) traffic() nemesis.Traffic {
	if d.Nodes == 1 {
		return nemesis.Clients
	}
	return oneOf(d, "", "", "", "", nemesis.Clients, nemesis.AllTraffic)
}

// size sets what the fault's kind takes. What it leaves out, the nemesis draws.
func (d *swarm) size(f *nemesis.Fault, between nemesis.Traffic) {
	if f.Target == nemesis.Leader {
		f.Within = nemesis.Exactly(10 * swarmTick)
	}
	switch f.Kind {
	case nemesis.Partition:
		f.Between, f.Shape, f.Reject = between, oneOf(d, nemesis.Isolate, nemesis.AnyShape), d.percent(30)
		if d.percent(15) {
			f.Flap = nemesis.Exactly(d.millis(20, 300))
		}
	case nemesis.Delay:
		f.Between, f.Delay = between, nemesis.Exactly(d.millis(5, 200))
		f.Jitter = nemesis.Range{Max: f.Delay.Min}
	case nemesis.Loss:
		f.Between, f.Percent = between, d.scaled(5, 70)
	case nemesis.Cut:
		f.Between = between
	case nemesis.DiskSlow:
		f.Delay = nemesis.Exactly(d.millis(20, 1000))
	case nemesis.Clock, nemesis.PowerLoss, nemesis.Restart, nemesis.Reconfig:
		f.Shape = nemesis.AnyShape
	}
	stops := f.Kind == nemesis.Crash || f.Kind == nemesis.PowerLoss || f.Kind == nemesis.Pause
	if stops && (f.Target == nemesis.All || f.Target == nemesis.Majority) && d.percent(60) {
		f.Stagger = nemesis.Exactly(d.millis(10, 300))
	}
}

// trigger draws a step of an election, a catch-up or the storage under them.
func (d *swarm) trigger() nemesis.Trigger {
	if d.percent(15) {
		return oneOf(d,
			nemesis.Trigger{File: "snapshot.*", Action: cluster.FileWritten},
			nemesis.Trigger{File: "snapshot.*", Action: cluster.FileRenamed},
			nemesis.Trigger{File: "*Epoch*", Action: cluster.FileWritten},
			nemesis.Trigger{Log: "NEWLEADER"},
		)
	}
	return nemesis.Trigger{Event: oneOf(d,
		cluster.ElectionStarted, cluster.BecameLeader, cluster.BecameFollower, cluster.EpochAccepted,
		cluster.CatchUpStarted, cluster.CatchUpStarted, cluster.LogTruncated, cluster.EpochStored, cluster.EpochStored,
		cluster.EpochStored, cluster.Serving, cluster.Serving, cluster.LogWritten, cluster.LogWritten, cluster.LogSynced,
		cluster.SnapshotStarted, cluster.SnapshotStored,
	)}
}

// lateness sometimes lets clients meet a node between its step and the fault that follows.
func (d *swarm) lateness(chance int) nemesis.Range {
	if !d.percent(chance) {
		return nemesis.Range{}
	}
	return nemesis.Exactly(d.millis(2, 60))
}

// keepMinorityAway ends the run with only a quorum healed, for long enough that the simulator demands its progress.
func (d *swarm) keepMinorityAway() {
	const length = 70 * swarmTick
	kind := oneOf(d, nemesis.Crash, nemesis.PowerLoss, nemesis.Partition, nemesis.Pause)
	d.add(d.Duration, nemesis.Fault{Kind: kind, Target: nemesis.Minority, For: nemesis.Exactly(length)})
	d.Duration += length
}

// keepClientsAway ends the run with an ensemble that has nothing to do, for longer than any of its timeouts.
func (d *swarm) keepClientsAway() {
	length := d.InitLimit() + 2*d.Ensemble().SyncLimit + 10*swarmTick
	d.add(d.Duration, nemesis.Fault{Kind: nemesis.Partition, Target: nemesis.All, Between: nemesis.Clients, Shape: nemesis.Isolate, For: nemesis.Exactly(length)})
	d.Duration += length
}
