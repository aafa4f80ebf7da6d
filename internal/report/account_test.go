package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zabotage/zabotage/result"
)

func TestTheAccountLeadsEveryFormat(t *testing.T) {
	s := stage(900).loseWrite().explained()
	dir := s.save(t, t.TempDir())
	for _, text := range []string{summaryOf(t, s), readText(t, dir, MarkdownFile), readText(t, dir, JUnitFile)} {
		assert.Regexp(t, `with the shorter log(?s:.*)The proof:`, text)
	}
	assert.Contains(t, summaryOf(t, s), "outside ZAB's model")
	assert.Regexp(t, `"cause": \{\s+"text": "Node 2 won.*",\s+"at": 5,\s+"nodes": \[\s+2`, readText(t, dir, result.RunFile))
}

func TestTheTerminalShowsWhatKilledAServerAndNotItsStartUp(t *testing.T) {
	startUp, frames := strings.Repeat("INFO starting\n", 25), strings.Repeat("\tat Some.method\n", 20)
	for want, words := range map[string]string{
		"java.io.IOException: bad log": startUp + "java.io.IOException: bad log\n" + frames,
		"panic: bad log":               "panic: bad log\n" + frames,
		"ERROR bad log":                startUp + "ERROR bad log",
	} {
		s := stage(20).loseWrite()
		s.run.Violations[0].Message = "The server on node 1 stopped by itself.\nexit status 1\n" + words
		assert.Contains(t, summaryOf(t, s), want)
	}
}
