package command

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/history/jepsen"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/internal/suggest"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner"
)

func newCheckCommand() *cobra.Command {
	var (
		registers      jepsen.Options
		format, export string
		asJSON         bool
	)
	cmd := &cobra.Command{
		Use:   "check DIR|FILE",
		Short: "Judge a saved run again, or a Jepsen history",
		Long: `Check judges the history in a run folder, a history.jsonl or history.jsonl.zst
file, or any other file as a Jepsen register history: EDN, history.txt, jepsen.log or
elle-cli's JSON, by its extension. It changes nothing in the folder.`,
		Example: `  zabotage check zabotage-runs/20270101-120000-default-7
  zabotage check store/latest/history.edn --initial 0
  zabotage check my-run --export-edn registers.edn`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmpty(cmd, "initial", "format", "export-edn"); err != nil {
				return err
			}
			file, err := findHistory(args[0])
			if err != nil {
				return badInput(err)
			}
			var r *result.Run
			registers.Format = jepsen.Format(cmp.Or(strings.ToLower(format), formatOf(file)))
			switch native := registers.Format == nativeFormat; {
			case !slices.Contains(historyFormats, string(registers.Format)):
				err = fmt.Errorf("unknown format %q for --format%s", format, suggest.Hint(format, historyFormats))
			case native && cmd.Flags().Changed("initial"):
				err = errors.New("--initial is for Jepsen histories: a run's own history says how each node began")
			case native && registers.Strict:
				err = errors.New("--strict is for Jepsen histories: every read of a run's own history is judged")
			case native:
				r, err = checkRun(args[0], file, export)
			case export != "":
				err = errors.New("--export-edn takes a run's history, and this one is already Jepsen's")
			default:
				r, err = checkJepsen(file, registers)
			}
			if err != nil {
				return badInput(err)
			}
			if asJSON {
				err = printJSON(cmd, r)
			} else {
				err = report.Summary(cmd.OutOrStdout(), r, report.RecordsIn(file))
			}
			return verdictError(r.Standing(), unlessNobodyReads(err))
		},
	}
	cmd.Flags().StringVar(&registers.Initial, "initial", "nil", "the EDN `VALUE` that a Jepsen history's registers start as")
	cmd.Flags().BoolVar(&registers.Strict, "strict", false, "in a Jepsen history, take a read of nil for a value")
	cmd.Flags().StringVar(&format, "format", "", "the history's `FORMAT`, if not its extension: "+strings.Join(historyFormats, ", "))
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	cmd.Flags().StringVar(&export, "export-edn", "", "also write the run's registers to the new `FILE`, as a Jepsen history")
	return cmd
}

const nativeFormat = "jsonl"

var historyFormats = []string{nativeFormat, string(jepsen.EDN), string(jepsen.Text), string(jepsen.Log), string(jepsen.JSON)}

func formatOf(file string) string {
	name := strings.TrimSuffix(strings.ToLower(file), ".zst")
	if extension := strings.TrimPrefix(filepath.Ext(name), "."); slices.Contains(historyFormats, extension) {
		return extension
	}
	return string(jepsen.EDN)
}

func findHistory(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return path, err
	}
	for _, name := range []string{"history.jsonl", "history.jsonl.zst", "history.edn", "history.txt"} {
		file := filepath.Join(path, name)
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return "", fmt.Errorf("%s is not a run folder: it has no history.jsonl, history.jsonl.zst, history.edn or history.txt", path)
}

func checkRun(path, file, export string) (*result.Run, error) {
	if export != "" {
		if err := exportRegisters(file, export); err != nil {
			return nil, fmt.Errorf("--export-edn: %w", err)
		}
	}
	return runner.Check(path)
}

func exportRegisters(from, path string) error {
	h, err := history.ReadFile(from)
	if err != nil {
		return err
	}
	registers := checker.Registers(h)
	if len(registers.Registers) == 0 {
		return errors.New("the run used no node as a register")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(jepsen.Write(file, registers), file.Close())
}

func checkJepsen(path string, options jepsen.Options) (*result.Run, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	h, err := options.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result.New(&history.History{}, checker.JudgeRegisters(h)), nil
}

// printJSON leaves out the fields of result.json that do not apply.
func printJSON(cmd *cobra.Command, r *result.Run) error {
	var shown any = r
	switch {
	case r.Nodes == 0:
		shown = struct {
			Format int `json:"format"`
			checker.Report
			Writes map[string]int `json:"writes"` // no check of a register counts lost writes
		}{r.Format, r.Report, map[string]int{"acknowledged": r.Writes.Acknowledged}}
	case r.Scenario == "":
		shown = struct {
			*result.Run
			Seed *uint64 `json:"seed,omitempty"`
		}{Run: r}
	}
	out := json.NewEncoder(cmd.OutOrStdout())
	out.SetIndent("", "  ")
	return out.Encode(shown)
}
