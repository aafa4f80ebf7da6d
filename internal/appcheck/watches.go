package appcheck

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// A watch that is not set again is no fault in itself: most are left over from a wait that has
// ended, or belong to a role that the replica no longer has. So a replica is held to a watch only
// if replicas in its role were seen to follow that node, and others then change the node unheard.

type watchKey struct {
	path string
	kind zk.WatchKind
}

type role int

const (
	standby role = iota
	actor
)

// interest is which replicas of an application follow a node.
type interest struct {
	roles    [2]bool
	everyone bool
}

// follow is one replica's watch on a node.
type follow struct {
	key     watchKey
	session *session
	set     *history.Op
	// proven is set once the replica has come back to the node after an event.
	proven bool
	// lapse is nil while the watch stands.
	lapse *lapse
}

// lapse is a time without a watch.
type lapse struct {
	since time.Duration
	// event indexes the one that spent the watch, and is -1 if the watch went with its connection.
	event     int
	eventType zk.EventType
	// cutOff is set if the connection ended before the replica could have set the watch again.
	cutOff bool
	// missed counts the changes since it last read the node, and age how long it has been connected since.
	missed  int
	first   *history.Op
	age     time.Duration
	flagged bool
}

const (
	// reaction is how soon after an event the loss of the connection explains why the watch was not set again.
	reaction = time.Second
	// missedInCalm is how many changes a replica must miss if nothing happened to its connection.
	missedInCalm = 3
	// mostUndecided bounds what waits for the next act.
	mostUndecided = 10_000
)

func (r *replica) role() role {
	if r.app.actor == r {
		return actor
	}
	return standby
}

func (a *app) onceSettled(count func()) {
	if a.actor != nil && len(a.ifSameActor) < mostUndecided {
		a.ifSameActor = append(a.ifSameActor, count)
	}
}

func (o *Observer) learnWatches(s *session, op *history.Op) {
	eachPart(op, func(r *zk.Request, reply *zk.Reply) {
		watches := r.Watch && op.Request.Op != zk.OpMultiRead
		switch {
		case r.Op == zk.OpRemoveWatches:
			maps.DeleteFunc(s.replica.follows, func(key watchKey, _ *follow) bool { return key.path == r.Path })
		case r.Op == zk.OpExists && reply.Err == zk.ErrNoNode:
			s.read(op, watchKey{r.Path, zk.WatchData}, watches)
		case reply.Err != zk.OK:
			if r.Op == zk.OpGetData || r.Op == zk.OpGetChildren || r.Op == zk.OpGetChildren2 {
				s.read(op, watchKey{r.Path, zk.WatchData}, false)
			}
		case r.Op == zk.OpExists || r.Op == zk.OpGetData:
			s.read(op, watchKey{r.Path, zk.WatchData}, watches)
		case r.Op == zk.OpGetChildren || r.Op == zk.OpGetChildren2:
			s.read(op, watchKey{r.Path, zk.WatchChildren}, watches)
		case r.Op == zk.OpAddWatch:
			s.read(op, watchKey{r.Path, r.Kind}, true)
		case r.Watches != nil:
			s.restore(op, r.Watches)
		case r.Op == zk.OpSetData:
			o.changed(s, op, r.Path, false)
		case r.Op == zk.OpDelete || r.Op.IsCreate():
			o.changed(s, op, cmp.Or(reply.Path, r.Path), true)
		}
	})
}

func (s *session) restore(op *history.Op, w *zk.WatchSet) {
	for kind, paths := range map[zk.WatchKind][]string{
		zk.WatchData: slices.Concat(w.Data, w.Exist), zk.WatchChildren: w.Children, zk.WatchPersistent: w.Persistent, zk.WatchRecursive: w.Recursive,
	} {
		for _, name := range paths {
			// An event for what was missed comes before this reply, and has spent the watch again.
			if f := s.replica.follows[watchKey{name, kind}]; f != nil && f.lapse != nil && f.lapse.since < op.Call {
				f.session, f.lapse = s, nil
			}
		}
	}
}

func (s *session) read(op *history.Op, key watchKey, watches bool) {
	r := s.replica
	f := r.follows[key]
	if f != nil && f.lapse != nil {
		if f.lapse.event >= 0 && (watches || f.lapse.eventType == zk.NodeDataChanged) {
			r.prove(f)
		}
		f.lapse.missed, f.lapse.age = 0, 0
	}
	if !watches {
		return
	}
	if f == nil {
		f = &follow{key: key}
		r.follows[key] = f
	}
	f.session, f.set, f.lapse = s, op, nil
}

// prove takes in that a replica follows a node.
func (r *replica) prove(f *follow) {
	a, role := r.app, r.role()
	if a.interests[f.key] == nil {
		a.interests[f.key] = new(interest)
	}
	i, following := a.interests[f.key], 0
	f.proven = true
	for _, other := range a.replicas {
		if theirs := other.follows[f.key]; theirs != nil && theirs.proven && !other.stopped && (theirs == f || theirs.lapse == nil) {
			following++
		}
	}
	i.everyone = i.everyone || following == a.Replicas
	if !i.roles[role] {
		a.onceSettled(func() { i.roles[role] = true })
	}
}

// hearers lists the watches that a change to a node concerns.
func hearers(name string, birthOrDeath bool) []watchKey {
	keys := []watchKey{{name, zk.WatchData}, {name, zk.WatchPersistent}, {name, zk.WatchRecursive}}
	if birthOrDeath {
		keys = append(keys, watchKey{path.Dir(name), zk.WatchChildren}, watchKey{path.Dir(name), zk.WatchPersistent})
	}
	for above := path.Dir(name); above != name; name, above = above, path.Dir(above) {
		keys = append(keys, watchKey{above, zk.WatchRecursive})
	}
	return keys
}

func (o *Observer) notified(s *session, e *history.Event, id int) {
	if n := o.node(e.Path); n != nil && n.sequential && e.Type == zk.NodeDeleted {
		o.absent(n, nil) // any other name may have been given again
	}
	r, keys := s.replica, hearers(e.Path, false)
	switch e.Type {
	case zk.NodeChildrenChanged:
		keys = []watchKey{{e.Path, zk.WatchChildren}, {e.Path, zk.WatchPersistent}}
	case zk.NodeDeleted:
		keys = append(keys, watchKey{e.Path, zk.WatchChildren})
	}
	for _, key := range keys {
		switch f := r.follows[key]; {
		case f == nil:
		case key.kind >= zk.WatchPersistent:
			r.prove(f)
		case e.Type == zk.NodeDeleted && len(e.Path) > sequenceDigits && isNumber(e.Path[len(e.Path)-sequenceDigits:]):
			delete(r.follows, key) // a sequential node does not come back
		default:
			f.session, f.lapse = s, &lapse{since: o.now, event: id, eventType: e.Type}
		}
	}
}

func isNumber(text string) bool {
	return !slices.ContainsFunc([]byte(text), func(c byte) bool { return c < '0' || c > '9' })
}

func (o *Observer) dropWatches(s *session) {
	for _, f := range s.replica.follows {
		switch {
		case f.session != s:
		case f.lapse == nil:
			f.lapse = &lapse{since: o.now, event: -1, cutOff: true}
		case o.now-f.lapse.since < reaction:
			f.lapse.cutOff = true
		}
	}
}

// changed counts a write against every other replica that should have heard of it.
func (o *Observer) changed(writer *session, op *history.Op, name string, birthOrDeath bool) {
	keys := hearers(name, birthOrDeath)
	for _, a := range o.apps {
		for _, key := range keys {
			i := a.interests[key]
			if i == nil {
				continue
			}
			for _, r := range a.replicas {
				if f := r.follows[key]; f != nil && f.lapse != nil && (r != writer.replica || i.everyone) && r.connected() {
					r.miss(f.lapse, i, op)
				}
			}
		}
	}
}

func (r *replica) miss(l *lapse, i *interest, op *history.Op) {
	count := func() {
		if l.missed++; l.missed == 1 {
			l.first = op
		}
	}
	if i.everyone {
		count()
	} else if i.roles[r.role()] {
		r.app.onceSettled(count)
	}
}

// deaf reports whether a replica is missing changes that it should hear of.
func (r *replica) deaf(f *follow) bool {
	l, i := f.lapse, r.app.interests[f.key]
	if l == nil || l.flagged || i == nil || !i.everyone && !i.roles[r.role()] {
		return false
	}
	// Children are often watched only until they are as wanted, and a node until it comes or goes.
	return l.cutOff && l.missed > 0 || f.proven && l.eventType == zk.NodeDataChanged && l.missed >= missedInCalm
}

// ageLapses goes by the replies to a replica's newest session, so that time counts once.
func (o *Observer) ageLapses(s *session, elapsed time.Duration) {
	r := s.replica
	if r.stopped || s != r.sessions[len(r.sessions)-1] {
		return
	}
	var due []*follow
	for key := range r.app.interests {
		if f := r.follows[key]; f != nil && r.deaf(f) {
			if f.lapse.age += min(elapsed, o.now-f.lapse.first.Return); f.lapse.age >= Grace {
				due = append(due, f)
			}
		}
	}
	slices.SortFunc(due, func(a, b *follow) int { return a.set.ID - b.set.ID })
	for _, f := range due {
		o.flagLostWatch(r, f)
	}
}

func (o *Observer) flagLostWatch(r *replica, f *follow) {
	l := f.lapse
	l.flagged = true
	v := checker.Violation{Rule: lostWatch, Ops: []int{f.set.ID, l.first.ID}}
	told := fmt.Sprintf("Its connection closed at %s, and the watch went with it.", moment(l.since))
	if l.event >= 0 {
		v.Events, told = []int{l.event}, fmt.Sprintf("%v at %s, which spent the watch.", l.eventType, moment(l.since))
	}
	if f.session.toldExpired != 0 {
		told += fmt.Sprintf(" It was told at %s that the session had expired.", moment(f.session.toldExpired))
	}
	what := f.key.path
	if f.key.kind == zk.WatchChildren {
		what = "the children of " + what
	}
	o.flag(v, fmt.Sprintf("Replica %s was following %s, and has stopped hearing of it.", r.name, what), told,
		fmt.Sprintf("It last set the watch at %s. From %s on, though it was connected, it missed %s and neither set the watch again nor read the node.",
			moment(f.set.Call), moment(l.first.Return), english.Plural(l.missed, "change", "")))
}
