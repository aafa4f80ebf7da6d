package timing

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
)

// CutOff judges how long a server goes on serving once no leader with a quorum can be in touch with it.
type CutOff struct {
	check
	// Judged counts the times that a running server was cut off for longer than it may serve.
	Judged int

	// blocks counts the faults that block each route.
	blocks map[[2]int]int
	// nodes is indexed by node less one.
	nodes []standing
}

type standing struct {
	role    string
	changed time.Duration
	// since is when the node was cut off, or 0, and bound how long it may serve from then.
	since, bound time.Duration
	// served is held back until it is clear that the fault was not already being healed.
	served   *Violation
	reported bool
}

// NewCutOff starts on a history.
func NewCutOff(header *history.Header, report func(Violation)) *CutOff {
	c := &CutOff{blocks: map[[2]int]int{}}
	c.check = check{Timeline: newTimeline(header), report: report, wants: c.wants, judge: c.judge}
	// The work for each change of role grows with the cube of the ensemble's size.
	const largest = 64
	if c.timed = c.timed && c.SyncLimit > 0 && c.Voters > 0 && header.Nodes >= c.Voters && header.Nodes <= largest; c.timed {
		c.nodes = make([]standing, header.Nodes)
	}
	return c
}

// Forget is as for Expiry.
func (c *CutOff) Forget(before time.Duration) { c.forget(before) }

// wants leaves out replies while no fault is in force, when only a server that has died by itself can be missing.
func (c *CutOff) wants(kind history.RecordType, op *history.Op) bool {
	return op == nil || kind == history.ReplyRecord && len(c.open) > 0
}

func (c *CutOff) judge(r history.Record) {
	for i := range c.nodes {
		if n := &c.nodes[i]; n.served != nil && c.ran(n.served.At, r.At) >= c.tick {
			c.report(*n.served)
			n.served, n.reported = nil, true
		}
	}
	switch r.Type {
	case history.FaultRecord:
		c.block(r, 1)
	case history.FaultEndRecord:
		c.block(r, -1)
	case history.RoleRecord:
		if n := c.node(r.Role.Node); n != nil {
			n.role = r.Role.Role
			c.reconsider(r.At)
			n.changed = r.At
		}
	case history.ReplyRecord:
		// Even a ping counts, as its answer tells a client that all is well with its session.
		if r.Op.Outcome == history.OK {
			c.answered(r.Op, r.Conn)
		}
	default:
	}
}

func (c *CutOff) node(id int) *standing {
	if id < 1 || id > len(c.nodes) {
		return nil
	}
	return &c.nodes[id-1]
}

func (c *CutOff) block(r history.Record, by int) {
	for _, route := range r.Fault.Does().Blocks {
		c.blocks[route] += by
	}
	c.reconsider(r.At)
}

func (c *CutOff) inTouch(a, b int) bool {
	return c.node(a).role != "down" && c.node(b).role != "down" && c.blocks[[2]int{a, b}] == 0 && c.blocks[[2]int{b, a}] == 0
}

// reconsider works out who is cut off, now that a route or a process has changed.
func (c *CutOff) reconsider(at time.Duration) {
	var leaders []int
	for leader := 1; leader <= c.Voters; leader++ {
		votes := 0
		for voter := 1; voter <= c.Voters; voter++ {
			if c.inTouch(leader, voter) {
				votes++
			}
		}
		if 2*votes > c.Voters {
			leaders = append(leaders, leader)
		}
	}
	for i := range c.nodes {
		n := &c.nodes[i]
		cutOff := n.role != "down" && !slices.ContainsFunc(leaders, func(leader int) bool { return c.inTouch(leader, i+1) })
		switch {
		case cutOff && n.since == 0:
			n.since, n.bound = at, c.bound(at)
		case !cutOff && n.since != 0:
			if c.ran(n.since, at) > n.bound {
				c.Judged++
			}
			n.since, n.served, n.reported = 0, nil, false
		}
	}
}

// bound allows for a leader to give its followers up, and then for them to give it up.
// A peer that may have been joining gets longer.
func (c *CutOff) bound(at time.Duration) time.Duration {
	bound := 2 * (c.SyncLimit + c.tick)
	if slices.ContainsFunc(c.nodes, func(n standing) bool {
		return n.role == "looking" || n.role == "unreachable" || n.changed > at-c.SyncLimit
	}) {
		bound += c.InitLimit
	}
	return bound
}

func (c *CutOff) answered(op *history.Op, conn *history.Conn) {
	n := c.node(conn.Node)
	if n == nil || n.since == 0 || n.served != nil || n.reported || op.Call <= n.since+n.bound {
		return
	}
	if conn.Opened > n.since+n.bound {
		return // it may be of after the healing, which is recorded only once it is done
	}
	since := c.quietSince(n.since, op.Call, func(f *fault) bool {
		return !f.Stops && len(f.Blocks) == 0 && !c.bystander(f, conn.Node, n.since, op.Call)
	})
	if c.ran(since, op.Call) > n.bound {
		n.served = &Violation{Rule: ServedWhileCutOff, At: op.Return, Nodes: []int{conn.Node}, Ops: []int{op.ID}, Message: fmt.Sprintf(
			"Node %d still served a client %v after it was cut off from every quorum, and must stop within %v.", conn.Node, round(op.Call-n.since), n.bound)}
	}
}
