package sim

import (
	"bytes"
	"encoding/binary"
	"time"
)

// A message that says nothing new, or too much at once, does no harm in a short run, and fills a busy ensemble's links.

// chatter is what a process last said on one link, for each kind of message that is only sent as news.
type chatter struct {
	status, ack, commit, ping, members []byte
	// repeats counts the copies of status since it was new.
	repeats int
	since   time.Duration
	// follows is set from asking to follow until leaving.
	follows bool
}

func (w *promises) checkChatter(p *process, to int, m *message, frame []byte) {
	said := &p.peers[to].said
	repeats := func(last *[]byte) bool {
		same := bytes.Equal(*last, frame)
		*last = append((*last)[:0], frame...)
		return same
	}
	var idle bool
	switch m.kind {
	case statusKind:
		if said.repeats++; !repeats(&said.status) {
			said.repeats, said.since = 0, p.chores.now
		}
		idle = time.Duration(said.repeats-1)*(p.config.Tick/2) > p.chores.now-said.since
		if said.follows && m.role != followingRole {
			w.neglected(p, "stopped following node %d, and did not tell it", to)
		}
	case followerInfoKind, leaveKind:
		said.follows = m.kind == followerInfoKind
	case ackKind:
		idle = repeats(&said.ack)
	case commitKind:
		idle = repeats(&said.commit)
	case pingKind:
		idle = repeats(&said.ping)
	case membersKind:
		idle = repeats(&said.members)
	case requestKind, noticeKind:
		idle = len(m.body) == 0
	case proposeKind:
		// Only the last proposal may go past the size.
		const lengthAt, payloadAt = 8, 12
		for at := 0; at < len(m.body); at += payloadAt + int(binary.BigEndian.Uint32(m.body[at+lengthAt:])) {
			if at >= p.config.ChunkBytes {
				w.neglected(p, "sent %d bytes of proposals in one message", len(m.body))
			}
		}
	}
	if idle {
		w.neglected(p, "sent node %d a message of kind %d that said nothing new", to, m.kind)
	}
}
