package shell

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

// keptOutput is how much of the end of a command's output goes into the run folder.
const keptOutput = 8 << 20

// Tail keeps the end of what is written to it.
type Tail struct {
	// Also, if set, gets all of it.
	Also io.Writer

	mu   sync.Mutex
	text []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, p...); len(t.text) > 2*keptOutput {
		t.text = append(t.text[:0], t.text[len(t.text)-keptOutput:]...)
	}
	if t.Also != nil {
		_, _ = t.Also.Write(p) // a closed terminal is not the command's failure
	}
	return len(p), nil
}

// Bytes is all that was kept.
func (t *Tail) Bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return bytes.Clone(t.text)
}

// LastLines is as much of the end as a report shows.
func (t *Tail) LastLines() []string {
	const longest, most = 4 << 10, 20
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.ToValidUTF8(string(t.text[max(len(t.text)-longest, 0):]), "\ufffd")
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return lines[max(len(lines)-most, 0):]
}

// Shared lets the progress line and a command's output go to one writer, which need not be safe for that.
func Shared(w io.Writer) io.Writer { return &sharedWriter{w: w} }

type sharedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *sharedWriter) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}
