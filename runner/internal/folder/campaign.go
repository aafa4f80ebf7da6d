package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/input"
)

// KeptRuns is where, within a campaign's folder, its run folders are.
const KeptRuns = "runs"

var campaignFiles = []string{result.CampaignFile, report.CampaignPage, report.JUnitFile, report.MarkdownFile}

// KeptRunName names the folder of one run of a campaign.
func KeptRunName(scenario string, seed uint64) string {
	return fmt.Sprintf("%s-%d", unsafeInName.ReplaceAllString(scenario, "-"), seed)
}

// CheckCampaign refuses an --out that holds anything but an earlier campaign, or that cannot be written.
func CheckCampaign(out string) error {
	if out == "" {
		return checkWritable(runsFolder)
	}
	entries, err := Entries(out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return input.Errorf("--out must be a folder: %w", err)
	}
	_, unreadable := result.ReadCampaign(out)
	for _, entry := range entries {
		if unreadable != nil || !belongsToCampaign(out, entry) {
			return input.Errorf("--out %s holds %s, which is not part of an earlier campaign: name a new or empty folder", out, entry.Name())
		}
	}
	return checkWritable(out)
}

func belongsToCampaign(dir string, entry fs.DirEntry) bool {
	if entry.Name() != KeptRuns || !entry.IsDir() {
		return entry.Type().IsRegular() && slices.Contains(campaignFiles, entry.Name())
	}
	runs, err := Entries(filepath.Join(dir, KeptRuns))
	return err == nil && !slices.ContainsFunc(runs, func(run fs.DirEntry) bool {
		return !run.IsDir() || CheckRun(filepath.Join(dir, KeptRuns, run.Name())) != nil
	})
}

// MakeCampaign replaces what CheckCampaign allowed by a summary that says
// "interrupted", which is what remains if this process is killed.
func MakeCampaign(out string, summary *result.Campaign) (dir string, err error) {
	if dir = out; dir == "" {
		dir, err = newFolder("campaign")
	} else {
		err = errors.Join(os.RemoveAll(filepath.Join(dir, KeptRuns)), os.MkdirAll(dir, 0o755))
	}
	if err != nil {
		return "", err
	}
	unfinished := *summary
	unfinished.Interrupted = true
	return dir, SaveCampaign(dir, &unfinished)
}

// SaveCampaign writes the summary and its reports.
func SaveCampaign(dir string, summary *result.Campaign) error {
	if err := summary.Write(dir); err != nil {
		return err
	}
	return report.WriteCampaign(dir, summary)
}
