package host

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/streams"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
)

// rebindPause is the rest before a port that a change of membership asks for is tried again.
const rebindPause = 200 * time.Millisecond

// topology is who the peers are and which have links. It is the node's server.Topology, and safe for any goroutine.
type topology struct {
	mu     sync.Mutex
	sought []member.Member
	// adopted is a membership that has yet to be acted on.
	adopted *member.List
	// links counts the connections to each peer.
	links   map[int]int
	changed chan struct{}
}

func newTopology(members []member.Member) *topology {
	t := &topology{links: map[int]int{}, changed: make(chan struct{}, 1)}
	t.Seek(members)
	return t
}

func (t *topology) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (t *topology) Seek(members []member.Member) { t.update(func() { t.sought = members }) }

func (t *topology) Adopt(list member.List) { t.update(func() { t.adopted = &list }) }

func (t *topology) take() (sought []member.Member, adopted *member.List) {
	t.mu.Lock()
	defer t.mu.Unlock()
	adopted, t.adopted = t.adopted, nil
	return t.sought, adopted
}

func (t *topology) find(id int) (member.Member, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.sought, func(m member.Member) bool { return m.ID == id }); i >= 0 {
		return t.sought[i], true
	}
	return member.Member{ID: id}, false
}

func (t *topology) countLink(id, change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.links[id] += change; t.links[id] == 0 {
		delete(t.links, id)
	}
}

// linked reports whether a peer has a link, and how many peers do.
func (t *topology) linked(id int) (linked bool, peers int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.links[id] > 0, len(t.links)
}

// followTopology keeps a dialler for each peer, and this server's ports and files in step with its membership.
func (h *host) followTopology(ctx context.Context) {
	diallers := map[int]context.CancelFunc{}
	var retry <-chan time.Time
	var self member.Member
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.topology.changed:
		case <-retry:
		}
		sought, adopted := h.topology.take()
		h.dialOnly(ctx, diallers, sought)
		moved := retry != nil
		// A server that is left out keeps its ports and its files, so that it can start and join again.
		if adopted != nil {
			if listed, ok := adopted.Find(h.cfg.Node.ID); ok {
				self, moved = listed, true
				if err := h.cfg.StoreMembers(*adopted); err != nil {
					h.log.Warn("cannot write the membership beside zoo.cfg, though the data directory has it", "error", err)
				}
			}
		}
		if retry = nil; moved {
			if err := h.movePorts(ctx, self); err != nil {
				h.loop.complaints.warn("cannot listen where the membership says, and will keep trying", "error", err)
				retry = time.After(rebindPause)
			}
		}
	}
}

func (h *host) dialOnly(ctx context.Context, diallers map[int]context.CancelFunc, sought []member.Member) {
	for id, stop := range diallers {
		if !slices.ContainsFunc(sought, func(m member.Member) bool { return m.ID == id }) {
			stop()
			delete(diallers, id)
		}
	}
	for _, m := range sought {
		if diallers[m.ID] == nil && streams.Dials(&h.cfg.Node, m.ID) {
			wanted, stop := context.WithCancel(ctx)
			diallers[m.ID] = stop
			h.tasks.Go(func() { h.keepLink(ctx, wanted, m.ID) })
		}
	}
}

func (h *host) movePorts(ctx context.Context, self member.Member) error {
	client, secure := h.cfg.ClientAddresses(self)
	err := errors.Join(h.listenOn(ctx, h.peerPort, h.quorumAddresses(self)...), h.listenOn(ctx, h.clientPort, client))
	if h.securePort != nil {
		return errors.Join(err, h.listenOn(ctx, h.securePort, secure))
	}
	if secure != "" {
		h.loop.complaints.warn("the membership gives this server a TLS port, which it opens at its next start", "address", secure)
	}
	return err
}
