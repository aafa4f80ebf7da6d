package streams

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zabotage/zabotage/internal/zabd/server"
)

// shed brings the memory that holds clients' unread output back within its budget.
// It leaves a quarter free, so that the walk over every stream stays rare.
func (b *Board) shed() {
	var unread []*Stream
	for _, id := range slices.Sorted(maps.Keys(b.all)) {
		s := b.all[id]
		if s.isPeer() || s.out == nil {
			continue
		}
		// What this turn has made has not been offered yet, and must not count against a client.
		b.Writable(s)
		if err := b.write(s); err != nil || s.out != nil {
			unread = append(unread, s)
		}
	}
	slices.SortStableFunc(unread, func(x, y *Stream) int { return cmp.Compare(y.backlog(), x.backlog()) })
	for _, s := range unread {
		if b.outputBytes <= b.OutputBytes/4*3 {
			return
		}
		b.Complain(string(server.MarkConnectionAbused), "client", s.Remote.String(), "unreadBytes", s.backlog(),
			"reason", "clients' unread output has reached zabd.outputBytes, and this one has the most")
		if s.state == live {
			// This is within a call from the node, which must hear later.
			b.news = append(b.news, func() { b.Node.ClientClosed(s.id) })
		}
		b.abandon(s)
	}
}

// setOutput replaces a stream's buffer, and counts the memory if it is a client's.
func (b *Board) setOutput(s *Stream, out []byte) {
	if !s.isPeer() {
		b.outputBytes += cap(out) - cap(s.out)
	}
	s.out = out
}
