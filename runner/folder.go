package runner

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
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/scenario"
)

const (
	// runsFolder holds the folders that --out does not name.
	runsFolder   = "zabotage-runs"
	scenarioFile = "scenario.yaml"
	historyFile  = "history.jsonl"
	logsFolder   = "logs"
	commandLog   = "exec.log"

	// savedHeading opens a saved scenario, and so tells a run's folder from one with a user's own scenario.yaml.
	savedHeading = "# Saved by zabotage, with every fault as it was drawn.\n"
)

var (
	runFiles = []string{scenarioFile, historyFile, historyFile + ".zst", result.RunFile, report.RunPage, report.JUnitFile, report.MarkdownFile}
	logName  = regexp.MustCompile(`^(node-\d+|exec)\.log$`)
)

// folder is a run's folder while the run goes on. Nothing is written, or
// replaced, until there is an ensemble and so something to put in its place.
type folder struct {
	out      string
	scenario *scenario.Scenario
	dir      string
}

func (f *folder) begin() (err error) {
	f.dir, err = makeRunFolder(f.out, f.scenario)
	return err
}

// keepLogs saves the logs of an ensemble that never formed, and says where.
func (f *folder) keepLogs(logs map[int][]cluster.LogLine) (string, error) {
	if err := f.begin(); err != nil {
		return "", err
	}
	return filepath.Join(f.dir, logsFolder), writeLogs(f.dir, logs)
}

// save writes a whole run folder at out or, if that is empty, at a new place under zabotage-runs.
func (o *outcome) save(out string) error {
	dir, err := makeRunFolder(out, o.scenario)
	if err != nil {
		return err
	}
	if err := writeHistory(dir, o.history); err != nil {
		return err
	}
	return o.saveVerdict(dir)
}

// saveVerdict adds all but the scenario and the history to the folder.
func (o *outcome) saveVerdict(dir string) error {
	logs := o.logs()
	err := errors.Join(o.result.Write(dir), writeLogs(dir, logs))
	if len(o.commandOutput) > 0 {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, logsFolder, commandLog), o.commandOutput, 0o644))
	}
	return errors.Join(err, report.WriteRun(dir, o.result, o.history, logs))
}

// makeRunFolder returns a folder that holds the scenario and nothing else.
func makeRunFolder(out string, drawn *scenario.Scenario) (dir string, err error) {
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
	return dir, os.WriteFile(filepath.Join(dir, scenarioFile), append([]byte(savedHeading), text...), 0o644)
}

var unsafeInName = regexp.MustCompile(`[^\w-]+`)

// newFolder makes a folder under zabotage-runs that no other run has, even one that starts in the same second.
func newFolder(label string) (string, error) {
	if err := os.MkdirAll(runsFolder, 0o755); err != nil {
		return "", err
	}
	base := filepath.Join(runsFolder, time.Now().Format("20060102-150405")+"-"+unsafeInName.ReplaceAllString(label, "-"))
	for dir, attempt := base, 2; ; dir, attempt = fmt.Sprintf("%s.%d", base, attempt), attempt+1 {
		if err := os.Mkdir(dir, 0o755); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
	}
}

func emptyRunFolder(dir string) error {
	if err := checkRunFolder(dir); err != nil {
		return err
	}
	for _, name := range append(slices.Clone(runFiles), logsFolder) {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return os.MkdirAll(dir, 0o755)
}

// checkRunFolder refuses an --out that holds anything but an earlier run, or that cannot be written.
func checkRunFolder(out string) error {
	if out == "" {
		return checkWritable(runsFolder)
	}
	entries, err := os.ReadDir(out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return badInput("--out must be a folder: %w", err)
	}
	saved, _ := os.ReadFile(filepath.Join(out, scenarioFile))
	for _, entry := range entries {
		if !bytes.HasPrefix(saved, []byte(savedHeading)) || !belongsToRun(out, entry) {
			return badInput("--out %s holds %s, which is not part of an earlier run: name a new or empty folder", out, entry.Name())
		}
	}
	return checkWritable(out)
}

func belongsToRun(dir string, entry fs.DirEntry) bool {
	if entry.Name() != logsFolder || !entry.IsDir() {
		return entry.Type().IsRegular() && slices.Contains(runFiles, entry.Name())
	}
	logs, err := os.ReadDir(filepath.Join(dir, logsFolder))
	return err == nil && !slices.ContainsFunc(logs, func(log fs.DirEntry) bool { return log.IsDir() || !logName.MatchString(log.Name()) })
}

// checkWritable finds out before the run, and leaves nothing behind.
func checkWritable(dir string) error {
	existing := dir
	for _, err := os.Stat(existing); errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing); _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	probe, err := os.MkdirTemp(existing, ".zabotage-")
	if err != nil {
		return badInput("cannot write to %s (%w): name another folder with --out", dir, errors.Unwrap(err))
	}
	return os.Remove(probe)
}

func writeHistory(dir string, h *history.History) error {
	return writeFile(filepath.Join(dir, historyFile), func(w io.Writer) error { return history.Write(w, h) })
}

func writeLogs(dir string, logs map[int][]cluster.LogLine) error {
	err := os.MkdirAll(filepath.Join(dir, logsFolder), 0o755)
	for node, lines := range logs {
		err = errors.Join(err, writeFile(filepath.Join(dir, logsFolder, fmt.Sprintf("node-%d.log", node)), func(w io.Writer) error {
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
