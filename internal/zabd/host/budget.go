package host

import (
	"cmp"
	"slices"

	"github.com/zabotage/zabotage/internal/zabd/server"
)

// shed brings the memory that holds clients' unread output back within its budget.
// It leaves a quarter free, so that the walk over every socket stays rare.
func (l *loop) shed() {
	var unread []*socket
	for _, s := range l.sockets {
		if s.isPeer() || s.out == nil {
			continue
		}
		// What this turn has made has not been offered yet, and must not count against a client.
		s.full = false
		l.touch(s)
		if err := l.write(s); err != nil || s.out != nil {
			unread = append(unread, s)
		}
	}
	slices.SortFunc(unread, func(a, b *socket) int { return cmp.Compare(b.backlog(), a.backlog()) })
	for _, s := range unread {
		if l.outputBytes <= l.cfg.OutputBytes/4*3 {
			return
		}
		l.complaints.warn(string(server.MarkConnectionAbused), "client", s.remote.String(), "unreadBytes", s.backlog(),
			"reason", "clients' unread output has reached zabd.outputBytes, and this one has the most")
		if s.state == live {
			// This is within a call from the node, which must hear later.
			l.news = append(l.news, func() { l.node.ClientClosed(s.id) })
		}
		l.abandon(s)
	}
}

// setOutput replaces a socket's buffer, and counts the memory if it is a client's.
func (l *loop) setOutput(s *socket, out []byte) {
	if !s.isPeer() {
		l.outputBytes += cap(out) - cap(s.out)
	}
	s.out = out
}

func (s *socket) backlog() int { return len(s.out) - s.written }
