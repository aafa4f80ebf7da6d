package host

import "golang.org/x/sys/unix"

// epoller costs nothing for an idle socket.
type epoller struct {
	fd int
	// events bounds a turn. The kernel rotates the ready sockets, so none starves.
	events [256]unix.EpollEvent
}

func newPoller() (poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return &epoller{fd: fd}, err
}

func (p *epoller) control(op, fd int, want readiness) error {
	return unix.EpollCtl(p.fd, op, fd, &unix.EpollEvent{Fd: int32(fd), Events: uint32(want)})
}

func (p *epoller) add(fd int, want readiness) error { return p.control(unix.EPOLL_CTL_ADD, fd, want) }

func (p *epoller) change(fd int, want readiness) error {
	return p.control(unix.EPOLL_CTL_MOD, fd, want)
}

func (p *epoller) remove(fd int) { _ = p.control(unix.EPOLL_CTL_DEL, fd, 0) } // fails only if fd was never added

func (p *epoller) wait(dst []readyFD, timeoutMillis int) ([]readyFD, error) {
	n, err := unix.EpollWait(p.fd, p.events[:], timeoutMillis)
	if err != nil {
		return dst, unlessInterrupted(err)
	}
	for _, event := range p.events[:n] {
		dst = append(dst, readyFD{int(event.Fd), readiness(event.Events)})
	}
	return dst, nil
}

func (p *epoller) close() { unix.Close(p.fd) }
