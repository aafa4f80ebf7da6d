package checker

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// sessionFacts is what servers have said of sessions and of themselves, to which they are held later.
type sessionFacts struct {
	granted map[zk.SessionID]bool
	notices map[zk.SessionID]notice
	closes  map[zk.SessionID]notice
	// moved holds the request by which each open connection was told that its session had left it.
	moved map[int]int
	// epochs is the newest that each node has answered from, and leaders who has led each.
	epochs  map[int]epochSince
	leaders map[zk.Epoch]int

	faulted, dataDestroyed bool
}

func newSessionFacts() sessionFacts {
	return sessionFacts{
		granted: map[zk.SessionID]bool{}, notices: map[zk.SessionID]notice{}, closes: map[zk.SessionID]notice{},
		moved: map[int]int{}, epochs: map[int]epochSince{}, leaders: map[zk.Epoch]int{},
	}
}

type epochSince struct {
	epoch zk.Epoch
	since time.Duration
}

// notice is a server's word that a session has expired, or is closed.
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
	default:
		// A deposed leader may not know of the close. One of that epoch or a later one does.
		if n, closed := a.closes[c.Session]; closed && n.at < c.Dialled && n.epoch > 0 && n.epoch <= a.epochBefore(c.Node, c.Dialled) && !a.dataDestroyed {
			a.found.addNow(Violation{Rule: resumedAfterEnd, At: c.Opened, Nodes: []int{c.Node}, Ops: []int{n.op},
				Message: fmt.Sprintf("Node %d resumed session %v after it had been closed.", c.Node, c.Session)})
		}
	}
	a.granted[c.Session] = a.granted[c.Session] || !c.Expired
}

// epochBefore is an epoch that a node is known to have reached before some time, or zero.
func (f *sessionFacts) epochBefore(node int, at time.Duration) zk.Epoch {
	if known := f.epochs[node]; known.since < at {
		return known.epoch
	}
	return 0
}

// noteExpiry keeps a notice whose request was sent at some time.
func (a *accountant) noteExpiry(n notice, asked time.Duration) {
	n.epoch = max(n.epoch, a.epochBefore(n.conn.Node, asked))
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
	if model.NamesState(x.Op) && epoch > a.epochs[x.conn.Node].epoch {
		a.epochs[x.conn.Node] = epochSince{epoch, x.Return}
	}
	switch {
	case x.conn.Expired:
		a.accuse(falseExpiry, x, "on a connection whose handshake had said that session %v had expired", x.conn.Session)
	case saysExpired(x.Reply.Err) || slices.ContainsFunc(x.Reply.Results, func(step zk.Reply) bool { return saysExpired(step.Err) }):
		a.noteExpiry(notice{conn: x.conn, op: x.ID, at: x.Return, epoch: epoch}, x.Call)
	case x.Reply.Err == zk.ErrSessionMoved:
		a.moved[x.conn.ID] = x.ID
	case x.Outcome == history.OK && x.Request.Op == zk.OpCloseSession:
		a.closes[x.conn.Session] = notice{op: x.ID, at: x.Return, epoch: epoch}
	case x.Outcome == history.OK && x.Request.Op.IsWrite():
		if told, moved := a.moved[x.conn.ID]; moved && told < x.ID {
			delete(a.moved, x.conn.ID)
			a.found.addNow(Violation{Rule: sessionMoved, At: x.Return, Nodes: []int{x.conn.Node}, Ops: []int{told, x.ID}, Message: fmt.Sprintf(
				"Node %d said that session %v had moved away, and then accepted a write from the same connection.", x.conn.Node, x.conn.Session)})
		}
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
