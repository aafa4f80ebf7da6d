package sim

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/cluster"
)

// logEntry is a line that is put into words only if someone reads it, as most runs are thrown away.
type logEntry struct {
	at    time.Duration
	level slog.Level
	text  string
	attrs []slog.Attr
}

func (e *logEntry) String() string {
	var line strings.Builder
	line.WriteString(e.level.String() + " " + e.text)
	for _, attr := range e.attrs {
		if attr.Key != "" {
			line.WriteString(" " + attr.String())
		}
	}
	return line.String()
}

func (e *logEntry) value(key string) slog.Value {
	if i := slices.IndexFunc(e.attrs, func(a slog.Attr) bool { return a.Key == key }); i >= 0 {
		return e.attrs[i].Value
	}
	return slog.Value{}
}

// maxLogLines bounds what is kept of a node's log. Past it, the older half goes.
const maxLogLines = 50_000

type serverLog struct {
	entries []logEntry
	dropped int
}

func (l *serverLog) add(entry logEntry) {
	if len(l.entries) == maxLogLines {
		l.entries = slices.Delete(l.entries, 0, maxLogLines/2)
		l.dropped += maxLogLines / 2
	}
	l.entries = append(l.entries, entry)
}

type logHandler struct {
	process *process
	attrs   []slog.Attr
}

func (h *logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo && !h.process.dead
}

func (h *logHandler) Handle(_ context.Context, record slog.Record) error {
	p := h.process
	attrs := append(make([]slog.Attr, 0, len(h.attrs)+record.NumAttrs()), h.attrs...)
	entry := logEntry{p.cluster.now(), record.Level, record.Message, slices.AppendSeq(attrs, record.Attrs)}
	p.log.add(entry)
	p.cluster.promises.logged(p, &p.log.entries[len(p.log.entries)-1])
	if event := p.tracer.Logged(entry.String); event != "" {
		p.cluster.trace(entry.at, p.config.ID, cluster.Step{Event: event})
	}
	p.setOff(p.triggers.Logged(entry.String))
	return nil
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &logHandler{h.process, slices.Concat(h.attrs, attrs)}
}

// WithGroup leaves keys unqualified.
func (h *logHandler) WithGroup(string) slog.Handler { return h }

// Logs returns what a node has logged, across its restarts. It also works after Run.
func (c *Cluster) Logs(_ context.Context, node int) ([]cluster.LogLine, error) {
	m, err := c.machine(node)
	if err != nil {
		return nil, err
	}
	var lines []cluster.LogLine
	if m.log.dropped > 0 {
		lines = append(lines, cluster.LogLine{At: m.log.entries[0].at, Text: fmt.Sprintf("[zabotage dropped %d earlier lines]", m.log.dropped)})
	}
	for _, entry := range m.log.entries {
		lines = append(lines, cluster.LogLine{At: entry.at, Text: entry.String()})
	}
	return lines, nil
}

// TakeLogs is Logs, after which the cluster forgets those lines.
func (c *Cluster) TakeLogs(ctx context.Context, node int) ([]cluster.LogLine, error) {
	lines, err := c.Logs(ctx, node)
	if m, _ := c.machine(node); err == nil {
		m.log = serverLog{}
	}
	return lines, err
}
