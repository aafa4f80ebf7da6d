package streams

import (
	"fmt"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
)

// Dials reports whether a server dials a member. Those with higher ids dial those with lower ones. Where the
// membership can change, a server may be unknown to one with a higher id, so it dials those too, less eagerly.
func Dials(cfg *server.Config, peer int) bool {
	return peer < cfg.ID || peer > cfg.ID && cfg.Reconfig
}

// Admit says why a server may not take a link from a peer, given how many it has.
func Admit(cfg *server.Config, peer int, listed bool, links int) error {
	switch {
	case peer == cfg.ID, peer == Client, !cfg.Reconfig && (!listed || peer < cfg.ID):
		return fmt.Errorf("server %d is not one that should dial this one: compare the server.N lines and myid", peer)
	case !listed && links >= member.Most:
		return fmt.Errorf("server %d is not a member, and there are %d links already", peer, links)
	}
	return nil
}

// GreetingTimeout is how long a link has to connect and to exchange hellos. A peer that loses
// power in the middle stays silent, and one that is slower than initLimit could not catch up anyway.
func GreetingTimeout(cfg *server.Config) time.Duration {
	return min(time.Duration(cfg.InitLimit)*cfg.Tick, HandshakeTimeout)
}

// Pauses gives the rests between attempts to dial one peer, each twice the last up to the longest.
type Pauses struct {
	// Opening comes before the first attempt, and Longest also between looks at a peer that has a link.
	Opening, Longest time.Duration
	first, next      time.Duration
}

// NewPauses leaves the first try to the higher id. Two links made at once would replace each other.
func NewPauses(cfg *server.Config, peer int) Pauses {
	if peer > cfg.ID {
		return Pauses{Opening: 250 * time.Millisecond, first: 250 * time.Millisecond, Longest: 2 * time.Second}
	}
	return Pauses{first: 5 * time.Millisecond, Longest: 100 * time.Millisecond}
}

// Next is the rest after an attempt has failed, or its link has ended.
func (p *Pauses) Next() time.Duration {
	p.next = min(max(2*p.next, p.first), p.Longest)
	return p.next
}

// Linked starts again from the shortest.
func (p *Pauses) Linked() { p.next = 0 }
