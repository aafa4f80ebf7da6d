package report_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/scenario"
)

func TestARealFailureExplainsItself(t *testing.T) {
	s, err := scenario.Load("demo-lost-writes")
	require.NoError(t, err)
	r, err := runner.Run(t.Context(), s, runner.Options{On: runner.Sim, Seed: new(uint64(1)), Out: t.TempDir()})
	require.NoError(t, err)

	click, text := report.Visit(t, filepath.Join(r.Dir, report.RunPage))
	assert.Contains(t, text(".verdict"), "INVALID")
	assert.Contains(t, text(".violation h2"), "lost-write")
	assert.NotEmpty(t, text(".violation .gist"), "the promise")
	assert.Contains(t, text(".proof"), "create")
	assert.Contains(t, text(".violation .plain:has(+ h3)"), "wipe")

	click(`[data-violation="0"]`)
	assert.Equal(t, fmt.Sprintf("At %.3f s", r.Violations[0].At.Seconds()), text("#moment-title"))
	assert.Contains(t, text("#moment-state"), "leader, epoch")
	assert.Contains(t, text("#moment-logs"), "election")
}
