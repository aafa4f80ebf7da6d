package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/zk"
)

// chores is the driver's own record of a process's housekeeping. A server that neglects that
// works for hours, and then runs out of disk, files or sockets, or takes a day to start.
type chores struct {
	// now is the node's monotonic time in its last turn.
	now time.Duration
	// frames counts those sent to clients.
	frames  int64
	clients map[server.ConnID]sending
	// pruneAt is the size at which clients next loses the connections that have ended.
	pruneAt int
	// jobs are those of whose end the node has not heard.
	jobs int
	// logged is where the log ended when its last job began, at appendingSince. That is zero unless the job appends and is under way.
	logged         zk.Zxid
	appendingSince time.Duration
	// applied is all that the node has applied, and unsaved the part since the last snapshot began.
	applied, unsaved amount
	// snapshots counts those begun.
	snapshots int64
	// restedSweeps have certainly passed since the node last applied or wrote anything, the last of them by restedAt.
	restedSweeps int
	restedAt     time.Duration
	// refused is a call that the disk has failed, if any.
	refused string
	// wrote is set by the first job, and closed by an orderly stop, which recorded all through closedWith as committed.
	wrote, closed bool
	closedWith    zk.Zxid
	// adopted is the version of the last membership that the node passed on, and unrecorded is set until its log's next job.
	adopted    zk.Zxid
	unrecorded bool
}

type amount struct{ transactions, bytes int64 }

func (a *amount) add(p zk.Proposal) {
	a.transactions++
	a.bytes += int64(len(p.Payload))
}

type sending struct {
	frames int64
	last   time.Duration
}

// sweepsToSeal is two for a node to see that its log is at rest, and one to spare.
const sweepsToSeal = 3

func (c *chores) beginTurn(node *server.Node, now, tick time.Duration) {
	if len(c.clients) >= c.pruneAt {
		open := map[server.ConnID]sending{}
		for _, conn := range node.Connections() {
			open[conn.ID] = c.clients[conn.ID]
		}
		c.clients, c.pruneAt = open, 2*len(open)+100
	}
	if c.now = now; now-c.restedAt >= tick/2 {
		c.restedSweeps, c.restedAt = c.restedSweeps+1, now
	}
}

func (c *chores) stir() { c.restedSweeps, c.restedAt = 0, c.now }

func (c *chores) sent(conn server.ConnID) {
	c.frames++
	c.clients[conn] = sending{c.clients[conn].frames + 1, c.now}
}

func (c *chores) beginLogJob(logged zk.Zxid, serving bool) {
	if serving && logged > c.logged && c.wrote {
		c.appendingSince = c.now
	}
	c.logged = logged
}

// sealed reports whether the log must say by now how far it is synced, and how far committed.
func (p *process) sealed() (committed zk.Zxid, sealed bool) {
	switch c := &p.chores; {
	case p.node == nil || p.config.NoSync:
	case c.closed:
		return c.closedWith, true
	case c.wrote && c.jobs == 0 && c.restedSweeps >= sweepsToSeal && !p.inTurn && !p.stopping:
		return p.node.Status().Zxid, true
	}
	return 0, false
}

func (w *promises) neglected(p *process, format string, args ...any) {
	w.broken(ruleChoreNeglected, "Node %d %s.", p.config.ID, fmt.Sprintf(format, args...))
}

func (w *promises) checkChores(p *process, status server.Status, conns []server.ConnStatus) {
	c := &p.chores
	for _, conn := range conns {
		if silence := c.now - c.clients[conn.ID].last; conn.Session != 0 && conn.Queued == 0 && silence > conn.Timeout+p.config.Tick {
			w.neglected(p, "kept a connection that had been silent for %v, with a timeout of %v", silence, conn.Timeout)
		}
	}
	if !p.config.Reconfig && status.Role != server.Looking && (status.Role == server.Observing) != slices.Contains(p.config.Observers, p.config.ID) {
		w.neglected(p, "calls itself %s, and the observers are %v", status.Role, p.config.Observers)
	}
	if p.config.Reconfig && status.Role == server.Leader && status.Zxid == max(p.node.LastLogged(), w.committed) {
		w.checkMembers(p, status.Members)
	}
	switch {
	case c.closed && p.filing.open > 0:
		w.neglected(p, "stopped with %d files open", p.filing.open)
	case c.jobs > 0 || p.stopping:
	case p.filing.open != 1:
		w.neglected(p, "had %d files open at rest, and needs only its log", p.filing.open)
	case status.Role != server.Looking && (c.unsaved.transactions > int64(p.config.SnapCount) || c.unsaved.bytes > p.config.SnapBytes):
		w.neglected(p, "had begun no snapshot after %d transactions of %d bytes", c.unsaved.transactions, c.unsaved.bytes)
	}
}

// checkDisk follows each turn. A node whose disk fails must stop. One whose disk hangs must
// give up its role or be dismissed, so that its clients and its peers go on without it.
func (w *promises) checkDisk(p *process) {
	c, config := &p.chores, &p.config
	if c.refused != "" && p.jobs == 0 && c.jobs == 0 {
		w.neglected(p, "went on after its disk had failed to %s", c.refused)
	}
	if c.appendingSince == 0 || !p.status.Serving() {
		return
	}
	waited := c.now - c.appendingSince
	givesUp := waited > time.Duration(config.InitLimit+1)*config.Tick && !config.Reconfig && len(config.Voters) > 1
	dismissed := waited > time.Duration(config.SyncLimit+2)*config.Tick && !p.leads() && w.inTouch(p, p.linkedTo(p.allegiance.leader))
	if givesUp || dismissed {
		w.neglected(p, "went on serving after it had waited %v for its disk", waited)
	}
}

// checkMembers is for a node that can know of no other membership than the one that it has applied.
func (w *promises) checkMembers(p *process, text string) {
	list, _ := member.ParseList(text) // nonsense has no members, and so is noticed
	if p.chores.adopted != list.Version {
		w.neglected(p, "has the membership of %v, and passed on that of %v", list.Version, p.chores.adopted)
	}
	for id := 1; id < len(p.peers); id++ {
		if _, listed := list.Find(id); listed != p.peers[id].sought {
			w.neglected(p, "has the membership %q, and is wrong about wanting a link to node %d", text, id)
		}
	}
}

// checkRecorded follows the first job after a change of membership. The old voters may now be shut down, so a restart must find it decided.
func (w *promises) checkRecorded(p *process, version zk.Zxid) {
	if w.waived || p.dead || version == 0 || !w.auditor.affords(p.cluster.now(), urgent) {
		return
	}
	durable, names := p.drive.fs.Durable()
	found, err := p.readContents(durable)
	if w.auditor.credit -= costOfLook(names) + found.bytes; err == nil && found.committed < version {
		w.neglected(p, "went on without a durable record that the membership of %v was committed", version)
	}
}

// requireMark is for what a node has just done. Triggers and the other checks go by its saying so.
func (w *promises) requireMark(p *process, mark server.Mark) {
	if !p.dead && p.lastMark != mark {
		w.neglected(p, "did not log %q", mark)
	}
}

// reached follows a node's snapshots, and looks at its files when it has just tidied them.
func (w *promises) reached(p *process, mark server.Mark) {
	if w.waived {
		return
	}
	switch c, f := &p.chores, &p.filing; mark {
	case server.MarkRecovered:
		w.checkLeftovers(p)
	case server.MarkElected:
		w.elected(p)
	case server.MarkFilesKept:
		f.keeps = true
	case server.MarkServing:
		if f.keeps {
			w.checkKept(p)
		}
	case server.MarkTrunc:
		f.reasons++
	case server.MarkSnap:
		c.unsaved, f.stored = amount{}, 0
		f.reasons++
	case server.MarkSnapshotStarted:
		c.unsaved = amount{}
		f.reasons++
		if c.snapshots++; c.snapshots > c.applied.transactions/int64(max(p.config.SnapCount/2, 1))+c.applied.bytes/max(p.config.SnapBytes, 1) {
			w.neglected(p, "has begun %d snapshots in %d transactions of %d bytes", c.snapshots, c.applied.transactions, c.applied.bytes)
		}
	case server.MarkSnapshotStored:
		// Listing the files costs as much as they are many, and the first few purges are those at a boundary.
		if f.stored++; f.stored <= p.config.RetainSnapshots+3 || f.stored%8 == 0 {
			w.checkPurge(p)
		}
	}
}
