package report

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
)

func (s *staged) explanations() []explanation {
	return []explanation{explain(s.run.Violations[0], s.run, recall(s.records, s.run.Violations))}
}

func (s *staged) lanes(limit int) ([]clientLane, []string) {
	near := newCloseUps(s.run.Violations, limit/4)
	recall(s.records, s.run.Violations, near.add)
	return s.digest(limit).lanes.draw(&s.history.Header, near.marks)
}

func TestSmallRunsAreNotThinned(t *testing.T) {
	s := stage(900).loseWrite()
	lanes, thinned := s.lanes(1000)
	assert.Empty(t, thinned)
	require.Len(t, lanes, 6)
	assert.Len(t, lanes[0].Marks, 150)
	assert.Len(t, lanes[1].Marks, 151, "with its watch event")
}

func TestThinningKeepsTheProofTheRareAndTheShape(t *testing.T) {
	s := stage(60_000).loseWrite()
	s.history.Ops[1003].Outcome, s.history.Ops[1003].Return = history.Unknown, 0
	s.history.Ops[50_001].Outcome = history.Failed
	lanes, thinned := s.lanes(2400)

	var texts []string
	for _, lane := range lanes {
		for i, m := range lane.Marks {
			texts = append(texts, m.Text)
			if i > 0 && m.At-lane.Marks[i-1].At > 0.11 {
				assert.InDelta(t, 5, m.At, 0.01, "the only gap is the outage")
			}
		}
	}
	assert.LessOrEqual(t, len(texts), 2400+2400/4)
	for _, id := range []int{1003, 50_001, 24_000, 29_990, 30_000, 30_010} {
		assert.True(t, slices.Contains(texts, s.history.Ops[id].String()), "operation %d is kept", id)
	}
	require.Len(t, thinned, 1)
	assert.Contains(t, thinned[0], number(len(texts))+" of 60,001")
}

func TestThinningKeepsTheLogsAroundAViolation(t *testing.T) {
	s := stage(900).loseWrite()
	for ms := range 10_000 {
		s.logs[3] = append(s.logs[3], cluster.LogLine{At: time.Duration(ms) * time.Millisecond, Text: fmt.Sprint("at ", ms)})
	}
	lines, thinned := logLines(s.history, nil, s.explanations(), s.logLines, 200)
	require.Len(t, lines, 200)
	for _, want := range []logLine{{5.46, 3, "at 5460", false}, {5.54, 3, "at 5540", false}, {4, 3, "at 4000", false}, {5, 2, "leading epoch 2", false}} {
		assert.Contains(t, lines, want)
	}
	assert.Contains(t, thinned[0], "200 of 10,002 log lines")
}

func TestPlotsCountEveryOperation(t *testing.T) {
	s := stage(9000)
	s.history.Ops[10].Outcome = history.Failed
	p := s.digest(maxMarks).plotter.plots(s.history.End)
	total := 0.0
	for _, rate := range p.Writes {
		total += rate * p.Step
	}
	assert.InDelta(t, 8999, total, 0.01)
	assert.InDelta(t, 1/p.Step, p.Refused[0], 0.01)
	outage := int(4.5 / p.Step)
	assert.Zero(t, p.Writes[outage])
	assert.Zero(t, p.Median[outage])
	assert.InDelta(t, 0.0005, p.Median[0], 0.0002)
	assert.Greater(t, p.P99[0], p.Median[0])
}

func TestAPageStaysUnderTenMegabytesWhenNothingCompresses(t *testing.T) {
	s := stage(900).loseWrite()
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 20_000 {
		var noise strings.Builder
		for range maxLogText {
			noise.WriteByte(byte('!' + random.IntN(94)))
		}
		s.logs[1] = append(s.logs[1], cluster.LogLine{At: time.Duration(i) * time.Microsecond, Text: noise.String()})
	}
	page := readText(t, s.save(t, t.TempDir()), RunPage)
	assert.Less(t, len(page), 10_000_000)
	assert.True(t, strings.Contains(page, "of 20,002 log lines"), "it says what was thinned")
}

// BenchmarkMillionOperations times how long Chromium takes from being asked for a page to having drawn its timeline.
func BenchmarkMillionOperations(b *testing.B) {
	s := stage(1_000_000).loseWrite()
	started := time.Now()
	path := filepath.Join(s.save(b, b.TempDir()), RunPage)
	written := time.Since(started)
	file, err := os.Stat(path)
	require.NoError(b, err)
	browser := startBrowser(b)
	var opening []float64
	for b.Loop() {
		page := openTab(b, browser, path)
		require.Contains(b, page.text("#thinned"), "of 1,000,001")
		// The page's own clock starts with the navigation, and so leaves out starting a tab.
		opening = append(opening, evaluate[float64](page, "performance.now() / 1000"))
	}
	slices.Sort(opening)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(opening[len(opening)/2], "s-to-open")
	b.ReportMetric(float64(file.Size())/1e6, "MB")
	b.ReportMetric(written.Seconds(), "s-to-write")
}
