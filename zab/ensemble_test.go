package zab

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

// ensemble runs nodes whose links and disks move only when a test lets them.
type ensemble struct {
	t       *testing.T
	now     time.Duration
	config  Config
	members []*member // by id, from 1
	// links holds the messages on their way, for each direction of each link that is up.
	links map[[2]int][][]byte
	// stalled directions deliver nothing.
	stalled map[[2]int]bool
}

// member is a node's Host. Its application is the list of payloads applied.
type member struct {
	e    *ensemble
	id   int
	node *Node

	disk     memberDisk
	queue    []Write
	diskHeld bool

	applied []string
	leader  int
	// story is what it received and stored, in order.
	story []string
	steps []Step

	// configured is the voters' digits, if the membership can change, and sought what Seek last gave.
	configured string
	sought     []string
}

type memberDisk struct {
	Recovered
	snapshot []string
}

func newEnsemble(t *testing.T, voters, observers int, tune ...func(*Config)) *ensemble {
	e := &ensemble{t: t, links: map[[2]int][][]byte{}, stalled: map[[2]int]bool{}, config: Config{
		Heartbeat: 50 * time.Millisecond, SyncTimeout: 500 * time.Millisecond, InitTimeout: time.Second,
		RecentCount: 100, RecentBytes: 1 << 20, ChunkBytes: 1 << 10,
	}}
	for id := 1; id <= voters+observers; id++ {
		if id <= voters {
			e.config.Voters = append(e.config.Voters, id)
		} else {
			e.config.Observers = append(e.config.Observers, id)
		}
		e.members = append(e.members, &member{e: e, id: id})
	}
	for _, f := range tune {
		f(&e.config)
	}
	return e
}

func (e *ensemble) member(id int) *member { return e.members[id-1] }

// start boots nodes from their disks and links them to all that run.
func (e *ensemble) start(ids ...int) {
	for _, id := range ids {
		m, config := e.member(id), e.config
		config.ID = id
		m.applied, m.story, m.steps = slices.Clone(m.disk.snapshot), nil, nil
		var host Host = m
		if m.configured != "" {
			host = dynamicMember{m}
		}
		m.node = New(config, m.disk.Recovered, host, e.now)
		for _, other := range e.members {
			if other != m && other.node != nil {
				e.link(id, other.id)
			}
		}
	}
}

// crash loses everything that is not durable.
func (e *ensemble) crash(ids ...int) {
	for _, id := range ids {
		m := e.member(id)
		m.node, m.queue, m.leader, m.diskHeld = nil, nil, 0, false
		for _, other := range e.members {
			e.cut(id, other.id)
		}
	}
}

func (e *ensemble) link(a, b int) {
	e.links[[2]int{a, b}], e.links[[2]int{b, a}] = nil, nil
	e.member(a).node.LinkUp(b)
	e.member(b).node.LinkUp(a)
}

func (e *ensemble) cut(a, b int) {
	for _, way := range [][2]int{{a, b}, {b, a}} {
		delete(e.links, way)
		delete(e.stalled, way)
	}
	for _, way := range [][2]int{{a, b}, {b, a}} {
		if node := e.member(way[0]).node; node != nil {
			node.LinkDown(way[1])
		}
	}
}

func (e *ensemble) stall(a, b int) { e.stalled[[2]int{a, b}], e.stalled[[2]int{b, a}] = true, true }

// step moves one message or one write, and reports whether there was any.
func (e *ensemble) step() bool {
	for _, m := range e.members {
		if m.node != nil {
			m.node.Advance(e.now)
			m.node.Flush()
		}
	}
	// Statuses arrive together, so that a tie goes to the highest id and not to the first pair to meet.
	heard := false
	for e.deliver(true) {
		heard = true
	}
	if heard || e.deliver(false) {
		return true
	}
	for _, m := range e.members {
		if len(m.queue) > 0 && !m.diskHeld {
			m.finishWrite()
			return true
		}
	}
	return false
}

func (e *ensemble) deliver(onlyStatus bool) bool {
	for _, to := range e.members {
		for _, from := range e.members {
			way := [2]int{from.id, to.id}
			if len(e.links[way]) == 0 || e.stalled[way] {
				continue
			}
			var message Message
			require.NoError(e.t, message.Decode(e.links[way][0]))
			if message.kind != kindStatus {
				if onlyStatus {
					continue
				}
				to.story = append(to.story, kindNames[message.kind])
			}
			e.links[way] = e.links[way][1:]
			to.node.Receive(from.id, &message)
			return true
		}
	}
	return false
}

// until steps to the first moment at which a condition holds.
func (e *ensemble) until(condition func() bool) {
	e.t.Helper()
	for !condition() {
		require.True(e.t, e.step() || condition(), "the ensemble came to rest first")
	}
}

// settle runs until nothing moves, without letting time pass.
func (e *ensemble) settle() {
	// One idle step is not rest: what a flush does can show only in the next.
	for steps, idle := 0, 0; idle < 2; steps++ {
		require.Less(e.t, steps, 100_000, "the ensemble never comes to rest")
		if idle++; e.step() {
			idle = 0
		}
	}
}

func (e *ensemble) wait(d time.Duration) {
	for end := e.now + d; e.now < end; e.now += e.config.Heartbeat {
		e.settle()
	}
	e.settle()
}

func (e *ensemble) propose(id int, payloads ...string) {
	for _, payload := range payloads {
		e.member(id).node.Propose([]byte(payload))
	}
	e.settle()
}

// leaders is whom each node serves under, or 0.
func (e *ensemble) leaders() (ids []int) {
	for _, m := range e.members {
		ids = append(ids, m.leader)
	}
	return ids
}

func (e *ensemble) requireApplied(payloads string, ids ...int) {
	e.t.Helper()
	for _, id := range ids {
		require.Equal(e.t, payloads, strings.Join(e.member(id).applied, " "), "node %d", id)
	}
}

func (m *member) told() string { return strings.Join(m.story, ", ") }

func (m *member) finishWrite() {
	write, d := m.queue[0], &m.disk
	m.queue = m.queue[1:]
	switch write.Kind {
	case Append:
		d.Log = append(d.Log, write.Proposals...)
		m.story = append(m.story, fmt.Sprintf("append %d", len(write.Proposals)))
	case Truncate:
		d.Log = slices.DeleteFunc(d.Log, func(p zk.Proposal) bool { return p.Zxid > write.Zxid })
		m.story = append(m.story, "truncate")
	case Install:
		d.Log, d.Base, d.Applied, d.snapshot = nil, write.Zxid, write.Zxid, slices.Clone(m.applied)
		m.story = append(m.story, "install")
	case SetAcceptedEpoch:
		d.AcceptedEpoch = write.Epoch
		m.story = append(m.story, fmt.Sprintf("accepted=%d", write.Epoch))
	case SetCurrentEpoch:
		d.CurrentEpoch = write.Epoch
		m.story = append(m.story, fmt.Sprintf("current=%d", write.Epoch))
	}
	m.node.Stored(1)
}

func (m *member) Send(peer int, message *Message) {
	way := [2]int{m.id, peer}
	if queue, up := m.e.links[way]; up {
		m.e.links[way] = append(queue, message.Encode(nil))
	}
}

func (m *member) Disconnect(peer int, _ string) {
	delete(m.e.links, [2]int{m.id, peer})
	m.story = append(m.story, "disconnect")
}

func (m *member) Store(write Write) {
	write.Proposals = slices.Clone(write.Proposals)
	m.queue = append(m.queue, write)
}

func (m *member) Apply(p zk.Proposal)           { m.applied = append(m.applied, string(p.Payload)) }
func (m *member) Snapshot() io.Reader           { return strings.NewReader(strings.Join(m.applied, " ")) }
func (m *member) Restore() Restorer             { return &memberRestorer{m: m} }
func (m *member) Deliver(_ int, payload []byte) { m.story = append(m.story, string(payload)) }
func (m *member) Serve(leader int, _ zk.Epoch)  { m.leader = leader }
func (m *member) Suspend()                      { m.leader = 0 }
func (m *member) Reached(step Step, _ int)      { m.steps = append(m.steps, step) }

type memberRestorer struct {
	bytes.Buffer
	m *member
}

func (r *memberRestorer) Finish(zk.Zxid) error {
	r.m.applied = strings.Fields(r.String())
	return nil
}

// running returns a settled ensemble of voters, led by its last.
func running(t *testing.T, voters int, tune ...func(*Config)) *ensemble {
	e := newEnsemble(t, voters, 0, tune...)
	e.start(e.config.Voters...)
	e.settle()
	require.Equal(t, slices.Repeat([]int{voters}, voters), e.leaders())
	return e
}
