package explore

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/nemesis"
)

// mostRepeats is how many times one action, such as a write to the log, counts as a step of its own before the server serves.
const mostRepeats = 3

// step is a moment that a server was seen to pass.
type step struct {
	trigger nemesis.Trigger
	// cached is the last step by now that changed what a kill leaves, and durable the same for a loss of power.
	cached, durable nemesis.Trigger
}

// trace is what the servers of one episode did.
type trace struct {
	mu   sync.Mutex
	seen map[int][]sighting
}

type sighting struct {
	at time.Duration
	cluster.Step
}

func (t *trace) add(at time.Duration, node int, s cluster.Step) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen[node] = append(t.seen[node], sighting{at, s})
}

// The numbers in a file's name, such as its first zxid, differ from run to run.
var (
	numbers    = regexp.MustCompile(`(?:([._-])[0-9a-f]|^\d)[0-9a-f]*(?:[._-][0-9a-f]+)*([._-]|$)`)
	globSyntax = regexp.MustCompile(`[*?[\\]`)
)

// pattern matches the files that are named like this one, and not those with a further suffix such as .tmp.
func pattern(file string) string {
	file = numbers.ReplaceAllString(globSyntax.ReplaceAllString(file, `\$0`), "$1*$2")
	if strings.HasSuffix(file, "*") {
		return file + "[0-9a-f]"
	}
	return file
}

// stepsOf lists, in order, the distinct steps that a node took in a span of time.
func (t *trace) stepsOf(node int, from, until float64, serving bool) (taken []*step) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var last step
	times, patterns := map[nemesis.Trigger]int{}, map[string]string{"": ""}
	for _, s := range t.seen[node] {
		if at := s.at.Seconds(); at < from || at > until {
			continue
		}
		if _, known := patterns[s.File]; !known {
			patterns[s.File] = pattern(s.File)
		}
		trigger := nemesis.Trigger{Event: s.Event, File: patterns[s.File], Action: s.Action}
		before := times[trigger]
		times[trigger]++
		if before > 0 && (serving || s.File == "" || before >= mostRepeats) {
			continue
		}
		trigger.Skip, serving = before, serving || s.Event == cluster.Serving
		last.trigger = trigger
		if s.File != "" && s.Action != cluster.FileSynced {
			last.cached = trigger
		}
		if slices.Contains([]cluster.FileAction{cluster.FileSynced, cluster.FileRenamed}, s.Action) {
			last.durable = trigger
		}
		taken = append(taken, new(last))
	}
	return taken
}
