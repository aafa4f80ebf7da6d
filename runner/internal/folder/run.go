package folder

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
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
	CommandLog   = "exec.log"

	// savedHeading opens a saved scenario, and so tells a run's folder from one with a user's own scenario.yaml.
	savedHeading = "# Saved by zabotage, with every fault as it was drawn.\n"
)

var (
	runFiles = []string{ScenarioFile, HistoryFile, HistoryFile + ".zst", result.RunFile, report.RunPage, report.JUnitFile, report.MarkdownFile}
	logName  = regexp.MustCompile(`^(node-\d+|exec)\.log$`)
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
	for _, name := range append(slices.Clone(runFiles), Logs) {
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
	entries, err := os.ReadDir(out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return input.Errorf("--out must be a folder: %w", err)
	}
	saved, _ := os.ReadFile(filepath.Join(out, ScenarioFile))
	for _, entry := range entries {
		if !bytes.HasPrefix(saved, []byte(savedHeading)) || !belongsToRun(out, entry) {
			return input.Errorf("--out %s holds %s, which is not part of an earlier run: name a new or empty folder", out, entry.Name())
		}
	}
	return checkWritable(out)
}

func belongsToRun(dir string, entry fs.DirEntry) bool {
	if entry.Name() != Logs || !entry.IsDir() {
		return entry.Type().IsRegular() && slices.Contains(runFiles, entry.Name())
	}
	logs, err := os.ReadDir(filepath.Join(dir, Logs))
	return err == nil && !slices.ContainsFunc(logs, func(log fs.DirEntry) bool { return log.IsDir() || !logName.MatchString(log.Name()) })
}

// WriteHistory saves a history that was built in memory.
func WriteHistory(dir string, h *history.History) error {
	return writeFile(filepath.Join(dir, HistoryFile), func(w io.Writer) error { return history.Write(w, h) })
}

// WriteLogs saves the servers' logs.
func WriteLogs(dir string, logs map[int][]cluster.LogLine) error {
	err := os.MkdirAll(filepath.Join(dir, Logs), 0o755)
	for node, lines := range logs {
		err = errors.Join(err, writeFile(filepath.Join(dir, Logs, fmt.Sprintf("node-%d.log", node)), func(w io.Writer) error {
			for _, line := range lines {
				fmt.Fprintf(w, "%10.6f %s\n", line.At.Seconds(), strings.TrimRight(line.Text, "\n"))
			}
			return nil // the buffer keeps its first error for Flush
		}))
	}
	return err
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return errors.Join(write(buffered), buffered.Flush(), file.Close())
}
