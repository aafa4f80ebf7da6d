package folder

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/scenario"
)

// The names within a run folder.
const (
	// runsFolder holds the folders that --out does not name.
	runsFolder   = "zabotage-runs"
	ScenarioFile = "scenario.yaml"
	HistoryFile  = "history.jsonl"
	Logs         = "logs"
	data         = "data"
	CommandLog   = "exec.log"
	StepLog      = "steps.log"

	// savedHeading opens a saved scenario, and so tells a run's folder from one with a user's own scenario.yaml.
	savedHeading = "# Saved by zabotage, with every fault as it was drawn.\n"
)

var (
	runFiles = []string{ScenarioFile, HistoryFile, HistoryFile + ".zst", result.RunFile, report.RunPage, report.JUnitFile, report.MarkdownFile}
	// subfolders has the names of the files in each.
	subfolders = map[string]*regexp.Regexp{
		Logs: regexp.MustCompile(`^(node-\d+|app-.+-\d+|exec|steps)\.log$`),
		data: regexp.MustCompile(`^node-\d+\.zip$`),
	}
)

// MakeRun returns a folder that holds the scenario and nothing else.
func MakeRun(out string, drawn *scenario.Scenario) (dir string, err error) {
	if dir = out; dir == "" {
		dir, err = newFolder(fmt.Sprintf("%s-%d", drawn.Name, *drawn.Seed))
	} else {
		err = emptyRunFolder(dir)
	}
	if err != nil {
		return "", err
	}
	text, err := drawn.Marshal()
	if err != nil {
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, ScenarioFile), append([]byte(savedHeading), text...), 0o644)
}

func emptyRunFolder(dir string) error {
	if err := CheckRun(dir); err != nil {
		return err
	}
	for _, name := range append(slices.Clone(runFiles), Logs, data) {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return os.MkdirAll(dir, 0o755)
}

// CheckRun refuses an --out that holds anything but an earlier run, or that cannot be written.
func CheckRun(out string) error {
	if out == "" {
		return checkWritable(runsFolder)
	}
	entries, err := Entries(out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return input.Errorf("--out must be a folder: %w", err)
	}
	saved, err := os.ReadFile(filepath.Join(out, ScenarioFile))
	ours := bytes.HasPrefix(saved, []byte(savedHeading)) || err == nil && len(saved) == 0 && len(entries) == 1 // as a full disk leaves it
	for _, entry := range entries {
		if !ours || !belongsToRun(out, entry) {
			return input.Errorf("--out %s holds %s, which is not part of an earlier run: name a new or empty folder", out, entry.Name())
		}
	}
	return checkWritable(out)
}

func belongsToRun(dir string, entry fs.DirEntry) bool {
	names, known := subfolders[entry.Name()]
	if !known || !entry.IsDir() {
		return entry.Type().IsRegular() && slices.Contains(runFiles, entry.Name())
	}
	files, err := Entries(filepath.Join(dir, entry.Name()))
	return err == nil && !slices.ContainsFunc(files, func(file fs.DirEntry) bool { return file.IsDir() || !names.MatchString(file.Name()) })
}

// SaveData stores the archive of a node's files.
func SaveData(dir string, node int, archive []byte) error {
	if err := os.MkdirAll(filepath.Join(dir, data), 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, data, fmt.Sprintf("node-%d.zip", node)), archive, 0o644)
}
