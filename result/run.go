// Package result is what a run or a campaign concluded, as saved in
// result.json and campaign.json.
package result

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/cli"
)

// Run is result.json. Times are seconds on the run's own clock, which in the simulator is virtual.
type Run struct {
	Format int `json:"format"`
	checker.Report

	// Account is how the first violation came about, if the record shows anything of that.
	Account *Account `json:"cause,omitempty"`
	// Circumstance, in an episode of an exploration, tells this failure from others of its rule.
	Circumstance string `json:"circumstance,omitempty"`

	Scenario    string `json:"scenario,omitempty"`
	Description string `json:"description,omitempty"`
	// On is the world: "docker" or "sim".
	On string `json:"on,omitempty"`
	// Server is named as --server names it, and ServerVersion as it names itself.
	Server        string  `json:"server,omitempty"`
	ServerVersion string  `json:"server_version,omitempty"`
	Seed          uint64  `json:"seed"`
	Nodes         int     `json:"nodes,omitempty"`
	Seconds       float64 `json:"seconds"`
	Interrupted   bool    `json:"interrupted,omitempty"`
	// FailFast says that the faults were ended early, at the first violation.
	FailFast bool `json:"fail_fast,omitempty"`

	Faults []Fault `json:"faults"`
	// LeftOut are the kinds of fault that the scenario has and the run did not use. Notes says why.
	LeftOut []string `json:"left_out,omitempty"`
	// TriggersFired counts the faults whose moment came.
	TriggersFired int `json:"triggers_fired"`
	// Elections counts the leaders that took office after the first.
	Elections int `json:"elections"`
	// WriteOutage is the longest time in which clients were kept waiting or refused, and no write was acknowledged.
	WriteOutage float64 `json:"write_outage"`
	// Downtime sums up Fault.WritesDown by kind, over the faults that took effect.
	Downtime []Downtime `json:"write_downtime,omitempty"`
	// RarePaths counts the server's rare paths that the simulator saw taken.
	RarePaths map[string]int `json:"rare_paths,omitempty"`
	// Notes are what else a reader should know, such as how often a replay failed again.
	Notes []string `json:"notes,omitempty"`

	// Replay is the command that runs the saved plan again.
	Replay string `json:"replay,omitempty"`
	Build  Build  `json:"build"`

	// Dir is the run folder, if the run was saved in or read from one.
	Dir string `json:"-"`
}

// Fault is one fault as it was applied.
type Fault struct {
	Kind   string  `json:"kind"`
	Nodes  []int   `json:"nodes"`
	Detail string  `json:"detail,omitempty"`
	Start  float64 `json:"start"`
	End    float64 `json:"end"`
	// Evidence is what showed that the fault took effect, or did not.
	TookEffect bool   `json:"took_effect"`
	Evidence   string `json:"evidence,omitempty"`
	// OutsideModel marks a fault that loses or damages synced data.
	OutsideModel bool `json:"outside_model,omitempty"`
	// WritesDown is the longest time in which clients were kept waiting or refused, and no write was
	// acknowledged, of those that began while this was the newest fault in force.
	WritesDown float64 `json:"writes_down"`
}

// Downtime is how long one kind of fault kept writes down.
type Downtime struct {
	Kind    string  `json:"kind"`
	Faults  int     `json:"faults"`
	Median  float64 `json:"median"`
	Longest float64 `json:"longest"`
}

// New joins a judgement with all that its history tells. The caller adds the
// scenario, the world, the server, the seed and the rare paths.
func New(h *history.History, judgement checker.Report) *Run {
	tally := NewTally(h.Header)
	for record := range h.Records() {
		tally.Add(record)
	}
	return tally.Run(judgement)
}

// Standing is the verdict with the known failures set aside, which is what gates a pipeline.
func (r *Run) Standing() checker.Verdict {
	if len(r.Violations) == 0 || slices.ContainsFunc(r.Violations, func(v checker.Violation) bool { return v.Known == nil }) {
		return r.Verdict
	}
	// A server that is gone cannot be read back, so what that leaves undecided is one of its consequences.
	gone := func(v checker.Violation) bool {
		return v.Rule == history.ServerDied || v.Rule == history.NeverRecovered
	}
	if r.Interrupted || r.undecided() != nil && !slices.ContainsFunc(r.Violations, gone) {
		return checker.Unknown
	}
	return checker.Valid
}

func (r *Run) undecided() *checker.CheckResult {
	if i := slices.IndexFunc(r.Checks, func(c checker.CheckResult) bool { return c.Verdict == checker.Unknown }); i >= 0 {
		return &r.Checks[i]
	}
	return nil
}

// Write saves the run as result.json in dir, and makes Dir and Replay name that folder.
func (r *Run) Write(dir string) error {
	r.Format = Format
	r.locate(dir)
	if r.Violations == nil {
		r.Violations = []checker.Violation{}
	}
	return writeFile(filepath.Join(dir, RunFile), r)
}

// ReadRun reads result.json in dir. Dir and Replay name the folder where it is now.
func ReadRun(dir string) (*Run, error) {
	const unrecorded = -1
	r := &Run{TriggersFired: unrecorded}
	if err := readFile(filepath.Join(dir, RunFile), r); err != nil {
		return nil, err
	}
	if r.TriggersFired == unrecorded {
		r.TriggersFired = firedInOldResult(r.Faults)
	}
	r.locate(dir)
	return r, nil
}

// firedInOldResult migrates a file from before triggers_fired. Those that wrote
// one ended the detail of such a fault as in "on epoch-stored at node 2".
func firedInOldResult(faults []Fault) (fired int) {
	for _, f := range faults {
		if len(f.Nodes) > 0 && strings.Contains(f.Detail, " at node") {
			fired++
		}
	}
	return fired
}

func (r *Run) locate(dir string) {
	r.Dir = dir
	r.Replay = cli.Command("replay", dir)
}

// seconds keeps microseconds, which is finer than anything a fault can be timed to.
func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }
