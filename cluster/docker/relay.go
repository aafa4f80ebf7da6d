package docker

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// relay listens for a node's clients on this machine's loopback address. It carries
// them through a tunnel, or delays them, which the node could do only on the way out.
type relay struct {
	listener net.Listener
	dial     func() (net.Conn, error)
	mayDelay bool
	closed   context.Context
	close    context.CancelFunc

	mu     sync.Mutex
	random *rand.Rand
	delays map[int]*clientDelay
}

type direction int

const (
	toServer direction = iota
	toClient
)

type clientDelay struct {
	link     cluster.Link
	affects  [2]bool // by direction
	segments int64
}

func newRelay(dial func() (net.Conn, error), mayDelay bool, seed uint64) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{listener: listener, dial: dial, mayDelay: mayDelay, random: rand.New(rand.NewPCG(seed, 1)), delays: map[int]*clientDelay{}}
	r.closed, r.close = context.WithCancel(context.Background())
	context.AfterFunc(r.closed, func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client)
		}
	}()
	return r, nil
}

func (r *relay) address() string { return r.listener.Addr().String() }

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	server, err := r.dial()
	if err != nil {
		return
	}
	ctx, finish := context.WithCancel(r.closed)
	defer finish()
	context.AfterFunc(ctx, func() {
		client.Close()
		server.Close()
	})
	if r.mayDelay {
		sidecar.Splice(r.lag(ctx, client, toServer), r.lag(ctx, server, toClient))
	} else {
		sidecar.Splice(client, server)
	}
}

func (r *relay) delay(id int, link cluster.Link, fromClients, toClients bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delays[id] = &clientDelay{link: link, affects: [2]bool{toServer: fromClients, toClient: toClients}}
}

func (r *relay) undelay(id int) (segments int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if removed := r.delays[id]; removed != nil {
		segments = removed.segments
	}
	delete(r.delays, id)
	return segments
}

func (r *relay) due(way direction) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	due := time.Now()
	for _, d := range r.delays {
		if d.affects[way] {
			d.segments++
			due = due.Add(max(0, d.link.Delay-d.link.Jitter+time.Duration(r.random.Int64N(2*int64(d.link.Jitter)+1))))
		}
	}
	return due
}

// lagging is a connection whose reads come late, and in order.
type lagging struct {
	net.Conn
	ctx      context.Context
	segments <-chan segment
	current  segment
}

type segment struct {
	data []byte
	err  error
	due  time.Time
}

// maxSegmentsInFlight is where a delayed connection pushes back on its sender.
const maxSegmentsInFlight = 1024

func (r *relay) lag(ctx context.Context, conn net.Conn, way direction) net.Conn {
	segments := make(chan segment, maxSegmentsInFlight)
	go func() {
		buffer := make([]byte, 32<<10)
		for err := error(nil); err == nil; {
			var n int
			n, err = conn.Read(buffer)
			select {
			case segments <- segment{data: bytes.Clone(buffer[:n]), err: err, due: r.due(way)}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return &lagging{Conn: conn, ctx: ctx, segments: segments}
}

func (l *lagging) Read(p []byte) (int, error) {
	for len(l.current.data) == 0 {
		if l.current.err != nil {
			return 0, l.current.err
		}
		select {
		case l.current = <-l.segments:
			time.Sleep(time.Until(l.current.due))
		case <-l.ctx.Done():
			return 0, net.ErrClosed
		}
	}
	n := copy(p, l.current.data)
	l.current.data = l.current.data[n:]
	return n, nil
}

func (l *lagging) CloseWrite() error { return sidecar.CloseWrite(l.Conn) }
