package explore

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/scenario"
)

// family is the faults that do harm in one way.
type family string

const (
	crashes  family = "a crash"
	badDisks family = "a bad disk"
	silences family = "a silence"
)

// blow is what is done to the subject at a step.
type blow struct {
	name   string
	family family
	kinds  []nemesis.Kind
	// mildness puts off a blow that is only a part of another.
	mildness float64
	// rejects has a partition reset connections, so that even a short one breaks off what they carry.
	rejects bool
}

var blows = []blow{
	{name: "kill", family: crashes, kinds: []nemesis.Kind{nemesis.Crash}},
	{name: "power loss", family: crashes, kinds: []nemesis.Kind{nemesis.PowerLoss}},
	{name: "disk stalls, then fails", family: badDisks, kinds: []nemesis.Kind{nemesis.DiskSlow, nemesis.DiskError}},
	{name: "disk fails", family: badDisks, kinds: []nemesis.Kind{nemesis.DiskError}, mildness: 1},
	{name: "disk stalls", family: badDisks, kinds: []nemesis.Kind{nemesis.DiskSlow}, mildness: 1},
	{name: "links reset", family: silences, kinds: []nemesis.Kind{nemesis.Partition}, rejects: true},
	{name: "pause", family: silences, kinds: []nemesis.Kind{nemesis.Pause}},
	{name: "partition", family: silences, kinds: []nemesis.Kind{nemesis.Partition}},
}

// aftermath is who falls with the subject, and which two nodes return first.
type aftermath struct{ fallen, first nemesis.Target }

var (
	// blackout leaves the most to the subject's disk: all fall, and it returns without its peer.
	blackout = aftermath{both(peer, third), both(subject, third)}
	// leftBehind leaves the most to the subject's memory: the others go on without it.
	leftBehind = aftermath{"", both(peer, third)}
	// survivor leaves the most to that memory in a bare quorum: the subject outlives its peer, and meets the third.
	survivor = aftermath{peer, both(subject, third)}

	aftermaths = []aftermath{
		blackout, {both(peer, third), both(subject, peer)}, {both(peer, third), both(peer, third)},
		survivor, {peer, both(peer, third)},
		leftBehind, {"", both(subject, peer)},
	}
)

// strike is one blow at one step of one situation.
type strike struct {
	situation *situation
	step      *step
	blow      *blow
}

// episode is a strike and all that follows it. It ends with a restart, so that the read-back shows what was only in memory.
type episode struct {
	strike
	aftermath
	restarted nemesis.Target
}

// opening returns a scenario that suits a situation, and whose script waits for the clients to get going.
func (g *guide) opening(in *situation) *scenario.Scenario {
	s := g.base.Clone()
	s.Config = map[string]string{"commitLogCount": strconv.Itoa(keptWrites)}
	maps.Copy(s.Config, g.base.Config)
	if in.snapshots {
		s.Config["snapCount"] = strconv.Itoa(4 * few)
	}
	if in.far {
		const clients = 2
		s.Workloads = append(s.Workloads, scenario.Workload{Kind: "set", Clients: clients, Rate: 200, Ops: many / clients})
	}
	s.Script = script{g.work(few)}
	return s
}

// marker does no harm. It is on the record to say which node is the subject, and when a situation began and ended.
const marker = nemesis.Pause

// between makes the ensemble whole for the next episode of a run.
func (g *guide) between() script {
	return script{g.heal(nemesis.All), g.until(nemesis.UntilServing, nemesis.All), g.work(few)}
}

// watching plays episodes in which nothing goes wrong, so that the subject's steps can be learnt.
func (g *guide) watching(situations []*situation) *scenario.Scenario {
	s := g.opening(situations[0])
	mark := g.hit(marker, subject)
	mark.For = nemesis.Exactly(g.Tick / 100)
	var stories []string
	for i, in := range situations {
		if i > 0 {
			s.Script = append(s.Script, g.between()...)
		}
		stories = append(stories, "Watches as "+in.name+".")
		s.Script = slices.Concat(s.Script, in.setup, script{mark}, in.release, script{g.until(nemesis.UntilServing, subject), g.work(5 * few), mark})
	}
	s.Description = strings.Join(stories, " ")
	return s
}

// striking plays episodes one after another. Where there are several, one whose step never comes does not end the rest.
func (g *guide) striking(episodes []episode) *scenario.Scenario {
	s := g.opening(episodes[0].situation)
	var stories []string
	for i, e := range episodes {
		if i > 0 {
			s.Script = append(s.Script, g.between()...)
		}
		trap, rest := g.deal(e.strike, e.fallen)
		stories = append(stories, fmt.Sprintf("As %s, at %q: %s.", e.situation.name, e.step.trigger, e.blow.name))
		s.Script = slices.Concat(s.Script, e.situation.setup, script{trap}, e.situation.release, script{{Until: nemesis.UntilFired, Optional: len(episodes) > 1}}, rest, script{
			g.heal(e.first), g.hoping(20, g.until(nemesis.UntilServing, e.first)), g.hoping(4, g.work(few)),
			g.heal(nemesis.All), g.hoping(20, g.until(nemesis.UntilServing, nemesis.All)), g.hoping(20, g.work(2*few)),
			g.hit(nemesis.Crash, e.restarted),
		})
	}
	s.Description = strings.Join(stories, " ")
	return s
}

// deal returns the step that waits for the strike's moment, and those that follow once it has come.
func (g *guide) deal(k strike, fallen nemesis.Target) (trap nemesis.Step, rest script) {
	trap = g.hit(k.blow.kinds[0], subject)
	trap.When, trap.Within, trap.Reject = k.step.trigger, nemesis.Exactly(15*g.SyncLimit), k.blow.rejects
	if k.situation.blocking {
		trap.For = nemesis.Exactly(g.SyncLimit)
	}
	if k.blow.family == crashes {
		trap.Also = fallen
		return trap, nil
	}
	if trap.Kind != nemesis.Pause && !k.situation.blocking {
		// Only a kill or a pause is done on the spot, so a brief pause holds the moment for any other fault.
		trap.Kind, trap.For, trap.Reject = nemesis.Pause, nemesis.Exactly(g.Tick/4), false
		rest = g.troubles(k.blow)
	}
	rest = append(rest, g.hoping(2, g.work(few)))
	if fallen != "" {
		rest = append(rest, g.hit(nemesis.Crash, fallen))
	}
	return trap, rest
}

// troubles begins each fault halfway through a stall, if one comes before it, so that it meets the call that is held.
func (g *guide) troubles(b *blow) (begun script) {
	for _, kind := range b.kinds {
		trouble := g.hit(kind, subject)
		if trouble.Reject = b.rejects; kind == nemesis.DiskSlow {
			trouble.Delay = nemesis.Exactly(3 * g.Tick)
		}
		begun = append(begun, trouble, g.wait(2*g.Tick))
	}
	return begun
}
