package differential

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

// request is a request, and how to spoil it on the wire.
type request struct {
	zk.Request
	// Cut is how many bytes the body lacks, at most all of them.
	Cut int `json:"cut,omitempty"`
	// Null sends an empty path as null.
	Null bool `json:"null,omitempty"`
}

func (r *request) frame(xid int32) []byte {
	const header = 12 // length, xid and opcode
	frame := wire.AppendRequest(nil, xid, &r.Request)
	if r.Null {
		binary.BigEndian.PutUint32(frame[header:], 0xffffffff)
	}
	frame = frame[:max(header, len(frame)-r.Cut)]
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

// heard is one thing that a client gets from a server.
type heard struct {
	Xid       int32              `json:"xid,omitempty"`
	Reply     *zk.Reply          `json:"reply,omitempty"`
	Event     *zk.Event          `json:"event,omitempty"`
	Handshake *wire.ConnectReply `json:"handshake,omitempty"`
	Closed    bool               `json:"closed,omitempty"`
}

func show(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// server is one side of the comparison. What it returns is free of all that
// rightly differs between two servers: epochs, clocks, session ids and the order of sets.
type server struct {
	t       *testing.T
	address string
	clients map[int]*client
	// sessions numbers the sessions as they open, and times has the time of each zxid seen in a Stat.
	sessions map[zk.SessionID]zk.SessionID
	times    map[zk.Zxid]int64
	epoch    zk.Epoch
}

type client struct {
	conn    net.Conn
	reader  *bufio.Reader
	xid     int32
	session wire.ConnectReply
}

func newServer(t *testing.T, address string) *server {
	return &server{t: t, address: address, clients: map[int]*client{}, sessions: map[zk.SessionID]zk.SessionID{0: 0}, times: map[zk.Zxid]int64{0: 0}}
}

// zxid puts a counter in this server's epoch.
func (s *server) zxid(counter zk.Zxid) zk.Zxid { return zk.MakeZxid(s.epoch, counter.Counter()) }

// read returns nil once the server has closed the connection.
func (s *server) read(c *client) []byte {
	require.NoError(s.t, c.conn.SetReadDeadline(time.Now().Add(2*time.Minute)))
	frame, err := wire.ReadFrame(c.reader, 1<<24)
	require.NotErrorIs(s.t, err, os.ErrDeadlineExceeded, "%s does not answer", s.address)
	return frame
}

// handshake is a way for a client to connect.
type handshake struct {
	Resume, WrongPassword, FromTheFuture, HasReadOnly bool
	TimeoutMillis                                     int32
}

// connect drops a client's connection, if it has one, and makes another.
func (s *server) connect(id int, h handshake) []heard {
	c := cmp.Or(s.clients[id], &client{})
	if s.clients[id] = c; c.conn != nil {
		c.conn.Close()
	}
	conn, err := net.Dial("tcp", s.address)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	c.conn, c.reader = conn, bufio.NewReader(conn)

	hello := wire.ConnectRequest{TimeoutMillis: h.TimeoutMillis, HasReadOnly: h.HasReadOnly, Password: make([]byte, 16)}
	if h.Resume {
		hello.Session, hello.TimeoutMillis = c.session.Session, c.session.TimeoutMillis
		if !h.WrongPassword {
			hello.Password = c.session.Password
		}
	}
	if h.FromTheFuture {
		hello.LastZxid = 1 << 60
	}
	_, err = conn.Write(wire.AppendConnectRequest(nil, hello))
	require.NoError(s.t, err)
	frame := s.read(c)
	if frame == nil {
		return []heard{{Closed: true}}
	}
	reply, err := wire.DecodeConnectReply(frame)
	require.NoError(s.t, err)
	if reply.Session != 0 {
		if c.session = reply; !h.Resume {
			s.sessions[reply.Session] = zk.SessionID(len(s.sessions))
		}
		reply.Session, reply.Password = s.sessions[reply.Session], make([]byte, len(reply.Password))
	}
	return []heard{{Handshake: &reply}}
}

// exchange sends requests in one write, and returns what arrives up to the last reply.
func (s *server) exchange(id int, requests []request) (all []heard) {
	c := s.clients[id]
	var frames []byte
	for i := range requests {
		c.xid++
		frames = append(frames, requests[i].frame(c.xid)...)
	}
	_, _ = c.conn.Write(frames) // a closed connection shows in the read
	for len(requests) > 0 {
		frame := s.read(c)
		xid, ok := wire.ReplyXid(frame)
		switch {
		case !ok:
			return append(all, heard{Closed: true})
		case xid == wire.XidEvent:
			event, err := wire.DecodeEvent(frame)
			require.NoError(s.t, err)
			all = append(all, heard{Event: &event})
		default:
			all, requests = append(all, heard{Xid: xid, Reply: s.decodeReply(frame, xid, requests[0].Op)}), requests[1:]
		}
	}
	return all
}

func (s *server) decodeReply(frame []byte, xid int32, op zk.Op) *zk.Reply {
	reply := &zk.Reply{}
	require.NoError(s.t, wire.DecodeReply(frame, op, reply))
	// Bytes that the decoder passes over could otherwise differ unseen. Apache leaves some after a multiRead's error.
	if again := wire.AppendReply(nil, xid, reply)[4:]; string(again) != string(frame) && (op != zk.OpMultiRead || reply.Err == zk.OK) {
		s.t.Fatalf("%s answered %v with %x, which decodes as %x", s.address, op, frame, again)
	}
	if s.epoch == 0 && reply.Zxid > 0 {
		s.epoch = reply.Zxid.Epoch()
	}
	s.normalise(reply)
	return reply
}

func (s *server) normalise(r *zk.Reply) {
	for _, zxid := range []*zk.Zxid{&r.Zxid, &r.Stat.Czxid, &r.Stat.Mzxid, &r.Stat.Pzxid} {
		if *zxid > 0 {
			*zxid -= s.zxid(0)
		}
	}
	s.checkTime(r.Stat.Czxid, &r.Stat.Ctime)
	s.checkTime(r.Stat.Mzxid, &r.Stat.Mtime)
	if number, known := s.sessions[r.Stat.EphemeralOwner]; known {
		r.Stat.EphemeralOwner = number
	}
	slices.Sort(r.Children)
	slices.SortFunc(r.Identities, func(a, b zk.Identity) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	// "auth" stands for a set of identities, so it leaves a run of entries in any order.
	for start, end := 0, 0; start < len(r.ACL); start = end {
		for end++; end < len(r.ACL) && proved(r.ACL[end]) && proved(r.ACL[start]); {
			end++
		}
		slices.SortFunc(r.ACL[start:end], func(a, b zk.ACL) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	for i := range r.Results {
		s.normalise(&r.Results[i])
	}
}

func proved(entry zk.ACL) bool { return entry.Scheme == "digest" || entry.Scheme == "sasl" }

// checkTime clears a time that is plausible, and the same as whenever its zxid was seen before.
func (s *server) checkTime(zxid zk.Zxid, millis *int64) {
	if _, seen := s.times[zxid]; !seen && time.Since(time.UnixMilli(*millis)).Abs() < 24*time.Hour {
		s.times[zxid] = *millis
	}
	if want, seen := s.times[zxid]; !seen || *millis != want {
		s.t.Fatalf("%s gives zxid %v the time %d; before it was %d", s.address, zxid, *millis, want)
	}
	*millis = 0
}
