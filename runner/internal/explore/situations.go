package explore

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/nemesis"
)

// The three nodes of an episode. The subject is the one that is watched and struck, and its peer
// the one that it works with: its leader or, if it leads, a follower.
const (
	subject nemesis.Target = "subject"
	peer    nemesis.Target = "peer"
	third   nemesis.Target = "third"
)

func both(a, b nemesis.Target) nemesis.Target { return a + "," + b }

type script = []nemesis.Step

// situation is something that a server goes through.
type situation struct {
	name string
	// setup names the nodes and brings them to its brink, and release sets it going.
	setup, release script
	// far says that a node falls behind by more than a leader keeps at hand.
	far bool
	// bare says that the third node is down, so that the quorum needs the subject.
	bare bool
	// steady says that the subject serves throughout, and snapshots that it often takes one.
	steady, snapshots bool
	// blocking says that release returns only once the subject serves, so a fault on it must end by itself.
	blocking bool
}

// follows reports whether one run can have an episode of this situation after one of the first.
func (s *situation) follows(first *situation) bool {
	reconfigures := func(s *situation) bool { return slices.Contains(faultsIn(s.release), nemesis.Reconfig) }
	return !s.far && !s.blocking && !first.blocking && s.snapshots == first.snapshots && reconfigures(s) == reconfigures(first)
}

// How many operations make a node lag a little, and further than keptWrites. Not every operation is a write.
const (
	few        = 15
	many       = 700
	keptWrites = 500
)

// steps writes scripts whose waits scale with the ensemble's timeouts.
type steps struct{ nemesis.Ensemble }

func (steps) name(name, role nemesis.Target) nemesis.Step {
	return nemesis.Step{Name: string(name), Fault: nemesis.Fault{Target: role}}
}

// cast names the leader, and then the followers.
func (s steps) cast(leader nemesis.Target, followers ...nemesis.Target) script {
	named := script{s.name(leader, nemesis.Leader)}
	for _, follower := range followers {
		named = append(named, s.name(follower, nemesis.Follower))
	}
	return named
}

func (steps) hit(kind nemesis.Kind, target nemesis.Target) nemesis.Step {
	return nemesis.Step{Fault: nemesis.Fault{Kind: kind, Target: target}}
}

func (steps) heal(target nemesis.Target) nemesis.Step { return nemesis.Step{Heal: target} }

func (steps) until(condition nemesis.Condition, target nemesis.Target) nemesis.Step {
	return nemesis.Step{Until: condition, Fault: nemesis.Fault{Target: target}}
}

func (steps) work(operations int) nemesis.Step {
	return nemesis.Step{Until: nemesis.UntilOperations, Count: operations}
}

func (steps) wait(d time.Duration) nemesis.Step { return nemesis.Step{Wait: nemesis.Exactly(d)} }

// hoping makes a wait one that the script gives up, as a fault may have made it endless.
func (s steps) hoping(syncLimits time.Duration, wait nemesis.Step) nemesis.Step {
	wait.Optional, wait.Within = true, nemesis.Exactly(syncLimits*s.SyncLimit)
	return wait
}

// alone has the leader, as the subject, log writes that no other node gets. It still hears its followers' clients.
func (s steps) alone() script {
	unheard := s.hit(nemesis.Partition, subject)
	unheard.Shape = nemesis.OneWayOut
	return append(s.cast(subject, peer, third), unheard, s.wait(s.Tick), s.hit(nemesis.Crash, subject))
}

func (s steps) situations(upgrades bool) []situation {
	all := slices.Concat(s.joining(), s.leading(), s.serving(), s.reconfiguring())
	if upgrades {
		upgrade := script{s.hit(nemesis.Upgrade, subject)}
		all = append(all,
			situation{name: "a follower is upgraded", setup: s.cast(peer, subject, third), release: upgrade, blocking: true},
			situation{name: "the leader is upgraded", setup: s.cast(subject, peer, third), release: upgrade, blocking: true})
	}
	return all
}

// joining crosses the ways to catch up with what the others did meanwhile.
func (s steps) joining() (all []situation) {
	away := func(operations int) script {
		return append(s.cast(peer, subject, third), s.hit(nemesis.Crash, subject), s.work(operations))
	}
	succeeded := append(script{s.until(nemesis.UntilServing, both(peer, third)), s.work(few)}, s.cast(peer, third)...)
	ahead := slices.Concat(s.alone(), script{s.until(nemesis.UntilLeader, both(peer, third))}, succeeded)
	for _, lag := range []situation{{name: "DIFF", setup: away(few)}, {name: "SNAP", setup: away(many), far: true}, {name: "TRUNC", setup: ahead}} {
		add := func(company string, meanwhile script, returning nemesis.Target) {
			all = append(all, situation{
				name: "a follower joins by " + lag.name + ", " + company, far: lag.far, bare: returning != subject,
				setup: slices.Concat(lag.setup, meanwhile), release: script{s.heal(returning)},
			})
		}
		if lag.name == "TRUNC" { // which takes a change of leader
			add("an epoch missed", nil, subject)
		} else {
			add("in the same epoch", nil, subject)
			add("an epoch missed", append(script{s.hit(nemesis.Crash, peer), s.heal(peer), s.until(nemesis.UntilServing, peer)}, succeeded...), subject)
		}
		add("in a bare quorum", script{s.hit(nemesis.Crash, both(peer, third))}, both(subject, peer))
	}
	return all
}

// leading has the subject win an election, as it has the longest log.
func (s steps) leading() []situation {
	ahead := func(operations int) script {
		return append(s.cast(subject, peer, third), s.hit(nemesis.Crash, peer), s.work(operations), s.hit(nemesis.Crash, both(subject, third)))
	}
	release := script{s.heal(both(subject, peer))}
	return []situation{
		{name: "a new leader sends a DIFF", setup: ahead(few), release: release, bare: true},
		{name: "a new leader sends a SNAP", setup: ahead(many), release: release, bare: true, far: true},
		{name: "a new leader has writes that no other has", setup: append(s.alone(), s.hit(nemesis.Crash, both(peer, third))), release: release, bare: true},
	}
}

// serving keeps writing apart from snapshotting, since a snapshot covers up whatever a fault did to the log.
func (s steps) serving() (all []situation) {
	for _, role := range []situation{{name: "a follower", setup: s.cast(peer, subject, third)}, {name: "the leader", setup: s.cast(subject, peer, third)}} {
		for _, in := range []situation{{name: role.name + " writes"}, {name: role.name + " snapshots", snapshots: true}} {
			in.setup, in.steady = role.setup, true
			bare := in
			bare.name, bare.bare = in.name+", in a bare quorum", true
			bare.setup = append(slices.Clip(role.setup), s.hit(nemesis.Crash, third), s.work(few))
			all = append(all, in, bare)
		}
	}
	return all
}

func (s steps) reconfiguring() []situation {
	remove := func(target nemesis.Target) script {
		return script{{Fault: nemesis.Fault{Kind: nemesis.Reconfig, Shape: nemesis.Remove, Target: target, For: nemesis.Exactly(s.SyncLimit)}}}
	}
	return []situation{
		{name: "the leader is removed, and added again", setup: s.cast(subject, peer, third), release: remove(subject)},
		{name: "a follower's leader is removed, and added again", setup: s.cast(peer, subject, third), release: remove(peer)},
	}
}
