package sim

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/sched"
)

// socket is one end of a connection. As with TCP, the other end gets a prefix of
// what was written, and nothing overtakes a packet that is lost or late.
type socket struct {
	network *network
	host    *host
	far     *socket
	// route carries this end's packets, and back those of the far end.
	route, back *route
	// owner is told whenever there is something to notice.
	owner interface{ notify() }

	// The far end writes straight into inbox. The first arrived bytes of it are
	// here, the first taken of those have been read, and the rest are in flight.
	inbox          []byte
	taken, arrived int

	// unsent is this end's packets in flight, in order. The timer is set for the first.
	unsent  []packet
	timer   *sched.Timer
	backoff time.Duration
	// unacknowledged counts the packets delivered since the way back was blocked.
	unacknowledged int

	// dialler is the id of the server that opened the connection, or 0 for a client.
	dialler int
	// ended means that nothing more will arrive, and closed that the owner has let go.
	established, ended, closed bool
	// awaitsRoom says that the owner wants to hear when the far end reads.
	awaitsRoom bool
}

type packetKind uint8

const (
	data packetKind = iota
	connect
	accept
	finish // a FIN or a reset
)

type packet struct {
	kind  packetKind
	bytes int
	due   time.Duration
}

const (
	// window is how many packets get through while no acknowledgement does.
	window = 32
	// mostBackoff bounds the wait for a retransmission, in units of the first.
	mostBackoff = 8
)

// connect starts a handshake. The owner is told when it is established or has ended.
func (n *network) connect(from, to int, owner interface{ notify() }) *socket {
	pair := new([2]socket)
	near, far := &pair[0], &pair[1]
	out, in := &n.routes[from][to], &n.routes[to][from]
	*near = socket{network: n, host: n.hosts[from], far: far, route: out, back: in, owner: owner}
	// The far end counts as closed until a process accepts it.
	*far = socket{network: n, host: n.hosts[to], far: near, route: in, back: out, dialler: from, closed: true}
	near.host.add(near)
	near.send(connect, 0)
	return near
}

func (s *socket) open() bool { return s.established && !s.ended && !s.closed }

func (s *socket) write(p []byte) {
	if !s.open() || len(p) == 0 {
		return
	}
	s.far.inbox = append(s.far.inbox, p...)
	n, left := s.network, len(p)
	for left > 1 && n.dice.percent(min(n.cluster.options.SplitPercent, 90)) {
		piece := 1 + n.dice.IntN(left-1)
		s.send(data, piece)
		left -= piece
	}
	s.send(data, left)
}

// unread is what has arrived and has not been taken.
func (s *socket) unread() []byte { return s.inbox[s.taken:s.arrived] }

func (s *socket) readable() bool { return s.arrived > s.taken || s.ended }

// take consumes bytes, after which slices from unread are no longer good.
func (s *socket) take(count int) {
	s.taken += count
	if 2*s.taken >= len(s.inbox) {
		s.inbox = s.inbox[:copy(s.inbox, s.inbox[s.taken:])]
		s.arrived -= s.taken
		s.taken = 0
	}
	if s.far.awaitsRoom {
		s.far.owner.notify()
	}
}

// backlog is how much of what this end wrote the far end has yet to read.
func (s *socket) backlog() int { return len(s.far.inbox) - s.far.taken }

// close lets go of the socket. What was written is still delivered.
func (s *socket) close() {
	if s.closed {
		return
	}
	if s.open() {
		s.send(finish, 0)
	} else if !s.established {
		s.dropUnsent(0)
	}
	s.closed = true
}

// fail ends the connection at this end, after what has already arrived.
func (s *socket) fail() {
	if !s.ended && !s.closed {
		s.ended = true
		s.owner.notify()
	}
}

func (s *socket) send(kind packetKind, bytes int) {
	v := s.network.cluster.scheduler
	travel := s.network.travel(s.route)
	p := packet{kind: kind, bytes: bytes, due: v.Now() + travel}
	if len(s.unsent) == 0 {
		if s.timer == nil {
			s.timer = v.NewTimer(s.deliver)
		}
		s.timer.Reset(travel)
	} else if last := &s.unsent[len(s.unsent)-1]; kind == data && last.kind == data && p.due <= last.due {
		last.bytes += bytes
		return
	}
	s.unsent = append(s.unsent, p)
}

// loseSomeUnsent keeps only a prefix of the data in flight, as when its sender dies.
func (s *socket) loseSomeUnsent() {
	keep := s.network.dice.IntN(len(s.unsent) + 1)
	if end := slices.IndexFunc(s.unsent, func(p packet) bool { return p.kind == finish }); end >= 0 {
		keep = min(keep, end)
	}
	if s.backoff > 0 {
		keep = 0
	}
	s.dropUnsent(keep)
}

func (s *socket) dropUnsent(keep int) {
	for _, p := range s.unsent[keep:] {
		s.far.inbox = s.far.inbox[:len(s.far.inbox)-p.bytes]
	}
	s.unsent = s.unsent[:keep]
	if keep == 0 && s.timer != nil {
		s.timer.Stop()
		s.backoff = 0
	}
}

// deliver runs when the first packet in flight is due.
func (s *socket) deliver() {
	now, done := s.network.cluster.now(), 0
	result := delivered
	for done < len(s.unsent) && s.unsent[done].due <= now {
		if result = s.fate(); result != delivered {
			break
		}
		s.backoff = 0
		s.far.receive(s.unsent[done])
		done++
	}
	s.unsent = slices.Delete(s.unsent, 0, done)
	switch {
	case result == rejected:
		s.dropUnsent(0)
		s.fail()
	case result == dropped && (s.host.off || s.ended || s.closed && s.far.closed):
		s.dropUnsent(0)
	case result == dropped:
		first := s.network.cluster.options.Retransmit
		s.backoff = min(max(2*s.backoff, first), mostBackoff*first)
		s.timer.Reset(s.backoff)
	case len(s.unsent) > 0:
		s.timer.Reset(s.unsent[0].due - now)
	}
}

func (s *socket) fate() fate {
	if len(s.route.damage) > 0 {
		if result := s.network.filter(s.route); result != delivered {
			return result
		}
	}
	if s.far.host.off {
		return dropped
	}
	if len(s.back.damage) == 0 || !s.back.blocked() {
		s.unacknowledged = 0
		return delivered
	}
	// The packet arrives, and it is the acknowledgement that meets the damage.
	s.network.filter(s.back)
	if s.unacknowledged == window {
		return dropped
	}
	s.unacknowledged++
	return delivered
}

func (s *socket) receive(p packet) {
	s.arrived += p.bytes
	switch {
	case p.kind == connect && s.host.listener != nil:
		s.established, s.closed = true, false
		s.host.add(s)
		s.host.listener.accept(s)
		s.send(accept, 0)
	case p.kind == finish:
		s.fail()
	case s.closed || s.ended:
		// Nobody will read this, so it is answered with a reset.
		s.arrived -= p.bytes
		s.inbox = slices.Delete(s.inbox, s.arrived, s.arrived+p.bytes)
		if last := len(s.unsent) - 1; last < 0 || s.unsent[last].kind != finish {
			s.send(finish, 0)
		}
	default:
		s.established = true
		s.owner.notify()
	}
}
