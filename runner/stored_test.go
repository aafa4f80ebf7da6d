package runner

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/folder"
)

// Each testdata/format-N is a campaign that a release wrote, less its reports. None is ever edited.
func TestFoldersOfEveryFormatStillOpen(t *testing.T) {
	campaigns, err := filepath.Glob("testdata/format-*")
	require.NoError(t, err)
	require.NotEmpty(t, campaigns)
	for _, dir := range campaigns {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			campaign, err := result.ReadCampaign(dir)
			require.NoError(t, err)
			requireNothingDropped(t, filepath.Join(dir, result.CampaignFile), campaign)
			merged, err := Merge([]string{dir}, t.TempDir())
			require.NoError(t, err)
			assert.Equal(t, campaign.Failures, merged.Failures)

			runDir := filepath.Join(dir, campaign.Failures[0].Shortest.Dir)
			saved, err := result.ReadRun(runDir)
			require.NoError(t, err)
			requireNothingDropped(t, filepath.Join(runDir, result.RunFile), saved)

			h, err := history.ReadFile(filepath.Join(runDir, folder.HistoryFile))
			require.NoError(t, err)
			judged := Judge(h)
			assert.Equal(t, saved.Operations, judged.Operations)
			assert.Equal(t, saved.Writes, judged.Writes)
			require.NotEmpty(t, judged.Violations)
			assert.Equal(t, saved.Violations[0].Rule, judged.Violations[0].Rule)

			replayed, err := Replay(t.Context(), runDir, ReplayOptions{Out: t.TempDir()})
			require.NoError(t, err)
			assert.Equal(t, saved.Verdict, replayed.Verdict)
		})
	}
}

// requireNothingDropped requires that every field of a JSON file is in what was read from it.
func requireNothingDropped(t *testing.T, file string, read any) {
	t.Helper()
	stored, err := os.ReadFile(file)
	require.NoError(t, err)
	again, err := json.Marshal(read)
	require.NoError(t, err)
	var before, after map[string]any
	require.NoError(t, json.Unmarshal(stored, &before))
	require.NoError(t, json.Unmarshal(again, &after))
	delete(before, "replay") // names the folder where it is now
	require.Subset(t, after, before)
}
