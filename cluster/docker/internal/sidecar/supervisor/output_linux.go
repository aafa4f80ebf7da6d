package supervisor

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"syscall"
)

// maxLine is where a line of the log is broken in two.
const maxLine = 16 << 10

// output turns a pipe into lines. Whoever needs them now can read it too, beside the goroutine that follows it.
type output struct {
	pipe syscall.RawConn
	each func(line string)

	mu     sync.Mutex
	buffer [maxLine]byte
	held   int
}

func newOutput(pipe *os.File, each func(string)) *output {
	raw, _ := pipe.SyscallConn() // which fails only for a nil file
	return &output{pipe: raw, each: each}
}

func (o *output) follow() { _ = o.pipe.Read(o.drain) }

func (o *output) catchUp() { _ = o.pipe.Control(func(pipe uintptr) { o.drain(pipe) }) }

// drain reads until the pipe is empty, and reports whether it has ended.
func (o *output) drain(pipe uintptr) (ended bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for !ended {
		n, err := syscall.Read(int(pipe), o.buffer[o.held:])
		if errors.Is(err, syscall.EAGAIN) {
			break
		}
		text := o.buffer[:o.held+max(n, 0)]
		ended, o.held = n <= 0, 0
		for line := range bytes.Lines(text) {
			if ended || len(line) == maxLine || bytes.HasSuffix(line, []byte("\n")) {
				o.each(string(bytes.TrimRight(line, "\r\n")))
			} else {
				o.held = copy(o.buffer[:], line)
			}
		}
	}
	return ended
}
