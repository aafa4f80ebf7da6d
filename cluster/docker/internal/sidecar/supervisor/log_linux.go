package supervisor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

const (
	// maxLogBytes bounds what is kept of a node's log. Past it, the older half goes.
	maxLogBytes = 32 << 20
	// lineCost is what a line takes besides its text.
	lineCost = 32
	// lastWordLines is how much of the log explains an exit.
	lastWordLines = 40
	// Those are looked for among the last lastWordsReach, with keptFrames of each Java stack.
	lastWordsReach, keptFrames = 2000, 3
)

// Log is what the server has written, across its restarts.
type Log struct {
	ignore *regexp.Regexp
	now    func() time.Duration

	mu      sync.Mutex
	lines   []cluster.LogLine
	bytes   int
	dropped int
}

// NewLog keeps the lines that do not match ignore.
func NewLog(ignore string, now func() time.Duration) (log *Log, err error) {
	log = &Log{now: now}
	if ignore != "" {
		log.ignore, err = regexp.Compile(ignore)
	}
	return log, err
}

// Add reports whether the line was worth keeping.
func (l *Log) Add(line string) (kept bool) {
	if l.ignore != nil && l.ignore.MatchString(line) {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, cluster.LogLine{At: l.now(), Text: line})
	if l.bytes += len(line) + lineCost; l.bytes > maxLogBytes {
		old := 0
		for ; l.bytes > maxLogBytes/2; old++ {
			l.bytes -= len(l.lines[old].Text) + lineCost
		}
		l.lines = slices.Delete(l.lines, 0, old)
		l.dropped += old
	}
	return true
}

// position counts the lines ever kept.
func (l *Log) position() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dropped + len(l.lines)
}

// Since returns the lines from a position on, as far as they are kept.
func (l *Log) Since(position int) sidecar.LogPart {
	l.mu.Lock()
	defer l.mu.Unlock()
	var notice []cluster.LogLine
	if lost := l.dropped - position; lost > 0 {
		notice = []cluster.LogLine{{At: l.lines[0].At, Text: fmt.Sprintf("[zabotage dropped %d earlier lines]", lost)}}
	}
	return sidecar.LogPart{Lines: slices.Concat(notice, l.lines[max(position-l.dropped, 0):]), End: l.dropped + len(l.lines)}
}

// lastWords is the end of the log after a position, or the start of a Go
// program's dying stack dump, which names the cause first.
func (l *Log) lastWords(since int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := l.lines[max(since-l.dropped, 0):]
	first := slices.IndexFunc(lines, func(line cluster.LogLine) bool {
		return strings.HasPrefix(line.Text, "panic: ") || strings.HasPrefix(line.Text, "fatal error: ")
	})
	if first < 0 {
		lines = withShortStacks(lines[max(len(lines)-lastWordsReach, 0):])
		first = max(len(lines)-lastWordLines, 0)
	}
	var words []string
	for _, line := range lines[first:min(first+lastWordLines, len(lines))] {
		words = append(words, line.Text)
	}
	return strings.Join(words, "\n")
}

// withShortStacks drops the deeper frames of Java's stacks, which would crowd out the exceptions above them.
func withShortStacks(lines []cluster.LogLine) (kept []cluster.LogLine) {
	frames := 0
	for _, line := range lines {
		if frames++; !strings.HasPrefix(line.Text, "\tat ") {
			frames = 0
		}
		if frames <= keptFrames {
			kept = append(kept, line)
		}
	}
	return kept
}
