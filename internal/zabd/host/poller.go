package host

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// readiness is a set of poll(2) events, which have the same numbers in epoll.
type readiness uint32

const (
	readable readiness = unix.POLLIN
	writable readiness = unix.POLLOUT
	// broken is reported whether or not it was asked for.
	broken readiness = unix.POLLHUP | unix.POLLERR
)

type readyFD struct {
	fd    int
	ready readiness
}

// poller waits for descriptors. It is level-triggered, and for one goroutine.
type poller interface {
	add(fd int, want readiness) error
	change(fd int, want readiness) error
	// remove must come before the descriptor is closed.
	remove(fd int)
	// wait appends the ready descriptors to dst. It may return early with none.
	wait(dst []readyFD, timeoutMillis int) ([]readyFD, error)
	close()
}

// portablePoller works on any Unix, at a cost for each wait that grows with the number of sockets.
type portablePoller struct{ fds []unix.PollFd }

func (p *portablePoller) index(fd int) int {
	return slices.IndexFunc(p.fds, func(entry unix.PollFd) bool { return int(entry.Fd) == fd })
}

func (p *portablePoller) add(fd int, want readiness) error {
	p.fds = append(p.fds, unix.PollFd{Fd: int32(fd), Events: int16(want)})
	return nil
}

func (p *portablePoller) change(fd int, want readiness) error {
	p.fds[p.index(fd)].Events = int16(want)
	return nil
}

func (p *portablePoller) remove(fd int) {
	i := p.index(fd)
	p.fds = slices.Delete(p.fds, i, i+1)
}

func (p *portablePoller) wait(dst []readyFD, timeoutMillis int) ([]readyFD, error) {
	if _, err := unix.Poll(p.fds, timeoutMillis); err != nil {
		return dst, unlessInterrupted(err)
	}
	for _, entry := range p.fds {
		if entry.Revents != 0 {
			dst = append(dst, readyFD{int(entry.Fd), readiness(entry.Revents)})
		}
	}
	return dst, nil
}

func (p *portablePoller) close() {}

func unlessInterrupted(err error) error {
	if errors.Is(err, unix.EINTR) {
		return nil
	}
	return err
}
