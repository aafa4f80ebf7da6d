package clock

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/cluster"
)

const (
	answerTimeout = time.Second
	retryAfter    = 100 * time.Millisecond
)

// order tells a server which model to follow. If Measure is set, it answers with a reading.
type order struct {
	Number  int64
	Model   model
	Measure bool
}

type reading struct {
	Number int64
	// Error is the server's wall clock less the true one.
	Error time.Duration
}

// Channel is the sidecar's end of an Adjustable clock.
type Channel struct {
	mu     sync.Mutex
	model  model
	orders int64
	socket *os.File
}

// Open returns the socket for a new server process to Obey.
func (c *Channel) Open() (*os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket != nil {
		c.socket.Close()
	}
	c.socket = os.NewFile(uintptr(pair[0]), "clock")
	c.send(false)
	return os.NewFile(uintptr(pair[1]), "clock"), nil
}

// Set does not wait for the server, which may be paused.
func (c *Channel) Set(skew cluster.Skew) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.model = c.model.with(skew, trueMonotonic())
	c.send(false)
	return nil
}

// send leaves the model for the server to read. If too many are unread, the server is
// paused or gone, and it gets the latest from a retry or with its next socket.
func (c *Channel) send(measure bool) {
	if c.socket == nil {
		return
	}
	c.orders++
	_ = c.socket.SetWriteDeadline(time.Now().Add(retryAfter))
	if err := binary.Write(c.socket, binary.NativeEndian, order{c.orders, c.model, measure}); os.IsTimeout(err) {
		socket, number := c.socket, c.orders
		time.AfterFunc(retryAfter, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.socket == socket && c.orders == number {
				c.send(false)
			}
		})
	}
}

// Measure asks the server what time it is.
func (c *Channel) Measure() (time.Duration, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket == nil {
		return 0, false
	}
	c.send(true)
	_ = c.socket.SetReadDeadline(time.Now().Add(answerTimeout))
	for {
		var answer reading
		if binary.Read(c.socket, binary.NativeEndian, &answer) != nil {
			return 0, false
		}
		if answer.Number == c.orders {
			return answer.Error, true
		}
	}
}

// Adjustable is a clock that a Channel controls. It works on any processor.
type Adjustable struct {
	// Readings count from these, which are one moment.
	origin     time.Time
	trueOrigin time.Duration

	mu    sync.Mutex
	model model
	// first is the monotonic error at the origin, and last the latest monotonic reading.
	first, last time.Duration
}

// Obey returns a clock that follows the orders on a socket from Channel.Open.
func Obey(socket io.ReadWriter) (*Adjustable, error) {
	var first order
	if err := binary.Read(socket, binary.NativeEndian, &first); err != nil {
		return nil, fmt.Errorf("read the clock's setting: %w", err)
	}
	a := &Adjustable{origin: time.Now(), trueOrigin: trueMonotonic(), model: first.Model}
	a.first = a.model.Monotonic + a.model.drift(a.trueOrigin)
	go func() {
		for next := first; binary.Read(socket, binary.NativeEndian, &next) == nil; {
			a.mu.Lock()
			a.model = next.Model
			a.mu.Unlock()
			if next.Measure {
				now := time.Now()
				_, wall := a.at(now)
				_ = binary.Write(socket, binary.NativeEndian, reading{next.Number, wall.Sub(now)})
			}
		}
	}()
	return a, nil
}

// Now reads the clock. Its monotonic part starts near zero and never falls.
func (a *Adjustable) Now() (monotonic time.Duration, wall time.Time) { return a.at(time.Now()) }

func (a *Adjustable) at(now time.Time) (monotonic time.Duration, wall time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	elapsed := now.Sub(a.origin)
	drift := a.model.drift(a.trueOrigin + elapsed)
	// An order arrives a little after the moment that it counts from, so a slower rate could step back.
	a.last = max(a.last, elapsed+a.model.Monotonic+drift-a.first)
	return a.last, now.Add(a.model.Wall + drift)
}
