package sim

import (
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zabd/streams"
	"github.com/zabotage/zabotage/zk"
)

// driver is a process as its node sees it. What the node sends goes to the board, which writes it at the end of the turn.
type driver struct {
	*streams.Board
	process *process
}

func (d *driver) SendPeer(peer int, frame []byte) {
	p, c := d.process, d.process.cluster
	c.promises.sent(p, peer, frame)
	if p.peers[peer].spoke = c.now(); c.tamper != nil {
		frame = c.tamper(p, peer, frame)
	}
	d.Board.SendPeer(peer, frame)
}

func (d *driver) SendClient(conn server.ConnID, frames []byte) int {
	p := d.process
	if p.expectsInspector && p.chores.clients[conn].frames == 0 {
		p.noteHandshake(conn)
	}
	p.chores.sent(conn)
	return d.Board.SendClient(conn, frames)
}

func (d *driver) CloseClient(conn server.ConnID) {
	d.process.inspected.closed(d.process, conn)
	d.Board.CloseClient(conn)
}

func (d *driver) ClosePeer(peer int) {
	d.process.cluster.promises.requireMark(d.process, server.MarkLinkDropped)
	d.Board.ClosePeer(peer)
}

// Start is a step before which the process can die.
func (d *driver) Start(job *server.Job) {
	p := d.process
	if !p.step() {
		return
	}
	done := jobDone{job: job, process: p}
	if job.Background {
		if p.snapshotJobs++; p.snapshotJobs > 1 {
			p.cluster.promises.neglected(p, "writes two snapshots at once")
		}
	} else {
		p.writingSince, p.strandedLooks = p.cluster.now(), 0
		p.chores.beginLogJob(p.node.LastLogged(), p.status.Serving())
		if p.chores.unrecorded {
			done.records, p.chores.unrecorded = p.chores.adopted, false
		}
	}
	p.chores.jobs++
	p.background(func() {
		job.Run()
		if job.Background {
			p.snapshotJobs--
		}
		p.post(done)
	})
}

func (d *driver) Fail(err error) { d.process.exit(err.Error()) }

type jobDone struct {
	job     *server.Job
	process *process
	// records is the version of a membership that the job was to record as committed, if any.
	records zk.Zxid
}

func (j jobDone) tell(node *server.Node) {
	p := j.process
	p.chores.jobs--
	p.chores.wrote = true
	p.chores.stir()
	node.JobDone(j.job)
	if j.job.Background {
		p.cluster.promises.requireMark(p, server.MarkSnapshotStored)
	} else {
		p.noteSlowDisk()
		p.writingSince, p.chores.appendingSince = 0, 0
	}
	p.cluster.promises.checkRecorded(p, j.records)
}

// observer is a process as it watches its node.
type observer process

func (o *observer) Reached(mark server.Mark) {
	if o.dead {
		return
	}
	if mark != server.MarkExpiryInterrupt { // which follows the reason for stepping down
		o.lastMark = mark
	}
	o.cluster.reached[string(mark)]++
	o.cluster.promises.reached((*process)(o), mark)
	if r := o.cluster.rehearsal; r != nil {
		r.reached(o.config.ID, mark)
	}
}

func (o *observer) RoleChanged(role server.Role, epoch zk.Epoch) {
	if o.dead || o.cluster.rehearsal != nil {
		return
	}
	p, status := (*process)(o), cluster.Status{Role: cluster.Role(role)}
	if status.Serving() {
		status.Epoch, p.strandedLooks = epoch, 0
		p.allegiance.epoch = epoch
	}
	if role == server.Leader {
		o.cluster.invariants.led(o.config.ID, epoch)
		o.cluster.promises.beganToLead(p, epoch)
	} else if p.leads() {
		o.cluster.promises.stepsDown(p, p.lastMark)
	}
	p.setStatus(status)
}

func (o *observer) Applied(previous zk.Zxid, proposal zk.Proposal, checksum func() uint64) {
	o.chores.applied.add(proposal)
	o.chores.unsaved.add(proposal)
	o.chores.stir()
	switch r := o.cluster.rehearsal; {
	case o.dead:
	case r != nil:
		r.forks.applied((*process)(o), previous, proposal, checksum)
	default:
		o.cluster.invariants.applied(o.config.ID, previous, proposal, checksum)
		o.cluster.promises.applied((*process)(o), proposal.Zxid)
	}
}

func (o *observer) Barrier(confirmed bool) { o.cluster.promises.barrier((*process)(o), confirmed) }
