package trial

import (
	"context"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/runner/internal/folder"
)

// logTaker is a cluster that can hand over a node's log piece by piece, so that neither side holds all of it.
type logTaker interface {
	// TakeLogs returns the lines that no earlier call has.
	TakeLogs(ctx context.Context, node int) ([]cluster.LogLine, error)
}

const (
	moveLogsEvery  = 10 * time.Second
	moveLogsWithin = 2 * time.Second
)

// moveLogs now and then adds the servers' new lines to a live run's folder. Whatever
// goes wrong here goes wrong again at the run's end, and is reported then.
func (t *trial) moveLogs(at time.Duration) {
	taker, can := t.cluster.(logTaker)
	if !can || at < t.nextLogs {
		return
	}
	t.nextLogs = at + moveLogsEvery
	ctx, cancel := context.WithTimeout(context.Background(), moveLogsWithin)
	defer cancel()
	for node := 1; node <= t.Scenario.Nodes; node++ {
		if lines, _ := taker.TakeLogs(ctx, node); len(lines) > 0 {
			_ = folder.AppendLog(t.dir, node, lines)
		}
	}
}

// restOfLog is what moveLogs has left.
func restOfLog(ctx context.Context, c cluster.Cluster, node int) []cluster.LogLine {
	read := c.Logs
	if taker, can := c.(logTaker); can {
		read = taker.TakeLogs
	}
	lines, err := read(ctx, node)
	if err != nil {
		lines = append(lines, cluster.LogLine{At: c.Scheduler().Now(), Text: "zabotage could not read this log: " + err.Error()})
	}
	return lines
}
