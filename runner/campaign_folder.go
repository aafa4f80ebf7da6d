package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
)

// keptRunsFolder is where, within a campaign's folder, its run folders are.
const keptRunsFolder = "runs"

var campaignFiles = []string{result.CampaignFile, report.CampaignPage, report.JUnitFile, report.MarkdownFile}

func keptRunName(scenario string, seed uint64) string {
	return fmt.Sprintf("%s-%d", unsafeInName.ReplaceAllString(scenario, "-"), seed)
}

// checkCampaignFolder refuses an --out that holds anything but an earlier campaign, or that cannot be written.
func checkCampaignFolder(out string) error {
	if out == "" {
		return checkWritable(runsFolder)
	}
	entries, err := os.ReadDir(out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return badInput("--out must be a folder: %w", err)
	}
	_, unreadable := result.ReadCampaign(out)
	for _, entry := range entries {
		if unreadable != nil || !belongsToCampaign(out, entry) {
			return badInput("--out %s holds %s, which is not part of an earlier campaign: name a new or empty folder", out, entry.Name())
		}
	}
	return checkWritable(out)
}

func belongsToCampaign(dir string, entry fs.DirEntry) bool {
	if entry.Name() != keptRunsFolder || !entry.IsDir() {
		return entry.Type().IsRegular() && slices.Contains(campaignFiles, entry.Name())
	}
	runs, err := os.ReadDir(filepath.Join(dir, keptRunsFolder))
	return err == nil && !slices.ContainsFunc(runs, func(run fs.DirEntry) bool {
		return !run.IsDir() || checkRunFolder(filepath.Join(dir, keptRunsFolder, run.Name())) != nil
	})
}

// makeCampaignFolder replaces what checkCampaignFolder allowed by a summary that says
// "interrupted", which is what remains if this process is killed.
func makeCampaignFolder(out string, summary *result.Campaign) (dir string, err error) {
	if dir = out; dir == "" {
		dir, err = newFolder("campaign")
	} else {
		err = errors.Join(os.RemoveAll(filepath.Join(dir, keptRunsFolder)), os.MkdirAll(dir, 0o755))
	}
	if err != nil {
		return "", err
	}
	unfinished := *summary
	unfinished.Interrupted = true
	return dir, saveCampaign(dir, &unfinished)
}

func saveCampaign(dir string, summary *result.Campaign) error {
	if err := summary.Write(dir); err != nil {
		return err
	}
	return report.WriteCampaign(dir, summary)
}
