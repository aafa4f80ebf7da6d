// Package merge joins the shards of a campaign.
package merge

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/campaign"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/input"
)

// Shards is runner.Merge.
func Shards(dirs []string, out string) (*result.Campaign, error) {
	dirs = withSubfolders(dirs, out)
	merged, shards, err := readShards(dirs)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(folder.CheckCampaign(out), folder.CheckApart(out, dirs)); err != nil {
		return nil, err
	}
	release, err := folder.Hold(out)
	if err != nil {
		return nil, err
	}
	defer release()
	dir, err := folder.MakeCampaign(out, merged)
	if err != nil {
		return nil, err
	}
	for _, shard := range shards {
		if err == nil {
			err = copyRuns(filepath.Join(shard.Dir, folder.KeptRuns), filepath.Join(dir, folder.KeptRuns))
		}
	}
	if err != nil {
		return merged, fmt.Errorf("copy the shards' runs: %w", err)
	}
	return merged, folder.SaveCampaign(dir, merged)
}

// copyRuns overwrites nothing. Shards share no seed, so their run folders share no name.
func copyRuns(from, to string) error {
	runs, err := folder.Entries(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, run := range runs {
		if err == nil && run.IsDir() {
			err = os.CopyFS(filepath.Join(to, run.Name()), os.DirFS(filepath.Join(from, run.Name())))
		}
	}
	return err
}

// withSubfolders puts the subfolders of any folder of shards in its place, leaving out the merge's own.
func withSubfolders(dirs []string, out string) (expanded []string) {
	for _, dir := range dirs {
		if folder.IsLitter(filepath.Base(dir)) {
			continue
		}
		var shards []string
		entries, _ := os.ReadDir(dir) // readShards reports what cannot be read
		for _, entry := range entries {
			if below := filepath.Join(dir, entry.Name()); holdsCampaign(below) && folder.CheckApart(out, []string{below}) == nil {
				shards = append(shards, below)
			}
		}
		if len(shards) == 0 || holdsCampaign(dir) {
			shards = []string{dir}
		}
		expanded = append(expanded, shards...)
	}
	return expanded
}

func holdsCampaign(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, result.CampaignFile))
	return err == nil
}

func readShards(dirs []string) (merged *result.Campaign, shards []*result.Campaign, err error) {
	var absent []error
	owners := map[int]string{}
	for _, dir := range dirs {
		shard, err := result.ReadCampaign(dir)
		if errors.Is(err, fs.ErrNotExist) {
			absent = append(absent, fmt.Errorf("%s holds no %s", dir, result.CampaignFile))
			continue
		} else if err != nil {
			return nil, nil, input.Errorf("%w", err)
		}
		if shards = append(shards, shard); merged == nil {
			merged = describedAs(shard)
		}
		if err := cmp.Or(checkSameCampaign(shards[0], shard), claimShards(owners, shard)); err != nil {
			return nil, nil, err
		}
		merged.Merge(shard, "")
		merged.ServerVersion = cmp.Or(merged.ServerVersion, shard.ServerVersion)
	}
	if merged == nil {
		return nil, nil, input.Errorf("%w", cmp.Or(errors.Join(absent...), errors.New("there is no folder to merge")))
	}
	for number := range merged.ShardCount {
		if owners[number] == "" {
			merged.Missing = append(merged.Missing, number)
		}
	}
	// A shard that never ran leaves no folder, or an empty one. Any other such name is a mistake.
	if len(absent) > len(merged.Missing) {
		return nil, nil, input.Errorf("%w", errors.Join(absent...))
	}
	return merged, shards, nil
}

// describedAs returns a campaign of no runs that is otherwise like c.
func describedAs(c *result.Campaign) *result.Campaign {
	return &result.Campaign{Scenarios: c.Scenarios, On: c.On, Server: c.Server, Seeds: c.Seeds, ShardCount: c.ShardCount, Build: c.Build}
}

func checkSameCampaign(a, b *result.Campaign) error {
	for _, field := range []struct {
		name string
		a, b any
	}{
		{"scenarios", a.Scenarios, b.Scenarios}, {"world", a.On, b.On}, {"server", a.Server, b.Server},
		{"first seed", a.Seeds.First, b.Seeds.First}, {"last seed", a.Seeds.Last, b.Seeds.Last},
		{"number of shards", a.ShardCount, b.ShardCount}, {"version of zabotage", a.Build.Zabotage, b.Build.Zabotage},
	} {
		if fmt.Sprint(field.a) != fmt.Sprint(field.b) {
			return input.Errorf("%s and %s are not shards of one campaign: they differ in %s, %v and %v", a.Dir, b.Dir, field.name, field.a, field.b)
		}
	}
	return nil
}

// claimShards notes which folder has each shard, so that no run is counted twice.
func claimShards(owners map[int]string, c *result.Campaign) error {
	numbers := c.Shards
	if c.ShardCount == 0 {
		numbers = []int{0} // a whole campaign is its own only shard
	}
	for _, number := range numbers {
		switch {
		case c.ShardCount > campaign.MaxShards || number < 0 || number >= max(c.ShardCount, 1):
			return input.Errorf("%s claims to be shard %d of %d", c.Dir, number, c.ShardCount)
		case owners[number] != "":
			return input.Errorf("%s and %s both hold shard %d", owners[number], c.Dir, number)
		}
		owners[number] = c.Dir
	}
	return nil
}
