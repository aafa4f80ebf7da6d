package account

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/zk"
)

func touchesWatch(r *zk.Request, path string) bool {
	above := r.Kind == zk.WatchRecursive && strings.HasPrefix(path, strings.TrimSuffix(r.Path, "/")+"/")
	return path != "" && (r.Path == path || above) && (r.Watch || r.Op == zk.OpAddWatch || r.Op == zk.OpRemoveWatches)
}

// chronicle gathers sentences that are told in order of time.
type chronicle []entry

type entry struct {
	at   time.Duration
	text string
}

func (c *chronicle) note(at time.Duration, format string, args ...any) {
	*c = append(*c, entry{at, fmt.Sprintf("At %.3f s ", at.Seconds()) + fmt.Sprintf(format, args...)})
}

func (c chronicle) story() (s story) {
	slices.SortStableFunc(c, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
	for _, e := range c {
		s = append(s, e.text)
	}
	return s
}

func request(op *history.Op) string { return fmt.Sprintf("%v %.100s", op.Request.Op, op.Request.Path) }

// watch tells of one watch: how it was set, the change, any reconnection, and what the client was then told.
func (c *inquiry) watch() *result.Account {
	if c.violation.Check != "watches" || len(c.proof) == 0 {
		return nil
	}
	var conn *history.Conn
	if i := slices.IndexFunc(c.proof, func(op *history.Op) bool { return !op.Request.Op.IsWrite() }); len(c.events) > 0 {
		conn = c.conns[c.events[0].Conn]
	} else if i >= 0 {
		conn = c.conns[c.proof[i].Conn]
	} else {
		return nil
	}
	own := func(op *history.Op) bool { return c.conns[op.Conn].Session == conn.Session && op.Answered() }
	var told chronicle
	since, watchers := c.proof[0].Call, c.watchersOf(conn.Session)
	if len(watchers) == 0 {
		return nil
	}
	for _, op := range watchers {
		since = min(since, op.Call)
		verb := map[zk.Op]string{zk.OpAddWatch: "set a persistent watch", zk.OpRemoveWatches: "removed a watch"}[op.Request.Op]
		told.note(op.Call, "client %d %s on node %d, by %s.", conn.Client.ID, cmp.Or(verb, "set a one-shot watch"), c.conns[op.Conn].Node, request(op))
	}
	node := conn.Node
	for _, op := range c.proof {
		switch at := c.conns[op.Conn].Node; {
		case slices.Contains(watchers, op):
		case op.Request.Watches != nil:
			told.note(op.Call, "client %d restored its watches on node %d, as of zxid %v.", conn.Client.ID, at, op.Request.Watches.Since)
		case own(op) && (op.Return == c.violation.At || !op.Request.Op.IsWrite()):
			node = at
			told.note(op.Return, "node %d answered its %s, from zxid %v.", at, strings.TrimSpace(request(op)), op.Reply.Zxid)
		case isAcknowledged(op):
			told.note(op.Call, "client %d sent %s, which became zxid %v.", c.conns[op.Conn].Client.ID, request(op), op.Reply.Zxid)
		}
	}
	for _, e := range c.events {
		told.note(e.At, "node %d sent it %v for %.100s.", c.conns[e.Conn].Node, e.Type, e.Path)
	}
	c.tellConnections(&told, conn.Session, since)
	return told.story().account(c.violation.At, node)
}

// watchersOf is a session's last few requests about watches on the path, and any older one that the
// proof cites or that set its last persistent watch.
func (c *inquiry) watchersOf(session zk.SessionID) (kept []*history.Op) {
	const recent = 3
	persistent := false
	for _, op := range slices.Backward(c.watchers) {
		worked := op.Outcome == history.OK || op.Request.Op == zk.OpExists && op.Reply.Err == zk.ErrNoNode
		if !worked || c.conns[op.Conn].Session != session {
			continue
		}
		adds := op.Request.Op == zk.OpAddWatch
		if len(kept) < recent || adds && !persistent || slices.Contains(c.proof, op) {
			kept, persistent = append(kept, op), persistent || adds
		}
	}
	return kept
}

// maxConnections is how many of a session's last connections are told of.
const maxConnections = 3

func (c *inquiry) tellConnections(told *chronicle, session zk.SessionID, since time.Duration) (nodes []int) {
	conns := slices.DeleteFunc(slices.Clone(c.conns), func(conn *history.Conn) bool {
		return conn.Session != session || conn.WrongPassword || conn.Opened > c.violation.At
	})
	for i, conn := range conns {
		recent := i >= len(conns)-maxConnections
		switch {
		case conn.Opened < since:
		case i == 0:
			told.note(conn.Opened, "client %d opened session %v on node %d, with a timeout of %v.", conn.Client.ID, session, conn.Node, conn.Timeout)
		case recent && conn.Expired:
			told.note(conn.Opened, "node %d told client %d that the session had expired.", conn.Node, conn.Client.ID)
		case recent:
			told.note(conn.Opened, "client %d resumed the session on node %d.", conn.Client.ID, conn.Node)
		}
		if nodes = []int{conn.Node}; recent && !conn.Expired && since <= conn.Closed && conn.Closed != 0 && conn.Closed <= c.violation.At {
			told.note(conn.Closed, "client %d's connection to node %d ended%s.", conn.Client.ID, conn.Node, c.during(conn.Node, conn.Closed))
		}
	}
	return nodes
}

var namedSession = regexp.MustCompile(`(?i)sessions? (0x[0-9a-f]+)`)

// session tells the life of the session that a violation names.
func (c *inquiry) session() *result.Account {
	named := namedSession.FindStringSubmatch(c.violation.Message)
	if named == nil {
		return nil
	}
	id, _ := strconv.ParseUint(named[1], 0, 64)
	var told chronicle
	nodes := c.tellConnections(&told, zk.SessionID(id), 0)
	if nodes == nil {
		return nil
	}
	for _, op := range c.proof[max(len(c.proof)-maxConnections, 0):] {
		if conn := c.conns[op.Conn]; op.Answered() {
			told.note(op.Return, "node %d answered client %d: %.150s.", conn.Node, conn.Client.ID, op)
		}
	}
	return told.story().account(c.violation.At, nodes...)
}

// deposedLeader tells of an answer from a node that was still in an epoch which the ensemble had left.
func (c *inquiry) deposedLeader() *result.Account {
	i := slices.IndexFunc(c.proof, func(op *history.Op) bool { return op.Answered() && op.Return == c.violation.At })
	if i < 0 {
		return nil
	}
	answer := c.proof[i]
	node := c.conns[answer.Conn].Node
	var own, newest history.RoleChange
	for _, change := range c.roles {
		if change.At > answer.Call || change.Role == string(cluster.Unreachable) {
			continue
		}
		if change.Node == node {
			own = change
		} else if change.Role == string(cluster.Leader) && change.Epoch > newest.Epoch {
			newest = change
		}
	}
	if !(cluster.Status{Role: cluster.Role(own.Role)}).Serving() || own.Epoch == 0 || newest.Epoch <= own.Epoch || answer.Reply.Zxid.Epoch() > own.Epoch {
		return nil
	}
	var s story
	s.say("By %s node %d was leading epoch %d.", clock(newest.At), newest.Node, newest.Epoch)
	s.say("Node %d went on as %s in epoch %d%s, and at %s it answered %s from what it had then, at zxid %v.",
		node, own.Role, own.Epoch, c.during(node, answer.Return), clock(answer.Return), request(answer), answer.Reply.Zxid)
	return s.account(answer.Return, node)
}
