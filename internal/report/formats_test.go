package report

import (
	"bytes"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/result"
)

func summaryOf(t *testing.T, s *staged) string {
	var out strings.Builder
	require.NoError(t, Summary(&out, s.run, s.records))
	return out.String()
}

func TestSummaryOfAValidRun(t *testing.T) {
	s := stage(900)
	s.run.Dir = "out"
	assert.Equal(t, `VALID  No promise was broken in 900 operations under 1 fault.

  Run          staged, seed 7: 3 nodes of zabd (v1), for 10.0 s in the simulator
  Operations   900 ok, 0 refused, 0 unknown
  Writes       900 acknowledged, 0 lost
  Faults       1 of 2 took effect, 1 election
  Writes down  crash ×1: median 1.0 s, longest 1.0 s

  valid    durability  every write, on 3 servers
  valid    watches     1 event

  Report       out/report.html
`, summaryOf(t, s))
}

func TestSummaryOfAFailureLeadsWithItAndProvesIt(t *testing.T) {
	s := stage(900).loseWrite()
	dir := s.save(t, filepath.Join(t.TempDir(), "my run"))
	text := summaryOf(t, s)
	assert.Equal(t, "INVALID  A write that was acknowledged is gone.", firstLine(text))
	assert.Contains(t, text, "3.600 s  client 0, node 1  "+s.history.Ops[360].String())
	assert.Contains(t, text, "4.000 s  for 2.0 s  crash on node 1")
	assert.NotContains(t, text, "clock", "a fault that did not take effect explains nothing")
	assert.Contains(t, text, "zabotage replay '"+dir+"'\n")
}

func TestATerminalGetsColourAndWrapping(t *testing.T) {
	s := &sheet{screen: screen{width: 50, colour: true}}
	s.run(stage(900).run, nil)
	assert.True(t, strings.HasPrefix(s.String(), "\x1b[1;32mVALID\x1b[0m  No promise was broken in 900 operations\n       under 1 fault.\n"), s.String())
}

func TestHostileTextCannotSteerATerminal(t *testing.T) {
	s := stage(900).loseWrite().poison()
	var out strings.Builder
	require.NoError(t, CampaignSummary(&out, stageCampaign(t, s)))
	NewProgress(&out).Step("%s", hostile)
	text := out.String() + summaryOf(t, s)
	assert.Contains(t, text, `\x1b[2J\r\u202e\x00`)
	assert.Equal(t, -1, strings.IndexFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }))
	assert.NotRegexp(t, `(?m)^\s*::`, text, "GitHub Actions would take such a line for a command")
}

func TestProgress(t *testing.T) {
	play := func(width int) string {
		var out strings.Builder
		now := time.Unix(0, 0)
		p := &Progress{w: &out, terminal: func() screen { return screen{width: width} }, now: func() time.Time { return now }, shown: now}
		for second := 2; second <= 6; second += 2 {
			now = now.Add(2 * time.Second)
			p.Update("%d s of running", second)
			p.Update("too soon")
		}
		p.Step("healing")
		p.Close()
		return out.String()
	}
	assert.Equal(t, "6 s of running\nhealing\n", play(0))
	assert.Equal(t, "\r2 s of r…\x1b[K\r4 s of r…\x1b[K\r6 s of r…\x1b[K\r\x1b[Khealing\n", play(10))
}

func readJUnit(t *testing.T, dir string) junitSuite {
	var suites junitSuites
	require.NoError(t, xml.Unmarshal([]byte(readText(t, dir, JUnitFile)), &suites))
	return suites.Suite
}

func TestJUnitHasACasePerCheck(t *testing.T) {
	valid := readJUnit(t, stage(900).save(t, t.TempDir()))
	assert.Equal(t, []int{2, 0, 0}, []int{valid.Tests, valid.Failures, valid.Errors})

	failed := readJUnit(t, stage(900).loseWrite().poison().save(t, t.TempDir()))
	assert.Equal(t, []int{2, 1, 1}, []int{failed.Tests, failed.Failures, failed.Errors})
	assert.Equal(t, "lost-write", failed.Cases[0].Failure.Type)
	assert.Equal(t, Printable(firstLine(hostile)), failed.Cases[0].Failure.Message)
	assert.Contains(t, failed.Cases[0].Failure.Text, "zabotage replay")
	assert.Equal(t, "unknown", failed.Cases[1].Error.Type)
}

func TestJUnitNeverPassesAnUnknownRun(t *testing.T) {
	s := stage(900)
	s.run.Verdict, s.run.Interrupted = checker.Unknown, true
	suite := readJUnit(t, s.save(t, t.TempDir()))
	require.Equal(t, 1, suite.Errors)
	assert.Contains(t, suite.Cases[2].Error.Message, "interrupted")
}

func TestOnlyAWholeCampaignOfValidRunsPasses(t *testing.T) {
	for headline, c := range map[string]result.Campaign{
		"VALID  No promise was broken in 2 runs.":                               {Runs: 2, Valid: 2, Shards: []int{1}, ShardCount: 4},
		"INVALID  1 of 2 runs broke a promise.":                                 {Runs: 2, Invalid: 1, Errors: 1},
		"ERROR  1 of 2 runs could not be carried out.":                          {Runs: 2, Valid: 1, Errors: 1},
		"UNKNOWN  No run broke a promise, but 1 of 2 runs could not be decided": {Runs: 2, Valid: 1, Unknown: 1},
		"UNKNOWN  No run broke a promise, but shards 0, 2 of 3 are missing.":    {Runs: 2, Valid: 2, ShardCount: 3, Missing: []int{0, 2}},
		"UNKNOWN  No run finished.":                                             {},
	} {
		var out strings.Builder
		require.NoError(t, CampaignSummary(&out, &c))
		assert.True(t, strings.HasPrefix(out.String(), headline), out.String())
		dir := t.TempDir()
		require.NoError(t, WriteCampaign(dir, &c))
		suite := readJUnit(t, dir)
		assert.Equal(t, strings.HasPrefix(headline, "VALID"), suite.Failures+suite.Errors == 0, headline)
	}
}

func TestHostileTextIsNotMarkdown(t *testing.T) {
	c := stageCampaign(t, stage(900).loseWrite().poison())
	github := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	for _, dir := range []string{c.Dir, filepath.Join(c.Dir, c.Failures[0].Shortest.Dir)} {
		var page bytes.Buffer
		require.NoError(t, github.Convert([]byte(readText(t, dir, MarkdownFile)), &page))
		assert.Contains(t, page.String(), "<h2>❌ invalid")
		assert.Contains(t, page.String(), "<table>")
		assert.Contains(t, page.String(), "&lt;/script&gt;&lt;/code&gt;&lt;img src=x")
		assert.NotRegexp(t, `<(img|a|h1|/script)\b`, page.String())
	}
}

func TestStepSummaryIsAppendedTo(t *testing.T) {
	dir := stage(900).save(t, t.TempDir())
	target := filepath.Join(t.TempDir(), "step.md")
	require.NoError(t, os.WriteFile(target, []byte("earlier"), 0o644))
	t.Setenv("GITHUB_STEP_SUMMARY", target)
	require.NoError(t, AppendStepSummary(dir))
	assert.Equal(t, "earlier\n"+readText(t, dir, MarkdownFile), readText(t, target))

	t.Setenv("GITHUB_STEP_SUMMARY", "")
	assert.NoError(t, AppendStepSummary("no such folder"))
}

func TestAReasonIsInTheJUnitBodyAndACrashKeepsItsStack(t *testing.T) {
	s := stage(100)
	s.run.Verdict = checker.Unknown
	s.run.Checks[1] = checker.CheckResult{Name: "watches", Verdict: checker.Unknown, Reason: "the check crashed: boom\nmain.judge()\n\tjudge.go:7"}
	var suites junitSuites
	require.NoError(t, xml.Unmarshal([]byte(readText(t, s.save(t, t.TempDir()), JUnitFile)), &suites))
	assert.Contains(t, suites.Suite.Cases[1].Error.Text, "the check crashed: boom\nmain.judge()\n")

	var summary strings.Builder
	require.NoError(t, Summary(&summary, s.run, nil))
	assert.Contains(t, summary.String(), "could not decide: the check crashed: boom\n")
	assert.Contains(t, summary.String(), "\n      main.judge()\n          judge.go:7\n")
}
