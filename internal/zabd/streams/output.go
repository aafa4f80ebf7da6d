package streams

import "github.com/zabotage/zabotage/internal/codec"

// Writable reports that a stream whose last write fell short has room again.
func (b *Board) Writable(s *Stream) {
	s.full = false
	b.touch(s)
}

func (b *Board) touch(s *Stream) {
	switch {
	case s.touched:
	case s.isPeer():
		b.touchedPeers = append(b.touchedPeers, s)
	default:
		b.touchedClients = append(b.touchedClients, s)
	}
	s.touched = true
}

func (b *Board) spares(s *Stream) *codec.Spares {
	if s.isPeer() {
		return &b.peerSpares
	}
	return &b.clientSpares
}

// queue adds to what the end of the turn will write, and returns the backlog.
func (b *Board) queue(s *Stream, data []byte) int {
	switch {
	case s.out == nil:
		b.setOutput(s, b.spares(s).Take())
	case s.written > len(s.out)/2:
		s.out, s.written = s.out[:copy(s.out, s.out[s.written:])], 0
	}
	b.setOutput(s, append(s.out, data...))
	b.touch(s)
	if b.outputBytes > b.OutputBytes {
		b.shed()
	}
	return s.backlog()
}

func (b *Board) emptyQueue(s *Stream) {
	b.spares(s).Give(s.out)
	b.setOutput(s, nil)
	s.written = 0
}

// Settle ends a turn. Only here are transports closed, so no descriptor is reused while a turn's events name it.
func (b *Board) Settle() {
	// Peers go first, since every write waits for them.
	b.touchedPeers = b.settle(b.touchedPeers)
	b.touchedClients = b.settle(b.touchedClients)
}

func (b *Board) settle(touched []*Stream) (emptied []*Stream) {
	for _, s := range touched {
		s.touched = false
		err := b.write(s)
		switch {
		case s.state == closing && (s.out == nil || err != nil):
			b.destroy(s)
		case err != nil || s.Transport.Want(s.ReadLimit() > 0, s.full) != nil:
			b.news = append(b.news, func() { b.Drop(s) })
		case s.state == closing && !s.lingering:
			s.lingering = true
			s.Transport.DropAfter(LingerTimeout)
		}
	}
	clear(touched)
	return touched[:0]
}

func (b *Board) write(s *Stream) error {
	if s.out == nil || s.full {
		return nil
	}
	n, err := s.Transport.Write(s.out[s.written:])
	if err != nil {
		return err
	}
	if s.written += n; s.written < len(s.out) {
		s.full = true
		return nil
	}
	b.emptyQueue(s)
	if s.owesDrained && s.state == live {
		s.owesDrained = false
		b.news = append(b.news, func() { b.Node.ClientDrained(s.id) })
	}
	return nil
}
