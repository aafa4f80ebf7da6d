package appcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Grace is how long a replica has, while it is connected and so can be seen to
// be running, to remove a node that it left or to set a watch that it lost.
const Grace = 8 * time.Second

// Observer applies the rules to applications. A run also asks it how they are doing.
type Observer struct {
	apps     []*app
	sessions map[zk.SessionID]*session
	// nodes holds the replicas' ephemeral nodes that are not known to be gone, by parent and path.
	nodes map[string]map[string]*node
	// newest is the highest zxid in any reply.
	newest zk.Zxid
	now    time.Duration
	healed time.Duration
	found  []checker.Violation
}

type app struct {
	history.App
	replicas map[int]*replica
	// actor made the last act, at lastAct.
	actor    *replica
	lastAct  *history.Note
	gaveUp   bool
	lastLine string

	// slowest is the takeover that left it idle for longest.
	slowest takeover

	acts, takeovers, requests, sessions int
	interests                           map[watchKey]*interest
	// ifSameActor is what counts only if the next act shows that the roles have not changed.
	ifSameActor []func()
}

type takeover struct{ from, to *history.Note }

func (t takeover) idle() time.Duration { return t.to.At - t.from.At }

// replica is one life of a replica. A restart begins another.
type replica struct {
	app      *app
	name     string
	stopped  bool
	sessions []*session
	// claims are the nodes that it owned when it last acted with a right to.
	claims  []*node
	follows map[watchKey]*follow
}

type session struct {
	id      zk.SessionID
	replica *replica
	// conn is its open connection, or nil.
	conn *history.Conn
	// These are when its last reply came, its last connection closed, and it was told of its expiry.
	heard, disconnected, toldExpired time.Duration
	ended                            bool

	nodes    []*node
	attempts []*attempt
}

// NewObserver starts on a history.
func NewObserver(h *history.Header) *Observer {
	o := &Observer{sessions: map[zk.SessionID]*session{}, nodes: map[string]map[string]*node{}}
	for _, described := range h.Apps {
		o.apps = append(o.apps, &app{App: described, replicas: map[int]*replica{}, interests: map[watchKey]*interest{}})
	}
	return o
}

// Name is what a report calls a replica.
func Name(c history.Client) string { return fmt.Sprint(c.App, " ", c.Replica) }

// replica is nil for any other client.
func (o *Observer) replica(c history.Client) *replica {
	i := slices.IndexFunc(o.apps, func(a *app) bool { return a.Name == c.App })
	if i < 0 {
		return nil
	}
	a := o.apps[i]
	if a.replicas[c.Replica] == nil {
		a.replicas[c.Replica] = &replica{app: a, name: Name(c), follows: map[watchKey]*follow{}}
	}
	return a.replicas[c.Replica]
}

// Observe implements checker.Observer.
func (o *Observer) Observe(r history.Record) {
	o.now = r.At
	var s *session
	if r.Conn != nil && r.Conn.Client.App != "" {
		s = o.sessions[r.Conn.Session]
	}
	switch {
	case r.Type == history.HealedRecord:
		o.healed = r.At
	case r.Type == history.NoteRecord:
		o.noted(r.Note)
	case r.Type == history.ConnectRecord:
		o.connected(r.Conn)
	case s == nil:
	case r.Type == history.DisconnectRecord:
		o.disconnected(s, r.Conn)
	case r.Type == history.SendRecord:
		o.sent(s, r.Op)
	case r.Type == history.EventRecord:
		o.notified(s, r.Event, r.ID)
	case r.Type == history.ReplyRecord && r.Op.Outcome != history.Unknown:
		elapsed := r.At - s.heard
		s.heard, o.newest = r.At, max(o.newest, r.Op.Reply.Zxid)
		o.learnNodes(s, r.Op)
		o.learnWatches(s, r.Op)
		o.ageOrphans(s, elapsed)
		o.ageLapses(s, elapsed)
	}
}

func (o *Observer) connected(c *history.Conn) {
	s, r := o.sessions[c.Session], o.replica(c.Client)
	switch {
	case c.WrongPassword:
	case c.Expired && s != nil:
		if o.end(s, nil); r != nil {
			s.toldExpired = cmp.Or(s.toldExpired, o.now)
		}
	case !c.Expired && r != nil:
		if s == nil {
			s = &session{id: c.Session}
			o.sessions[s.id] = s
			r.app.sessions++
		}
		if s.replica != r { // a restarted replica may have saved its session
			s.replica, r.sessions = r, append(r.sessions, s)
		}
		if s.conn != nil {
			o.disconnected(s, s.conn)
		}
		s.conn, s.heard = c, o.now
	}
}

func (o *Observer) disconnected(s *session, c *history.Conn) {
	for _, a := range s.attempts {
		a.lost = a.lost || a.op.Conn == c.ID
	}
	if s.conn != nil && s.conn.ID == c.ID {
		s.conn, s.disconnected = nil, o.now
		o.dropWatches(s)
	}
}

func (o *Observer) noted(n *history.Note) {
	r := o.replica(n.Client)
	if r == nil {
		return
	}
	switch a := r.app; n.Kind {
	case Started:
		r.stopped = true
		delete(a.replicas, n.Client.Replica)
		o.replica(n.Client)
	case Stopped, Restarted:
		r.stopped = true
	case Exited:
		r.stopped = true
		o.flag(checker.Violation{Rule: appDied}, fmt.Sprintf("Replica %s exited by itself, with status %d.", r.name, n.Number),
			r.told(), "It exited. "+lastLines(n.Values))
	case Output:
		a.lastLine = text(n)
	case Act:
		if !r.stopped {
			o.acted(r, n)
		}
	case ReplyLost:
		o.replyLost(n)
	case GaveUp:
		if a.gaveUp = true; a.lastAct != nil {
			o.stuck(r, n)
		}
	}
}

func text(n *history.Note) string { return strings.Join(n.Values, " ") }

func (o *Observer) stuck(r *replica, n *history.Note) {
	a := r.app
	var told []string
	for number := range min(a.Replicas, 5) {
		if other := a.replicas[number+1]; other != nil {
			told = append(told, other.name+": "+other.told())
		}
	}
	o.flag(checker.Violation{Rule: appStuck},
		fmt.Sprintf("No replica of %s acted in the %s after every fault was healed.", a.Name, time.Duration(n.Number)), "\n  "+strings.Join(told, "\n  "),
		fmt.Sprintf("The last act was %.100q by %s, at %s. %s", text(a.lastAct), a.actor.name, moment(a.lastAct.At), lastLines(n.Values)))
}

// told says how a replica's last two sessions stand, as far as it knows.
func (r *replica) told() string {
	var sentences []string
	for _, s := range r.sessions[max(len(r.sessions)-2, 0):] {
		sentences = append(sentences, s.told())
	}
	return cmp.Or(strings.Join(sentences, " "), "Nothing: it had no session.")
}

func (s *session) told() string {
	told := fmt.Sprintf("Session %v was last answered at %s", s.id, moment(s.heard))
	if s.disconnected != 0 {
		told += ", and lost a connection at " + moment(s.disconnected)
	}
	switch {
	case s.toldExpired != 0:
		return told + ". It was told at " + moment(s.toldExpired) + " that the session had expired."
	case s.ended:
		return told + ". No news of its end had reached the replica."
	}
	return told + "."
}

func moment(at time.Duration) string { return fmt.Sprintf("%.2f s", at.Seconds()) }

// flag keeps the first violation of each rule, and counts the others.
func (o *Observer) flag(v checker.Violation, headline, told, did string) {
	if i := slices.IndexFunc(o.found, func(first checker.Violation) bool { return first.Rule == v.Rule }); i >= 0 {
		o.found[i].Count++
		return
	}
	v.At, v.Count = o.now, 1
	v.Message = fmt.Sprintf("%s\nWhat it was told: %s\nWhat it did: %s\nThe usual remedy: %s", headline, told, did, remedies[v.Rule])
	slices.Sort(v.Ops)
	v.Ops = slices.Compact(v.Ops)
	o.found = append(o.found, v)
}

// Broken reports whether a rule has been.
func (o *Observer) Broken() bool { return len(o.found) > 0 }

// Ended reports whether a session is known to have.
func (o *Observer) Ended(id zk.SessionID) bool { return o.sessions[id] != nil && o.sessions[id].ended }

func (r *replica) connected() bool {
	return !r.stopped && slices.ContainsFunc(r.sessions, func(s *session) bool { return s.conn != nil })
}

// Suspect reports whether a replica will have broken a rule unless it puts something right within Grace.
func (o *Observer) Suspect(c history.Client) bool {
	r := o.replica(c)
	return r != nil && r.suspect()
}

func (r *replica) suspect() bool {
	for _, f := range r.follows {
		if r.connected() && r.deaf(f) {
			return true
		}
	}
	return slices.ContainsFunc(r.sessions, func(s *session) bool {
		return r.connected() && slices.ContainsFunc(s.attempts, (*attempt).orphaned)
	})
}

// Finding implements checker.Observer.
func (o *Observer) Finding() checker.Finding {
	var covered, doubts []string
	for _, a := range o.apps {
		covered = append(covered, a.covered())
		switch {
		case a.sessions == 0:
			doubts = append(doubts, a.Name+" never connected: it must take its servers from $ZABOTAGE_CONNECT")
		case a.Acts != "" && a.lastAct == nil:
			doubts = append(doubts, fmt.Sprintf("no line from %s matched %q, and the last was %.100q", a.Name, a.Acts, a.lastLine))
		case a.Acts != "" && (o.healed == 0 || a.lastAct.At < o.healed):
			doubts = append(doubts, a.Name+" was not seen to act on a healed ensemble")
		case a.requests == 0:
			doubts = append(doubts, a.Name+" connected, and asked for nothing")
		}
	}
	return checker.Finding{Violations: slices.Clone(o.found), Covered: strings.Join(covered, "; "), Unknown: strings.Join(doubts, "; ")}
}

func (a *app) covered() string {
	covered := fmt.Sprintf("%s of %s made %s in %s", english.Plural(a.Replicas, "replica", ""), a.Name,
		english.Plural(a.requests, "request", ""), english.Plural(a.sessions, "session", ""))
	followed := 0
	for _, i := range a.interests {
		if i.everyone || i.roles[standby] || i.roles[actor] {
			followed++
		}
	}
	covered += ", followed " + english.Plural(followed, "changing node", "")
	if a.Acts == "" {
		return covered + ", and without acts was not judged for two-actors or app-stuck"
	}
	covered += fmt.Sprintf(", and acted %s with %s", english.Plural(a.acts, "time", ""), english.Plural(a.takeovers, "failover", ""))
	if t := a.slowest; a.takeovers > 0 {
		covered += fmt.Sprintf(", the slowest from %s to %s at %s, after %s without an act", Name(t.from.Client), Name(t.to.Client), moment(t.to.At), moment(t.idle()))
	}
	return covered
}

// eachPart visits a request and its reply or, for a multi, those of each step. No step of a multi that did not commit has succeeded.
func eachPart(op *history.Op, visit func(*zk.Request, *zk.Reply)) {
	if op.Request.Op != zk.OpMulti && op.Request.Op != zk.OpMultiRead {
		visit(&op.Request, &op.Reply)
		return
	}
	for i := range op.Request.Ops {
		reply := &zk.Reply{Err: zk.ErrRuntimeInconsistency}
		if i < len(op.Reply.Results) && (op.Outcome == history.OK || op.Request.Op == zk.OpMultiRead) {
			reply = &op.Reply.Results[i]
		}
		visit(&op.Request.Ops[i], reply)
	}
}
