package checker

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/outage"
	"github.com/zabotage/zabotage/zk"
)

// limitsOf is the check of a run's limits, if it has any.
func limitsOf(header *history.Header) []Check {
	if header.Limits == nil {
		return nil
	}
	return []Check{{Name: limitsCheck, Start: func(*history.Header) Observer {
		return &availability{
			header: header, writes: outage.OfWrites(header.Tick), reads: outage.OfReads(header.Tick),
			away: map[int]bool{}, lastHeard: map[zk.SessionID]time.Duration{}, givenUp: map[zk.SessionID]bool{},
		}
	}}}
}

// availability measures what a run's limits are about.
type availability struct {
	header *history.Header
	// outline has the faults, and the stalls in which time was lost.
	outline       history.History
	writes, reads *outage.Finder

	// away are the nodes that do not serve. While no fault is in force, recovering is the time since the last one ended.
	away       map[int]bool
	inForce    int
	recovering *spell
	recoveries []spell

	// lastHeard has the live sessions of the workloads, and givenUp those that their clients did not try to keep.
	lastHeard map[zk.SessionID]time.Duration
	givenUp   map[zk.SessionID]bool
	losses    []sessionLoss
}

// spell is a time without some service, and the kind of fault behind it, if any.
type spell struct {
	outage.Outage
	fault string
}

type sessionLoss struct {
	outage.Outage
	timeout time.Duration
}

func (a *availability) Observe(r history.Record) {
	a.writes.Add(r)
	a.reads.Add(r)
	a.followSessions(r)
	switch r.Type {
	case history.StallRecord:
		if r.Stall.Lost() > 0 {
			a.outline.Append(r)
		}
	case history.FaultRecord:
		a.outline.Append(r)
		a.inForce++
		a.recovered(r.At)
	case history.FaultEndRecord:
		a.outline.Append(r)
		if a.inForce--; a.inForce == 0 && len(a.away) > 0 {
			a.recovering = &spell{outage.Outage{From: r.At}, r.Fault.Kind}
		}
	case history.RoleRecord:
		if a.away[r.Role.Node] = true; slices.Contains([]string{"leader", "follower", "observer"}, r.Role.Role) {
			delete(a.away, r.Role.Node)
		}
		if len(a.away) == 0 {
			a.recovered(r.At)
		}
	case history.HealedRecord, history.EndRecord:
		a.recovered(r.At)
	}
}

// recovered stops the clock. If that is for a new fault, the recovery would have taken at least this long.
func (a *availability) recovered(at time.Duration) {
	if a.recovering != nil {
		a.recovering.Until = at
		a.recoveries, a.recovering = append(a.recoveries, *a.recovering), nil
	}
}

func (a *availability) followSessions(r history.Record) {
	if r.Type == history.NoteRecord && r.Note.Kind == history.Froze {
		a.givenUp[r.Note.Session] = true
	}
	if r.Conn == nil || r.Conn.Client.Workload == history.Harness || r.Conn.WrongPassword {
		return
	}
	session := r.Conn.Session
	switch last, live := a.lastHeard[session]; {
	case r.Type == history.ConnectRecord && !r.Conn.Expired:
		a.lastHeard[session] = r.At
	case !live:
	case r.Type == history.SendRecord && r.Op.Request.Op == zk.OpCloseSession:
		delete(a.lastHeard, session)
		delete(a.givenUp, session)
	case r.Type == history.ConnectRecord, r.Type == history.ReplyRecord && r.Op.Reply.Err == zk.ErrSessionExpired:
		if !a.givenUp[session] {
			a.losses = append(a.losses, sessionLoss{outage.Outage{From: last, Until: r.At}, a.timeoutOf(r.Conn)})
		}
		delete(a.lastHeard, session)
		delete(a.givenUp, session)
	case r.Type == history.ReplyRecord:
		a.lastHeard[session] = r.At
	}
}

// timeoutOf is the least that a server grants, for a handshake that was refused and so names none.
func (a *availability) timeoutOf(conn *history.Conn) time.Duration {
	return max(conn.Timeout, 2*a.header.Tick)
}

func (a *availability) blamed(finder *outage.Finder) []spell {
	spells := make([]spell, len(finder.Found))
	for i, fault := range finder.Blame(a.outline.Faults) {
		if spells[i].Outage = finder.Found[i]; fault >= 0 {
			spells[i].fault = a.outline.Faults[fault].Kind
		}
	}
	return spells
}

// stalled is how much of a time the machine itself may have cost.
func (a *availability) stalled(o outage.Outage) (lost time.Duration) {
	stalls := a.outline.Stalls
	for i := sort.Search(len(stalls), func(i int) bool { return stalls[i].Until > o.From }); i < len(stalls) && stalls[i].From < o.Until; i++ {
		lost += stalls[i].Lost()
	}
	return lost
}

func (a *availability) Finding() Finding {
	var f Finding
	var covered []string
	for _, m := range []struct {
		rule, name, story string
		spells            []spell
		limit             func(history.Bounds) time.Duration
	}{
		{outageTooLong, "write outage", "No write succeeded", a.blamed(a.writes), func(b history.Bounds) time.Duration { return b.WriteOutage }},
		{outageTooLong, "read outage", "No read was answered", a.blamed(a.reads), func(b history.Bounds) time.Duration { return b.ReadOutage }},
		{recoveryTooSlow, "recovery", "With every fault healed, some server did not serve", a.recoveries, func(b history.Bounds) time.Duration { return b.Recovery }},
	} {
		var longest time.Duration
		for _, s := range m.spells {
			longest = max(longest, s.Length())
			limit := m.limit(a.header.Limits.ByFault[s.fault])
			if limit == 0 {
				limit = m.limit(a.header.Limits.Bounds)
			}
			if limit == 0 || s.Length() <= limit {
				continue
			}
			story := fmt.Sprintf("%s for %.2f s%s, and the limit is %s", m.story, s.Length().Seconds(), after(s.fault), limit)
			if lost := a.stalled(s.Outage); s.Length()-lost > limit {
				f.Violations = append(f.Violations, Violation{Rule: m.rule, Message: story + ".", At: s.From + limit})
			} else if f.Unknown == "" {
				f.Unknown = fmt.Sprintf("%s, but the machine stalled for %.2f s of that", story, lost.Seconds())
			}
		}
		covered = append(covered, fmt.Sprintf("longest %s %.2f s", m.name, longest.Seconds()))
	}
	a.judgeLosses(&f)
	f.Covered = fmt.Sprintf("%s, sessions lost %d", strings.Join(covered, ", "), len(a.losses))
	return f
}

func (a *availability) judgeLosses(f *Finding) {
	limits := a.header.Limits
	// The losses that no kind of fault has a limit for count together, under "".
	byFault := map[string][]sessionLoss{}
	for _, loss := range a.losses {
		kind := ""
		// The session ended at some time after its timeout had run, and before its client was told.
		for _, fault := range append(faultsBehind(a.outline.Faults, loss.Until), faultsBehind(a.outline.Faults, loss.From+loss.timeout)...) {
			if limits.ByFault[fault.Kind].SessionsLost != nil {
				kind = fault.Kind
			}
		}
		byFault[kind] = append(byFault[kind], loss)
	}
	for _, kind := range slices.Sorted(maps.Keys(byFault)) {
		limit, losses := limits.SessionsLost, byFault[kind]
		if kind != "" {
			limit = limits.ByFault[kind].SessionsLost
		}
		if limit == nil || len(losses) <= *limit {
			continue
		}
		story := fmt.Sprintf("The clients lost %d of their sessions%s, and the limit is %d", len(losses), after(kind), *limit)
		// A client pings after a third of its timeout, so a shorter stall cannot cost it its session.
		sure := slices.DeleteFunc(losses, func(l sessionLoss) bool { return a.stalled(l.Outage) >= l.timeout/3 })
		if len(sure) > *limit {
			f.Violations = append(f.Violations, Violation{Rule: sessionsLost, Message: story + ".", At: sure[*limit].Until})
		} else if f.Unknown == "" {
			f.Unknown = story + ", but the machine stalled for long enough to explain that"
		}
	}
}

func after(fault string) string {
	if fault == "" {
		return ""
	}
	return " after a fault of kind " + fault
}
