package loopback

import (
	"errors"
	"runtime"
	"syscall"
)

// reservations finds free ports. On Linux it also keeps each bound without
// listening, which lets a server bind it and stops the kernel from giving it
// to anyone else while that server is down.
type reservations struct {
	held []int
	err  error
}

// take leaves any failure in r.err.
func (r *reservations) take() int {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		r.err = err
		return 0
	}
	syscall.CloseOnExec(fd)
	if runtime.GOOS == "linux" {
		r.held = append(r.held, fd)
	} else {
		defer syscall.Close(fd)
	}
	bindErr := errors.Join(
		syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(fd)
	if err = errors.Join(bindErr, err); err != nil {
		r.err = err
		return 0
	}
	return bound.(*syscall.SockaddrInet4).Port
}

func (r *reservations) release() {
	for _, fd := range r.held {
		syscall.Close(fd)
	}
	r.held = nil
}
