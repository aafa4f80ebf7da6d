package app

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/appcheck"
)

const (
	// longestLine is how much of a line is matched, and recordedLine how much of it goes into the history.
	longestLine, recordedLine = 64 << 10, 1 << 10
	// mostLines is how many of a replica's lines, besides its acts, go into the history.
	mostLines = 100_000
)

// colours matches the escape sequences that a program may send to a terminal.
var colours = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")

// lineWriter records one process's output a line at a time.
type lineWriter struct {
	replica *replica
	mu      sync.Mutex
	line    []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		w.mu.Lock()
		w.line = append(w.line, part[:min(len(part), longestLine-len(w.line))]...)
		w.mu.Unlock()
		if bytes.HasSuffix(part, []byte("\n")) {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	line := strings.TrimRight(colours.ReplaceAllString(string(w.line), ""), "\r\n")
	if w.line = w.line[:0]; line != "" {
		w.replica.printed(line)
	}
}

func (r *replica) printed(line string) {
	_, _ = r.output.Write([]byte(line + "\n"))
	f, a := r.fleet, r.app
	note := history.Note{Kind: appcheck.Output, Values: []string{strings.ToValidUTF8(line[:min(len(line), recordedLine)], "\ufffd")}}
	if a.acts == nil || !a.acts.MatchString(line) {
		var count int
		f.locked(func() { r.lines++; count = r.lines })
		if count == mostLines {
			note.Values[0] = "zabotage: from here on only this replica's acts are recorded; its log has the end of the rest"
		}
		if count <= mostLines {
			r.note(note)
		}
		return
	}
	note.Kind = appcheck.Act
	now := f.recorder.Now() // no later than the note's own time
	r.note(note)
	f.locked(func() {
		if a.actor == r && r.acted > r.hit {
			a.pace = now - r.acted
		}
		a.actor, r.acted = r, now
		close(a.nextAct)
		a.nextAct = make(chan struct{})
	})
}
