package runner

import (
	"context"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/scenario"
)

// The two smallest scenarios of these tests: one passes, and one loses writes.
const (
	passingText = "nodes: 1\nduration: 1s\nworkloads: [{kind: set, clients: 2, rate: 50}]\n"
	failingText = passingText + "script: [{at: 500ms, kind: wipe, target: all, for: 10ms}]\n"
)

func passingAndFailing(t *testing.T) []*scenario.Scenario {
	t.Helper()
	passing, err := scenario.Parse("passing", []byte(passingText))
	require.NoError(t, err)
	failing, err := scenario.Parse("failing", []byte(failingText))
	require.NoError(t, err)
	return []*scenario.Scenario{passing, failing}
}

func smallCampaign(t *testing.T, options CampaignOptions) *result.Campaign {
	t.Helper()
	options.On, options.Out = Sim, t.TempDir()
	c, err := Campaign(t.Context(), passingAndFailing(t), options)
	require.NoError(t, err)
	return c
}

func keptRuns(t *testing.T, c *result.Campaign) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(c.Dir, folder.KeptRuns))
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestACampaignKeepsOnlyWhatFailedAndOnlyEnoughOfIt(t *testing.T) {
	c := smallCampaign(t, CampaignOptions{Seeds: result.Seeds{First: 1, Last: 4}, Keep: 2, Jobs: 1})
	require.Equal(t, []int{8, 4, 4}, []int{c.Runs, c.Valid, c.Invalid})
	require.Len(t, c.Failures, 1)
	require.Equal(t, "lost-write", c.Failures[0].Rule)
	require.Equal(t, []string{"failing-1", "failing-2"}, keptRuns(t, c))
}

func TestACampaignStopsWhenAsked(t *testing.T) {
	endless := result.Seeds{First: 1, Last: math.MaxUint64}
	require.Equal(t, 2, smallCampaign(t, CampaignOptions{Seeds: endless, FailFast: true, Jobs: 1}).Runs)
	require.False(t, smallCampaign(t, CampaignOptions{Seeds: endless, For: 50 * time.Millisecond, Keep: 1}).Interrupted)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	c, err := Campaign(ctx, passingAndFailing(t)[:1], CampaignOptions{On: Sim, Seeds: endless, Out: t.TempDir()})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	saved, err := result.ReadCampaign(c.Dir)
	require.NoError(t, err)
	require.True(t, saved.Interrupted)
	require.Equal(t, saved.Runs, saved.Valid, "a run that was cut short was counted")
}

func TestACampaignReplacesOnlyAnEarlierOne(t *testing.T) {
	options := CampaignOptions{On: Sim, Out: smallCampaign(t, CampaignOptions{}).Dir, Seeds: result.Seeds{First: 7, Last: 7}}
	c, err := Campaign(t.Context(), passingAndFailing(t), options)
	require.NoError(t, err)
	require.Equal(t, []string{"failing-7"}, keptRuns(t, c))

	precious := filepath.Join(c.Dir, folder.KeptRuns, "failing-7", "notes.txt")
	require.NoError(t, os.WriteFile(precious, nil, 0o644))
	_, err = Campaign(t.Context(), passingAndFailing(t), options)
	require.ErrorIs(t, err, ErrBadInput)
	require.FileExists(t, precious)
}

func TestMergedShardsEqualTheWholeCampaign(t *testing.T) {
	seeds := result.Seeds{First: 1, Last: 5}
	whole := smallCampaign(t, CampaignOptions{Seeds: seeds})
	var dirs []string
	for shard := range 3 {
		dirs = append(dirs, smallCampaign(t, CampaignOptions{Seeds: seeds, Shard: shard, Shards: 3}).Dir)
	}
	merged, err := Merge(dirs, t.TempDir())
	require.NoError(t, err)
	require.Empty(t, merged.Missing)
	require.Equal(t, whole.Failures, merged.Failures)
	require.Equal(t, whole.Operations, merged.Operations)
	require.Equal(t, whole.RarePaths, merged.RarePaths)
	require.Equal(t, keptRuns(t, whole), keptRuns(t, merged))

	partial, err := Merge([]string{dirs[0], t.TempDir(), dirs[2]}, t.TempDir())
	require.NoError(t, err)
	require.Equal(t, []int{1}, partial.Missing)

	for want, inputs := range map[string][]string{
		"both hold shard 1":              {dirs[1], dirs[1]},
		"are not shards of one campaign": {dirs[0], whole.Dir},
		"holds no campaign.json":         {merged.Dir, t.TempDir()},
	} {
		_, err := Merge(inputs, t.TempDir())
		require.ErrorIs(t, err, ErrBadInput)
		require.ErrorContains(t, err, want)
	}
	_, err = Merge(dirs, dirs[0])
	require.ErrorContains(t, err, "would be replaced")
}

func TestAFileManagersLitterLeavesFoldersUsable(t *testing.T) {
	var shards []string
	for shard := range 2 {
		dir := smallCampaign(t, CampaignOptions{Seeds: result.Seeds{First: 1, Last: 2}, Shard: shard, Shards: 2}).Dir
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			for _, name := range []string{".DS_Store", "._result.json", "Thumbs.db"} {
				if err == nil && entry.IsDir() {
					err = os.WriteFile(filepath.Join(path, name), []byte("litter"), 0o644)
				}
			}
			return err
		}))
		shards = append(shards, dir)
	}
	merged, err := Merge(append(shards, filepath.Join(shards[0], "Thumbs.db")), t.TempDir())
	require.NoError(t, err)
	require.Equal(t, []string{"failing-1", "failing-2"}, keptRuns(t, merged))
	_, err = Run(t.Context(), passingAndFailing(t)[0], Options{On: Sim, Out: filepath.Join(merged.Dir, folder.KeptRuns, "failing-1")})
	require.NoError(t, err)
	_, err = Campaign(t.Context(), passingAndFailing(t), CampaignOptions{On: Sim, Out: shards[0]})
	require.NoError(t, err)
}
