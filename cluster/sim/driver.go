package sim

import (
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

// driver is a process as its node sees it. Each effect is a step before which the process can die.
type driver process

// alive counts one step, and reports whether the process lived to take it.
func (d *driver) alive() bool { return (*process)(d).step() }

func (d *driver) SendClient(conn server.ConnID, frames []byte) (backlog int) {
	s := d.clients[conn]
	if s == nil || !d.alive() {
		return 0
	}
	s.socket.write(frames)
	backlog = s.socket.backlog()
	s.owesDrained = s.owesDrained || backlog > server.ClientHighWater
	return backlog
}

func (d *driver) PauseClient(conn server.ConnID, paused bool) {
	if s := d.clients[conn]; s != nil {
		s.paused = paused
		if !paused {
			s.notify()
		}
	}
}

func (d *driver) CloseClient(conn server.ConnID) {
	if s := d.clients[conn]; s != nil && d.alive() {
		s.close()
	}
}

func (d *driver) SendPeer(peer int, frames []byte) {
	if link := d.peers[peer].link; link != nil && d.alive() {
		link.socket.write(frames)
	}
}

func (d *driver) ClosePeer(peer int) {
	if link := d.peers[peer].link; link != nil && d.alive() {
		// Closing a link drops what was queued for it.
		if d.dice.percent(25) {
			link.socket.loseSomeUnsent()
		}
		link.close()
	}
}

func (d *driver) Start(job *server.Job) {
	if !d.alive() {
		return
	}
	p := (*process)(d)
	if job.Background {
		p.snapshotJobs++
	}
	p.background(func() {
		job.Run()
		if job.Background {
			p.snapshotJobs--
		}
		p.post(jobDone{job})
	})
}

func (d *driver) Fail(err error) { (*process)(d).exit(err.Error()) }

type jobDone struct{ job *server.Job }

func (j jobDone) tell(node *server.Node) { node.JobDone(j.job) }

// observer is a process as it watches its node.
type observer process

func (o *observer) Reached(mark server.Mark) {
	if o.dead {
		return
	}
	o.cluster.reached[string(mark)]++
	if r := o.cluster.rehearsal; r != nil {
		r.reached(o.config.ID, mark)
	}
}

func (o *observer) RoleChanged(role server.Role, epoch zk.Epoch) {
	if o.dead || o.cluster.rehearsal != nil {
		return
	}
	status := cluster.Status{Role: cluster.Role(role)}
	if status.Serving() {
		status.Epoch = epoch
	}
	if role == server.Leader {
		o.cluster.invariants.led(o.config.ID, epoch)
	}
	(*process)(o).setStatus(status)
}

func (o *observer) Applied(previous zk.Zxid, proposal zk.Proposal, checksum func() uint64) {
	switch r := o.cluster.rehearsal; {
	case o.dead:
	case r != nil:
		r.forks.applied((*process)(o), previous, proposal, checksum)
	default:
		o.cluster.invariants.applied(o.config.ID, previous, proposal, checksum)
	}
}
