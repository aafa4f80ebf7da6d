package server_test

import (
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/internal/zabd/server"
	members "github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
	"github.com/zabotage/zabotage/zk"
)

const tick = 100 * time.Millisecond

// boots gives each process, in any ensemble, entropy of its own.
var boots int

// ensemble drives nodes by hand. Time passes only in wait.
type ensemble struct {
	t       *testing.T
	now     time.Duration
	config  server.Config
	members []*member
	links   map[[2]int][][]byte
	stalled map[[2]int]bool
}

type member struct {
	e        *ensemble
	id       int
	fs       *memfs.FS
	node     *server.Node
	jobs     []*server.Job
	diskHeld bool
	clients  []*client
	failure  error
	log      strings.Builder
}

func newEnsemble(t *testing.T, size int, tune ...func(*server.Config)) *ensemble {
	e := &ensemble{t: t, config: nodecfg.Defaults(), links: map[[2]int][][]byte{}, stalled: map[[2]int]bool{}}
	e.config.Tick, e.config.DataDir, e.config.LogDir, e.config.Voters = tick, "/data", "/data", nil
	for id := 1; id <= size; id++ {
		e.config.Voters = append(e.config.Voters, id)
		e.members = append(e.members, &member{e: e, id: id, fs: memfs.New()})
	}
	for _, f := range tune {
		f(&e.config)
	}
	for _, m := range e.members {
		m.start()
	}
	e.settle()
	return e
}

func (m *member) boot() (*server.Node, error) {
	config := m.e.config
	config.ID = m.id
	boots++
	return server.Open(config, server.Environment{
		Driver: m, Observer: bystander{}, Topology: bystander{}, FS: m.fs, Entropy: rand.NewChaCha8([32]byte{byte(boots), byte(boots >> 8), byte(boots >> 16)}), Log: slog.New(slog.NewTextHandler(&m.log, nil)),
	}, server.Time{Monotonic: m.e.now})
}

type bystander struct{}

func (bystander) Reached(server.Mark)                         {}
func (bystander) RoleChanged(server.Role, zk.Epoch)           {}
func (bystander) Applied(zk.Zxid, zk.Proposal, func() uint64) {}
func (bystander) Barrier(bool)                                {}
func (bystander) Seek([]members.Member)                       {}
func (bystander) Adopt(members.List)                          {}

func (m *member) start() {
	node, err := m.boot()
	require.NoError(m.e.t, err)
	m.node = node
	for _, other := range m.e.members {
		if other != m && other.node != nil {
			m.e.links[[2]int{m.id, other.id}], m.e.links[[2]int{other.id, m.id}] = nil, nil
			m.node.PeerUp(other.id)
			other.node.PeerUp(m.id)
		}
	}
}

func (m *member) stop() {
	if m.node != nil {
		m.e.settle()
		require.NoError(m.e.t, m.node.Close())
		m.losePower()
	}
}

func (m *member) losePower() {
	m.node, m.jobs, m.clients = nil, nil, nil
	m.fs.LosePower(memfs.Drop, 0)
	for _, other := range m.e.members {
		m.ClosePeer(other.id)
		if other.node != nil {
			other.node.PeerDown(m.id)
		}
	}
}

func (e *ensemble) withRole(role server.Role) (found []*member) {
	for _, m := range e.members {
		if m.node != nil && m.node.Status().Role == role {
			found = append(found, m)
		}
	}
	return found
}

func (e *ensemble) leader() *member      { return e.withRole(server.Leader)[0] }
func (e *ensemble) followers() []*member { return e.withRole(server.Follower) }

func (e *ensemble) stall(a, b *member, stalled bool) {
	e.stalled[[2]int{a.id, b.id}], e.stalled[[2]int{b.id, a.id}] = stalled, stalled
}

func (e *ensemble) settle() {
	for idle := 0; idle < 2; idle++ {
		for _, m := range e.members {
			if m.node != nil && m.failure == nil && m.turn() {
				idle = -1
			}
		}
	}
}

func (m *member) turn() (busy bool) {
	m.node.Advance(server.Time{Monotonic: m.e.now, WallMillis: m.e.now.Milliseconds()})
	for _, from := range m.e.members {
		for way := [2]int{from.id, m.id}; len(m.e.links[way]) > 0 && !m.e.stalled[way]; busy = true {
			frame := m.e.links[way][0]
			m.e.links[way] = m.e.links[way][1:]
			m.node.PeerFrame(from.id, frame)
		}
	}
	for ; len(m.jobs) > 0 && !m.diskHeld; busy = true {
		job := m.jobs[0]
		m.jobs = m.jobs[1:]
		job.Run()
		m.node.JobDone(job)
	}
	m.node.Flush()
	return busy
}

// wait lets time pass, while some clients keep their sessions alive.
func (e *ensemble) wait(d time.Duration, pinging ...*client) {
	for end := e.now + d; e.now < end; e.settle() {
		e.now += tick / 2
		for _, c := range pinging {
			c.do(zk.Request{Op: zk.OpPing})
		}
	}
}

func (m *member) SendPeer(peer int, frames []byte) {
	if queue, up := m.e.links[[2]int{m.id, peer}]; up {
		m.e.links[[2]int{m.id, peer}] = append(queue, split(frames)...)
	}
}

func (m *member) ClosePeer(peer int) {
	delete(m.e.links, [2]int{m.id, peer})
	delete(m.e.links, [2]int{peer, m.id})
}

func (m *member) SendClient(id server.ConnID, frames []byte) int {
	c := m.clients[id-1]
	for _, frame := range split(frames) {
		c.receive(frame)
	}
	if c.deaf {
		c.backlog += len(frames)
	}
	return c.backlog
}

func (m *member) PauseClient(id server.ConnID, paused bool) { m.clients[id-1].paused = paused }
func (m *member) CloseClient(id server.ConnID)              { m.clients[id-1].closed = true }
func (m *member) Start(job *server.Job)                     { m.jobs = append(m.jobs, job) }
func (m *member) Fail(err error)                            { m.failure = err }

func split(stream []byte) (frames [][]byte) {
	for len(stream) > 0 {
		end := 4 + binary.BigEndian.Uint32(stream)
		frames, stream = append(frames, slices.Clone(stream[4:end])), stream[end:]
	}
	return frames
}

// client is one connection, at the level of frames.
type client struct {
	m       *member
	id      server.ConnID
	granted *wire.ConnectReply
	sent    []zk.Op
	replies []zk.Reply
	// heard is the replies and events in their order.
	heard                []string
	closed, paused, deaf bool
	backlog              int
}

func (m *member) connect(handshake wire.ConnectRequest) *client {
	c := &client{m: m, id: server.ConnID(len(m.clients) + 1)}
	m.clients = append(m.clients, c)
	m.node.ClientConnected(c.id, netip.MustParseAddrPort("127.0.0.1:1"))
	m.node.ClientFrame(c.id, wire.AppendConnectRequest(nil, handshake)[4:])
	m.e.settle()
	return c
}

func (m *member) open() *client { return m.connect(wire.ConnectRequest{TimeoutMillis: 400}) }

func (m *member) resume(old *client) *client {
	return m.connect(wire.ConnectRequest{TimeoutMillis: 400, Session: old.granted.Session, Password: old.granted.Password})
}

func (c *client) receive(frame []byte) {
	t := c.m.e.t
	if c.granted == nil {
		granted, err := wire.DecodeConnectReply(frame)
		require.NoError(t, err)
		c.granted = &granted
		return
	}
	if xid, _ := wire.ReplyXid(frame); xid == wire.XidEvent {
		event, err := wire.DecodeEvent(frame)
		require.NoError(t, err)
		c.heard = append(c.heard, event.Type.String())
		return
	}
	var reply zk.Reply
	op := c.sent[len(c.replies)]
	require.NoError(t, wire.DecodeReply(frame, op, &reply))
	c.replies, c.heard = append(c.replies, reply), append(c.heard, op.String())
}

func (c *client) send(requests ...zk.Request) {
	for _, request := range requests {
		c.sent = append(c.sent, request.Op)
		frame := wire.AppendRequest(nil, int32(len(c.sent)), &request)[4:]
		c.m.node.ClientFrame(c.id, frame)
		clear(frame) // the node may not keep it
	}
	c.m.e.settle()
}

func (c *client) do(request zk.Request) zk.Reply {
	c.m.e.t.Helper()
	c.send(request)
	require.Len(c.m.e.t, c.replies, len(c.sent))
	return c.replies[len(c.sent)-1]
}

func create(path string, mode zk.CreateMode) zk.Request {
	return zk.Request{Op: zk.OpCreate, Path: path, Mode: mode, ACL: zk.OpenACL()}
}

func set(path, value string) zk.Request {
	return zk.Request{Op: zk.OpSetData, Path: path, Data: []byte(value), Version: zk.AnyVersion}
}

func get(path string) zk.Request { return zk.Request{Op: zk.OpGetData, Path: path} }

var syncRoot = zk.Request{Op: zk.OpSync, Path: "/"}
