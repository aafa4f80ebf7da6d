package checker

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// sessionFacts is what servers have said of sessions and of themselves, to which they are held later.
type sessionFacts struct {
	granted map[zk.SessionID]bool
	notices map[zk.SessionID]notice
	// epochs is the newest that each node has answered from, and leaders who has led each.
	epochs  map[int]epochSince
	leaders map[zk.Epoch]int

	faulted, dataDestroyed bool
}

func newSessionFacts() sessionFacts {
	return sessionFacts{
		granted: map[zk.SessionID]bool{}, notices: map[zk.SessionID]notice{}, epochs: map[int]epochSince{}, leaders: map[zk.Epoch]int{},
	}
}

type epochSince struct {
	epoch zk.Epoch
	since time.Duration
}

// notice is a server's word that a session has expired.
type notice struct {
	conn *history.Conn
	op   int // noOp if it came in the handshake
	at   time.Duration
	// epoch is one that its leader had reached by then.
	epoch zk.Epoch
}

func (a *accountant) handshake(c *history.Conn) {
	accuse := func(format string) {
		a.found.addNow(Violation{Rule: sessionReplaced, At: c.Opened, Nodes: []int{c.Node}, Message: fmt.Sprintf(format, c.Node, c.Session)})
	}
	switch {
	case c.Expired && c.WrongPassword, c.Session == 0:
	case c.Expired && a.header.Departs(history.NoResume):
		a.notJudged[notResumed]++
	case c.Expired:
		a.noteExpiry(notice{conn: c, op: noOp, at: c.Opened}, c.Dialled)
	case !c.Resumed && a.granted[c.Session] && !a.dataDestroyed:
		accuse("Node %d gave a new session the id %v, which another already had.")
	case c.Resumed && !a.granted[c.Session] && !a.header.Claimed(history.SharedTree):
		accuse("Node %d answered a resume with session %v, which nobody had opened.")
	}
	a.granted[c.Session] = a.granted[c.Session] || !c.Expired
}

// noteExpiry keeps a notice whose request was sent at some time, if it can tell which leader was behind it.
func (a *accountant) noteExpiry(n notice, asked time.Duration) {
	if known := a.epochs[n.conn.Node]; known.since < asked {
		n.epoch = max(n.epoch, known.epoch)
	}
	if earlier, told := a.notices[n.conn.Session]; !told || earlier.epoch < n.epoch {
		a.notices[n.conn.Session] = n
	}
}

// followSession holds a reply to what has been said of its session.
//
// A leader may say that a session has expired and then fall before the close commits, so that the session
// lives on under the next. The same leader can never let it write again.
func (a *accountant) followSession(x exchange) {
	epoch := max(x.Reply.Zxid, 0).Epoch()
	if namesState(x.Op) && epoch > a.epochs[x.conn.Node].epoch {
		a.epochs[x.conn.Node] = epochSince{epoch, x.Return}
	}
	switch {
	case x.conn.Expired:
		a.accuse(falseExpiry, x, "on a connection whose handshake had said that session %v had expired", x.conn.Session)
	case saysExpired(x.Reply.Err) || slices.ContainsFunc(x.Reply.Results, func(step zk.Reply) bool { return saysExpired(step.Err) }):
		a.noteExpiry(notice{conn: x.conn, op: x.ID, at: x.Return, epoch: epoch}, x.Call)
	case x.Outcome == history.OK && x.Request.Op.IsWrite() && x.Request.Op != zk.OpCloseSession:
		n, told := a.notices[x.conn.Session]
		// Where zxids have no epochs, any fault may have changed the leader unseen.
		sameLeader := n.epoch == epoch && !a.dataDestroyed && (epoch > 0 || !a.faulted)
		if told && sameLeader && (x.Call > n.at || x.conn.ID == n.conn.ID && x.ID > n.op) {
			delete(a.notices, x.conn.Session)
			a.reportFalseExpiry(n, x)
		}
	}
}

func (a *accountant) reportFalseExpiry(n notice, write exchange) {
	a.found.add(falseExpiry, func() Violation {
		return Violation{
			At: write.Return, Ops: slices.DeleteFunc([]int{n.op, write.ID}, func(id int) bool { return id == noOp }),
			Nodes: slices.Compact([]int{min(n.conn.Node, write.conn.Node), max(n.conn.Node, write.conn.Node)}),
			Message: fmt.Sprintf("Node %d said that session %v had expired, and under the same leader node %d then accepted its %v.",
				n.conn.Node, n.conn.Session, write.conn.Node, write.Request.Op),
		}
	})
}

func (a *accountant) role(change *history.RoleChange) {
	if change.Role != "leader" || change.Epoch == 0 {
		return
	}
	switch first, led := a.leaders[change.Epoch]; {
	case !led || first == change.Node:
	case a.dataDestroyed:
		a.notJudged[epochReused]++
	default:
		a.found.addNow(Violation{Rule: twoLeaders, At: change.At, Nodes: []int{min(first, change.Node), max(first, change.Node)},
			Message: fmt.Sprintf("Nodes %d and %d have both led epoch %d.", first, change.Node, change.Epoch)})
	}
	a.leaders[change.Epoch] = change.Node
}
