package timing

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
)

// never is later than any moment of a run, and leaves room for sums.
const never = time.Duration(math.MaxInt64 / 4)

// Timeline is the faults, roles and stalls of a run: all that can excuse a deadline.
type Timeline struct {
	history.Timing
	header *history.Header
	tick   time.Duration
	timed  bool
	now    time.Duration

	// open is the faults in force, and ended the others in order of their ends.
	open, ended []*fault
	// roles[n] is node n's changes.
	roles  map[int][]history.RoleChange
	stalls []stall
	// forgotten is the time before which nothing is known any more.
	forgotten time.Duration
}

type fault struct {
	history.Effect
	id           int
	nodes        []int
	start, end   time.Duration
	outsideModel bool
}

func (f *fault) skews() bool { return f.ClockOffset != 0 || f.ClockDriftPPM != 0 }

// stall is a measurement, with the sums of all those before it.
type stall struct {
	from, until            time.Duration
	lost, step             time.Duration
	lostBefore, stepBefore time.Duration
}

func newTimeline(header *history.Header) *Timeline {
	t := &Timeline{header: header, tick: header.Tick, roles: map[int][]history.RoleChange{}}
	t.Timing, t.timed = header.Timed()
	return t
}

// Timed reports whether the history's times can be judged.
func (t *Timeline) Timed() bool { return t.timed }

// Lost is how long the machines have been measured to stall.
func (t *Timeline) Lost() time.Duration {
	if len(t.stalls) == 0 {
		return 0
	}
	last := t.stalls[len(t.stalls)-1]
	return last.lostBefore + last.lost
}

func (t *Timeline) observe(r history.Record) {
	t.now = r.At
	switch r.Type {
	case history.FaultRecord:
		t.open = append(t.open, &fault{r.Fault.Does(), r.ID, r.Fault.Nodes, r.At, never, r.Fault.OutsideModel})
	case history.FaultEndRecord:
		if i := slices.IndexFunc(t.open, func(f *fault) bool { return f.id == r.ID }); i >= 0 {
			t.open[i].end = r.At
			t.ended, t.open = append(t.ended, t.open[i]), slices.Delete(t.open, i, i+1)
		}
	case history.RoleRecord:
		t.roles[r.Role.Node] = append(t.roles[r.Role.Node], *r.Role)
	case history.StallRecord:
		next := stall{from: r.Stall.From, until: r.Stall.Until, lost: r.Stall.Lost(), step: r.Stall.ClockStep}
		if n := len(t.stalls); n > 0 {
			last := t.stalls[n-1]
			next.lostBefore, next.stepBefore = last.lostBefore+last.lost, last.stepBefore+last.step
			next.from, next.lost = last.until, next.lost+max(next.from-last.until, 0)
		}
		t.stalls = append(t.stalls, next)
	default:
	}
}

// forget lets go of what was over before a time.
func (t *Timeline) forget(before time.Duration) {
	t.forgotten = before
	t.ended = slices.DeleteFunc(t.ended, func(f *fault) bool { return f.end < before })
	t.stalls = slices.Delete(t.stalls, 0, max(t.stallAt(before)-1, 0))
	for node, changes := range t.roles {
		t.roles[node] = slices.Delete(changes, 0, max(changesBy(changes, before)-1, 0))
	}
}

// known is the time up to which the stalls are known.
func (t *Timeline) known() time.Duration {
	switch {
	case t.header.Simulated:
		return t.now
	case len(t.stalls) == 0:
		return 0
	}
	return t.stalls[len(t.stalls)-1].from
}

// notice is how long a change of role may go unnoticed, as real servers have to be asked.
func (t *Timeline) notice() time.Duration {
	if t.header.Simulated {
		return 0
	}
	return time.Second
}

// stallAt finds the measurement that a moment falls in.
func (t *Timeline) stallAt(at time.Duration) int {
	return sort.Search(len(t.stalls), func(i int) bool { return t.stalls[i].until > at })
}

// ran is how much of a span the machines are sure to have been running in.
func (t *Timeline) ran(from, until time.Duration) time.Duration {
	if t.header.Simulated {
		return max(until-from, 0)
	}
	if len(t.stalls) == 0 {
		return 0
	}
	if from, until = max(from, t.stalls[0].from), min(until, t.known()); from >= until {
		return 0
	}
	// A stall shows only once it has lasted a while, so the next measurement counts too.
	first, last := t.stalls[t.stallAt(from)], t.stalls[min(t.stallAt(until)+1, len(t.stalls)-1)]
	return max(until-from-(last.lostBefore+last.lost-first.lostBefore), 0)
}

// eachFault visits the faults that were in force at some time in a span.
func (t *Timeline) eachFault(from, until time.Duration, visit func(*fault)) {
	recent := t.ended[sort.Search(len(t.ended), func(i int) bool { return t.ended[i].end >= from }):]
	for _, faults := range [][]*fault{t.open, recent} {
		for _, f := range faults {
			if f.start <= until {
				visit(f)
			}
		}
	}
}

func changesBy(changes []history.RoleChange, at time.Duration) int {
	return sort.Search(len(changes), func(i int) bool { return changes[i].At > at })
}

// lastRoleChange is the time of the last one that may have happened by a moment.
func (t *Timeline) lastRoleChange(by time.Duration) (last time.Duration) {
	for _, changes := range t.roles {
		if i := changesBy(changes, by+t.notice()); i > 0 {
			last = max(last, changes[i-1].At)
		}
	}
	return last
}

// followed reports whether a node stayed with one leader through a span, and so kept no timer that counts.
func (t *Timeline) followed(node int, from, until time.Duration) bool {
	changes := t.roles[node]
	i := changesBy(changes, until+t.notice())
	return i > 0 && changes[i-1].At <= from && (changes[i-1].Role == "follower" || changes[i-1].Role == "observer")
}

// bystander reports whether a fault only skews the clocks of followers, other than server, as far as it is in a span.
func (t *Timeline) bystander(f *fault, server int, from, until time.Duration) bool {
	return f.skews() && len(f.nodes) > 0 && !slices.ContainsFunc(f.nodes, func(node int) bool {
		return node == server || !t.followed(node, max(from, f.start), min(until, f.end))
	})
}

// quietSince is when, looking back from until as far as from, the last fault that matters had died away.
func (t *Timeline) quietSince(from, until time.Duration, matters func(*fault) bool) time.Duration {
	// TCP doubles its wait between attempts, up to two minutes.
	const settlingTicks, longestRetry = 2, 2 * time.Minute
	since := max(from, t.forgotten)
	t.eachFault(from-longestRetry, until, func(f *fault) {
		over := f.end + f.Delay + settlingTicks*t.tick
		if f.Holds {
			over += min(f.end-f.start, longestRetry)
		}
		if over > since && matters(f) {
			since = over
		}
	})
	return since
}

// calmSince is quietSince for a leader's timers, which every election starts afresh.
// They rest on no clock but the leader's and server's, and a fast one makes nothing late.
func (t *Timeline) calmSince(server int, from, until time.Duration) time.Duration {
	from = max(from, t.lastRoleChange(until))
	return t.quietSince(from, until, func(f *fault) bool {
		return (f.ClockOffset != 0 || f.ClockDriftPPM <= 0) && !t.bystander(f, server, from-t.tick, until)
	})
}

// leaderGain is how much more time than really passed a leader can have counted in a span.
func (t *Timeline) leaderGain(from, until time.Duration) (gain time.Duration) {
	t.eachFault(from, until, func(f *fault) {
		switch {
		case t.bystander(f, 0, from, until):
		case f.outsideModel || f.Strobes:
			gain = never
		default:
			// A clock that was set back jumps forward when it is healed.
			gain = min(gain+f.ClockOffset.Abs()+drift(min(until, f.end)-max(from, f.start), max(f.ClockDriftPPM, 0)), never)
		}
	})
	return gain
}

// ClockError bounds how far from the truth the age of a node can seem to a leader at until, if it was written
// no sooner than from. One leader's wall clock may have stamped it, and another's may be reading the stamp.
func (t *Timeline) ClockError(from, until time.Duration) time.Duration {
	if !t.timed {
		return never
	}
	return t.KnownClockError(from, until)
}

// KnownClockError is ClockError as far as the history tells of it, which is enough for ages of minutes.
func (t *Timeline) KnownClockError(from, until time.Duration) time.Duration {
	if from < t.forgotten {
		return never
	}
	until = min(until, t.now)
	bound := t.ClockSpread + drift(until, t.ClockSpreadPPM)
	if len(t.stalls) > 0 {
		newest := len(t.stalls) - 1
		first, last := t.stalls[min(t.stallAt(from), newest)], t.stalls[min(t.stallAt(until), newest)]
		bound += last.stepBefore + last.step - first.stepBefore
	}
	t.eachFault(from, until, func(f *fault) {
		if !t.bystander(f, 0, from, until) {
			bound = min(bound+f.ClockOffset.Abs()+drift(min(until, f.end)-f.start, f.ClockDriftPPM).Abs(), never)
		}
	})
	return bound
}

func drift(over time.Duration, ppm int64) time.Duration {
	const million = 1_000_000
	return (over/million + 1) * time.Duration(ppm)
}
