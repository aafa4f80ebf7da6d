// Package proxy stands between one client program and an ensemble. It passes every
// byte on unchanged, records the frames that it understands, and can hold them back.
package proxy

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Proxy has a loopback address of its own for each server.
type Proxy struct {
	servers   []string
	client    history.Client
	recorder  *history.Recorder
	addresses []string
	open      context.Context
	close     context.CancelFunc
	tasks     sync.WaitGroup

	mu        sync.Mutex
	links     map[*link]bool
	sessions  map[zk.SessionID]Session
	grants    int
	obstacles map[*Obstacle]bool
	// cleared is closed, and replaced, whenever an obstacle is removed.
	cleared chan struct{}
}

// Session is one that the client was granted.
type Session struct {
	ID       zk.SessionID
	Password []byte
	Timeout  time.Duration
}

// Start listens for the client, and records its traffic with the servers, which are in node order.
func Start(servers []string, client history.Client, recorder *history.Recorder) (*Proxy, error) {
	p := &Proxy{
		servers: servers, client: client, recorder: recorder, cleared: make(chan struct{}),
		links: map[*link]bool{}, sessions: map[zk.SessionID]Session{}, obstacles: map[*Obstacle]bool{},
	}
	p.open, p.close = context.WithCancel(context.Background())
	for i := range servers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			p.Close()
			return nil, err
		}
		context.AfterFunc(p.open, func() { listener.Close() })
		p.addresses = append(p.addresses, listener.Addr().String())
		p.tasks.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				p.tasks.Go(func() { p.serve(conn, i+1) })
			}
		})
	}
	return p, nil
}

// Addresses are what the client must use in place of the servers'.
func (p *Proxy) Addresses() []string { return p.addresses }

// Close ends every connection. Nothing is recorded after it returns.
func (p *Proxy) Close() {
	p.close()
	p.tasks.Wait()
}

// Cut closes the open connections, and counts them.
func (p *Proxy) Cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.cut()
	}
	return len(p.links)
}

// Sessions lists those that have not been seen to end.
func (p *Proxy) Sessions() []Session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.sessions))
}

// Grants counts the handshakes that were granted a session.
func (p *Proxy) Grants() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.grants
}

func (p *Proxy) forget(id zk.SessionID) { p.locked(func() { delete(p.sessions, id) }) }

func (p *Proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}
