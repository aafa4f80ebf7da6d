package checker

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// soak plays a correct ensemble of three, whose ten clients keep a few registers busy: half with reads, and half with
// writes and swaps. Every so often a server crashes, and of the writes that its clients were waiting for, some commit.
type soak struct {
	*history.Recorder
	random  *rand.Rand
	zxid    zk.Zxid
	keys    [4]soakKey
	clients [10]soakClient
}

type soakKey struct {
	path string
	// now and before are replies to a read, before and after the last write.
	now, before zk.Reply
}

type soakClient struct {
	history.Conn
	key     *soakKey
	op      int
	request zk.Request
	reply   *zk.Reply
}

const soakNodes, opsBetweenCrashes = 3, 10_000

// recordSoak records so many operations. If stale, one read near the end is.
func recordSoak(opts history.RecorderOptions, count int, stale bool) error {
	var now time.Duration
	opts.Now = func() time.Duration { now += 20 * time.Microsecond; return now }
	opts.Header = history.Header{Nodes: soakNodes, Claims: []string{history.ExactZxids}, Workloads: []history.Workload{{Kind: "register", Root: "/r0"}}}
	s := &soak{Recorder: history.NewRecorder(opts), random: rand.New(rand.NewPCG(1, 1)), zxid: zk.MakeZxid(1, 20)}
	s.setUp()
	for sent, fault := 0, -1; sent < count; {
		switch c := &s.clients[s.random.IntN(len(s.clients))]; {
		case c.key == nil:
			s.send(c, sent)
			if sent++; sent%opsBetweenCrashes == opsBetweenCrashes/2 {
				fault = s.crash(1 + s.random.IntN(soakNodes))
			} else if sent%opsBetweenCrashes == opsBetweenCrashes/2+500 {
				s.FaultEnded(fault, true, "")
			}
		case c.reply == nil:
			if c.reply = s.run(c); stale && sent > count*9/10 && c.request.Op == zk.OpGetData {
				c.reply.Data, c.reply.Stat, stale = c.key.before.Data, c.key.before.Stat, false
			}
		default:
			s.Replied(c.op, c.reply)
			c.LastZxid, c.key, c.reply = c.reply.Zxid, nil, nil
		}
	}
	s.Healed()
	s.readBack()
	return s.Close(true)
}

func (s *soak) setUp() {
	for i := range s.clients {
		s.clients[i].Conn = history.Conn{Session: zk.SessionID(i + 1), Client: history.Client{ID: i}, Timeout: time.Minute}
		s.connect(&s.clients[i].Conn, i%soakNodes+1)
	}
	for i := range s.keys {
		s.zxid++
		stat := zk.Stat{Czxid: s.zxid, Mzxid: s.zxid, Pzxid: s.zxid, Ctime: 1.8e12, Mtime: 1.8e12, DataLength: 1}
		k := &s.keys[i]
		k.path, k.now = fmt.Sprint("/r", i), zk.Reply{Op: zk.OpGetData, Data: []byte("-"), Stat: stat}
		s.Replied(s.Sent(0, new(create(k.path, "-", zk.Persistent))), &zk.Reply{Op: zk.OpCreate2, Zxid: s.zxid, Path: k.path, Stat: stat})
	}
}

func (s *soak) connect(c *history.Conn, node int) {
	c.Node, c.Dialled = node, s.Now()
	c.ID = s.Connected(*c)
	c.Resumed = true
}

func (s *soak) send(c *soakClient, number int) {
	c.key = &s.keys[s.random.IntN(len(s.keys))]
	path, data := c.key.path, strconv.Itoa(number)
	c.request = [...]zk.Request{get(path), get(path), set(path, data), swap(path, data, c.key.now.Stat.Version)}[s.random.IntN(4)]
	c.op = s.Sent(c.ID, &c.request)
}

func (s *soak) run(c *soakClient) *zk.Reply {
	k, r := c.key, &c.request
	if r.Op == zk.OpGetData {
		return &zk.Reply{Op: r.Op, Zxid: s.zxid, Data: k.now.Data, Stat: k.now.Stat}
	}
	if s.zxid++; r.Version != zk.AnyVersion && r.Version != k.now.Stat.Version {
		return &zk.Reply{Op: r.Op, Zxid: s.zxid, Err: zk.ErrBadVersion}
	}
	k.before, k.now.Data = k.now, r.Data
	stat := &k.now.Stat
	stat.Mzxid, stat.Mtime, stat.Version, stat.DataLength = s.zxid, stat.Mtime+1, stat.Version+1, int32(len(r.Data))
	return &zk.Reply{Op: r.Op, Zxid: s.zxid, Stat: *stat}
}

func (s *soak) crash(node int) (fault int) {
	fault = s.FaultStarted(history.Fault{Kind: "crash", Nodes: []int{node}})
	s.zxid = zk.MakeZxid(s.zxid.Epoch()+1, 0)
	for i := range s.clients {
		if c := &s.clients[i]; c.Node == node {
			s.Disconnected(c.ID)
			c.key, c.reply = nil, nil
			s.connect(&c.Conn, (node+i%2)%soakNodes+1)
		}
	}
	return fault
}

func (s *soak) readBack() {
	for node := 1; node <= soakNodes; node++ {
		c := history.Conn{Session: zk.SessionID(100 + node), Client: history.Client{ID: 100 + node, Workload: history.Harness, Final: true}, Timeout: time.Minute}
		s.connect(&c, node)
		s.zxid++
		s.Replied(s.Sent(c.ID, new(multi())), &zk.Reply{Op: zk.OpMulti, Zxid: s.zxid})
		s.Replied(s.Sent(c.ID, &zk.Request{Op: zk.OpGetChildren, Path: "/"}),
			&zk.Reply{Op: zk.OpGetChildren, Zxid: s.zxid, Children: []string{"r0", "r1", "r2", "r3", "zookeeper"}})
		for _, k := range s.keys {
			k.now.Zxid = s.zxid
			s.Replied(s.Sent(c.ID, new(get(k.path))), &k.now)
		}
	}
}

func TestASoakIsJudgedInAWindowAndItsViolationIsFoundBeforeItsEnd(t *testing.T) {
	const count = 30_000
	for _, stale := range []bool{false, true} {
		var stream *Stream
		var largest int
		var early []Violation
		opts := history.RecorderOptions{Observe: func(r history.Record) {
			if stream == nil {
				header := history.Header{Nodes: soakNodes, Claims: []string{history.ExactZxids}, Workloads: []history.Workload{{Kind: "register", Root: "/r0"}}}
				stream = newStream(header, Options{}, pace{batch: 500, every: time.Hour, window: 100, backlog: 20_000, hindsight: 5 * time.Millisecond})
			}
			if r.Type == history.HealedRecord {
				early = stream.Violations()
			}
			stream.Add(r)
			largest = max(largest, stream.size)
		}}
		require.NoError(t, recordSoak(opts, count, stale))
		report := stream.Finish()
		require.Equal(t, map[bool]Verdict{false: Valid, true: Invalid}[stale], report.Verdict, "%+v", report)
		assert.Less(t, largest, count/20)
		if stale {
			require.Len(t, early, 1)
			assert.Equal(t, wrongRead, early[0].Rule)
			assert.Equal(t, early[0].Ops, report.Violations[0].Ops)
		}
	}
}
