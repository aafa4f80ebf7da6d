package report

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// How often the status is shown: often on a terminal, and seldom where every line stays in a log.
const (
	liveInterval  = 100 * time.Millisecond
	plainInterval = 5 * time.Second
)

// Progress shows how work is going: one live line on a terminal, and plain
// lines now and then elsewhere. It is safe for concurrent use, and a nil
// *Progress shows nothing.
type Progress struct {
	w        io.Writer
	terminal func() screen
	now      func() time.Time

	mu    sync.Mutex
	shown time.Time
	// live is the status that is on the terminal's last line, if any.
	live string
}

// NewProgress shows progress on w, which is usually standard error.
func NewProgress(w io.Writer) *Progress {
	return &Progress{w: w, terminal: func() screen { return screenOf(w) }, now: time.Now, shown: time.Now()}
}

// Step prints a line that stays, such as a new phase or a warning.
func (p *Progress) Step(format string, args ...any) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	for _, line := range printableLines(fmt.Sprintf(format, args...)) {
		fmt.Fprintln(p.w, line)
	}
}

// Update replaces the status. Call it as often as is handy: most calls are dropped.
func (p *Progress) Update(format string, args ...any) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	since := p.now().Sub(p.shown)
	if since < liveInterval {
		return
	}
	width := p.terminal().width
	if width == 0 && since < plainInterval {
		return
	}
	p.shown = p.now()
	status := Printable(fmt.Sprintf(format, args...))
	if width == 0 {
		fmt.Fprintln(p.w, status)
		return
	}
	// A line that wrapped could not be erased.
	p.live = clip(status, width-2)
	fmt.Fprint(p.w, "\r"+p.live+"\x1b[K")
}

// Close erases the live line, to make way for a summary or an error.
func (p *Progress) Close() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
}

func (p *Progress) erase() {
	if p.live != "" {
		fmt.Fprint(p.w, "\r\x1b[K")
		p.live = ""
	}
}
