package host

import (
	"errors"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// inbox carries work from other goroutines to the loop. A pipe wakes the loop,
// and is written only while it sleeps.
type inbox struct {
	bell, ringer int // the pipe's ends

	mu       sync.Mutex
	posted   []func()
	sleeping bool
	closed   bool

	taken []func() // the loop's own, swapped with posted
}

func newInbox() (*inbox, error) {
	fds, err := nonblockingPair(func() (fds [2]int, err error) {
		err = unix.Pipe(fds[:])
		return fds, err
	})
	return &inbox{bell: fds[0], ringer: fds[1]}, err
}

// nonblockingPair prepares the two descriptors that open makes.
func nonblockingPair(open func() ([2]int, error)) ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := open()
	if err != nil {
		return fds, err
	}
	for _, fd := range fds {
		unix.CloseOnExec(fd)
		err = errors.Join(err, unix.SetNonblock(fd, true))
	}
	return fds, err
}

// post has the loop call work, and reports false if it has ended and never will.
func (in *inbox) post(work func()) bool {
	in.mu.Lock()
	if in.closed {
		in.mu.Unlock()
		return false
	}
	in.posted = append(in.posted, work)
	ring := in.sleeping
	in.sleeping = false
	in.mu.Unlock()
	if ring {
		_, _ = unix.Write(in.ringer, []byte{0}) // a full pipe has already rung
	}
	return true
}

// maySleep reports whether nothing is posted. If so, the next post rings.
func (in *inbox) maySleep() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.sleeping = len(in.posted) == 0
	return in.sleeping
}

func (in *inbox) silence() {
	var rings [16]byte
	_, _ = unix.Read(in.bell, rings[:]) // any that are left wake the loop again
}

// runPosted does the work posted so far.
func (in *inbox) runPosted() {
	in.mu.Lock()
	in.posted, in.taken, in.sleeping = in.taken[:0], in.posted, false
	in.mu.Unlock()
	for _, work := range in.taken {
		work()
	}
	clear(in.taken)
}

// refuse turns away later posts.
func (in *inbox) refuse() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
}

// close may be called once no goroutine is in post.
func (in *inbox) close() {
	unix.Close(in.bell)
	unix.Close(in.ringer)
}
