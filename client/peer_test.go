package client_test

import (
	"bufio"
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

const (
	stageSession = zk.SessionID(0x77)
	stageTimeout = 6 * time.Second
)

// stage lets a test play the server, frame by frame, on a virtual clock.
type stage struct {
	*testing.T
	*sched.Virtual
	ctx context.Context
	// down refuses dials, which dials counts.
	down    bool
	dials   int
	waiting []*peer
	dialled sched.Signal
}

func play(t *testing.T, story func(s *stage)) {
	s := &stage{T: t}
	s.Virtual = sched.NewVirtual(sched.VirtualOptions{Dial: s.dial, Limit: time.Hour})
	s.dialled = s.NewSignal()
	require.NoError(t, s.Virtual.Run(t.Context(), func(ctx context.Context) {
		s.ctx = ctx
		story(s)
	}))
}

func (s *stage) dial(_ context.Context, address string) (io.ReadWriteCloser, error) {
	if s.dials++; s.down {
		return nil, io.ErrClosedPipe
	}
	up, down := &pipe{ready: s.NewSignal()}, &pipe{ready: s.NewSignal()}
	s.waiting = append(s.waiting, &peer{stage: s, address: address, end: end{up, down}, reader: bufio.NewReader(end{up, down})})
	s.dialled.Raise()
	return end{down, up}, nil
}

// connect returns a client, and the server's side of its connection.
func (s *stage) connect(opts client.Options) (*client.Client, *peer) {
	opts.Addresses, opts.Scheduler, opts.SessionTimeout = []string{"a", "b"}, s.Virtual, stageTimeout
	var p *peer
	s.Go(func() { p = s.accept() })
	c, err := client.Connect(s.ctx, opts)
	require.NoError(s, err)
	return c, p
}

// answer takes the next connection, and reads its handshake.
func (s *stage) answer() *peer {
	for len(s.waiting) == 0 {
		require.NoError(s, s.dialled.Wait(s.ctx))
	}
	p := s.waiting[0]
	s.waiting = s.waiting[1:]
	frame, err := wire.ReadFrame(p.reader, 1<<10)
	require.NoError(s, err)
	p.hello, err = wire.DecodeConnectRequest(frame)
	require.NoError(s, err)
	return p
}

func (s *stage) accept() *peer {
	p := s.answer()
	p.grant(stageSession, stageTimeout)
	return p
}

type peer struct {
	*stage
	end
	address string
	reader  *bufio.Reader
	hello   wire.ConnectRequest
}

func (p *peer) send(frame []byte) { _, _ = p.Write(frame) }

func (p *peer) grant(session zk.SessionID, timeout time.Duration) {
	p.send(wire.AppendConnectReply(nil, wire.ConnectReply{Session: session, TimeoutMillis: int32(timeout.Milliseconds()), Password: []byte("password")}))
}

func (p *peer) receive() (int32, zk.Request) {
	frame, err := wire.ReadFrame(p.reader, 1<<20)
	require.NoError(p, err)
	xid, _, _ := wire.RequestHeader(frame)
	var request zk.Request
	require.Equal(p, zk.OK, wire.DecodeRequest(frame, &request))
	return xid, request
}

// serve answers the next request as of a zxid, and returns it.
func (p *peer) serve(zxid zk.Zxid) zk.Request {
	xid, request := p.receive()
	p.send(wire.AppendReply(nil, xid, &zk.Reply{Op: request.Op, Zxid: zxid}))
	return request
}

// pipe is one direction of a connection.
type pipe struct {
	bytes  []byte
	closed bool
	ready  sched.Signal
}

type end struct{ in, out *pipe }

func (e end) Read(p []byte) (int, error) {
	for len(e.in.bytes) == 0 {
		if e.in.closed {
			return 0, io.EOF
		}
		_ = e.in.ready.Wait(context.Background())
	}
	n := copy(p, e.in.bytes)
	e.in.bytes = e.in.bytes[n:]
	return n, nil
}

func (e end) Write(p []byte) (int, error) {
	if e.out.closed {
		return 0, io.ErrClosedPipe
	}
	e.out.bytes = append(e.out.bytes, p...)
	e.out.ready.Raise()
	return len(p), nil
}

func (e end) Close() error {
	for _, p := range []*pipe{e.in, e.out} {
		p.closed = true
		p.ready.Raise()
	}
	return nil
}
