package proxy

import (
	"math/rand/v2"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// Direction is a set of the two ways that bytes go.
type Direction uint8

// The directions.
const (
	ToServer Direction = 1 << iota
	ToClient
	BothWays = ToServer | ToClient
)

// Obstacle is what a fault puts in the way of all the client's connections, new ones included.
type Obstacle struct {
	// Withhold keeps bytes, and the news that the server has hung up, until the obstacle is removed.
	Withhold Direction
	// Delay, give or take Jitter, is added to each frame.
	Delay, Jitter time.Duration
	// Lose, if set, is asked about each write that has committed. If it agrees, the
	// connection is cut in place of the reply. It must not call the Proxy.
	Lose func(zk.SessionID, *zk.Request, *zk.Reply) bool

	met int
}

// Place puts an obstacle in the way. Remove says how many frames it held back or lost.
func (p *Proxy) Place(o Obstacle) (remove func() (met int)) {
	p.locked(func() { p.obstacles[&o] = true })
	return func() int {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.obstacles, &o)
		close(p.cleared)
		p.cleared = make(chan struct{})
		return o.met
	}
}

func (p *Proxy) delay() (total time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for o := range p.obstacles {
		if o.Delay > 0 {
			o.met++
			total += max(0, o.Delay-o.Jitter+rand.N(2*o.Jitter+1))
		}
	}
	return total
}

// withholding returns nil if the way is clear, and otherwise a channel that is closed when it may be.
func (p *Proxy) withholding(way Direction) (cleared <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for o := range p.obstacles {
		if o.Withhold&way != 0 {
			o.met++
			cleared = p.cleared
		}
	}
	return cleared
}

func (p *Proxy) loses(session zk.SessionID, request *zk.Request, reply *zk.Reply) bool {
	if !request.Op.IsWrite() || request.Op == zk.OpCloseSession || reply.Err != zk.OK {
		return false
	}
	for _, step := range reply.Results {
		if step.Op == zk.OpError {
			return false
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for o := range p.obstacles {
		if o.Lose != nil && o.Lose(session, request, reply) {
			o.met++
			return true
		}
	}
	return false
}
