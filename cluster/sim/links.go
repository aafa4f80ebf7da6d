package sim

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/streams"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/sched"
)

// peer is a process's dealings with one other server.
type peer struct {
	// sought says that the node wants a link to it.
	sought bool
	// link is the stream that the board has, and dialling one of this process's own that it has not yet.
	link, dialling *stream
	greeted        bool
	// heard and spoke are when the link last carried something each way.
	heard, spoke time.Duration
	said         chatter
	// hasLooked and hasVoted say that it has ever told this process that it looks for a leader, and that it wants this one.
	hasLooked, hasVoted bool
	// timer starts the next dial.
	timer  *sched.Timer
	pauses streams.Pauses
}

// topology is a process as its node's server.Topology.
type topology process

func (t *topology) Seek(members []member.Member) {
	for _, m := range members {
		if !slices.Equal(m.Endpoints, lineOf(m.ID).Endpoints) {
			t.cluster.promises.neglected((*process)(t), "looks for node %d at %v", m.ID, m.Endpoints)
		}
	}
	(*process)(t).seek(func(id int) bool {
		return slices.ContainsFunc(members, func(m member.Member) bool { return m.ID == id })
	})
}

// Adopt only takes note, as addresses never change and there is no zoo.cfg to rewrite.
func (t *topology) Adopt(list member.List) {
	t.chores.adopted, t.chores.unrecorded = list.Version, true
}

func (p *process) seek(wanted func(id int) bool) {
	for id := 1; id < len(p.peers); id++ {
		to := &p.peers[id]
		was := to.sought
		if to.sought = wanted(id); to.sought && !was {
			to.pauses = streams.NewPauses(&p.config, id)
			p.redial(id, to.pauses.Opening)
		}
	}
}

func (p *process) redial(id int, after time.Duration) {
	to := &p.peers[id]
	if !streams.Dials(&p.config, id) {
		return
	}
	if to.timer == nil {
		to.timer = p.cluster.scheduler.NewTimer(func() { p.dialPeer(id) })
	}
	to.timer.Reset(after + p.dice.upTo(after/8))
}

func (p *process) dialPeer(id int) {
	to, n := &p.peers[id], &p.cluster.network
	if p.dead || p.stopping || !to.sought || to.link != nil || to.dialling != nil {
		return
	}
	// A refusal that nobody could notice is not worth simulating.
	far := n.hosts[id]
	if p.paused || far.listener == nil && !far.off && len(n.routes[p.config.ID][id].damage) == 0 {
		p.redial(id, to.pauses.Next())
		return
	}
	to.dialling, to.greeted = p.newStream(id), false
	to.dialling.socket = n.connect(p.config.ID, id, to.dialling)
}

func (p *process) linkEnded(s *stream) {
	to := &p.peers[s.carried.Peer]
	switch s {
	case to.link:
		to.link = nil
	case to.dialling:
		to.dialling = nil
	default:
		return
	}
	p.redial(s.carried.Peer, to.pauses.Next())
}

// greet takes the exchange of hellos as far as it can go. The dialler speaks first.
func (s *stream) greet() {
	p, id := s.process, s.carried.Peer
	to := &p.peers[id]
	dialled := to.dialling == s
	if dialled && !to.greeted && s.socket.open() {
		to.greeted = streams.NewHello(&p.config, id).Send(s) == nil
	}
	unread := bytes.NewReader(s.socket.unread())
	theirs, err := streams.ReadHello(unread, p.config.ID)
	if (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) && !s.socket.ended && !s.overdue {
		return
	}
	if err == nil && !dialled {
		_, links, _ := p.board.Counts()
		if err = streams.Admit(&p.config, theirs.From, to.sought, links); err == nil {
			err = streams.NewHello(&p.config, id).Send(s)
		}
	}
	if err != nil {
		s.Close()
		return
	}
	s.socket.take(int(unread.Size()) - unread.Len())
	s.DropAfter(0)
	if to.link != nil {
		p.cluster.reached[pathLinkReplaced]++
	}
	if to.link = s; dialled {
		to.dialling = nil
		to.pauses.Linked()
	}
	to.heard, to.said, p.strandedLooks = p.cluster.now(), chatter{}, 0
	s.adopt()
}
