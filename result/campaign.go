package result

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"path/filepath"
	"slices"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
)

// Campaign is campaign.json. Its zero value is ready for Add, AddError and
// Merge, whose outcome does not depend on their order.
type Campaign struct {
	Format int `json:"format"`

	Runs    int `json:"runs"`
	Valid   int `json:"valid"`
	Invalid int `json:"invalid"`
	Unknown int `json:"unknown"`
	Errors  int `json:"errors"`
	// Excused counts those of the invalid runs that had only known failures.
	Excused int `json:"excused,omitempty"`

	Scenarios     []string `json:"scenarios"`
	On            string   `json:"on"`
	Server        string   `json:"server"`
	ServerVersion string   `json:"server_version,omitempty"`
	// Seeds is the range that was asked for, over all shards.
	Seeds Seeds `json:"seeds"`
	// Shards lists which of ShardCount shards, numbered from 0, these runs are from. Both are zero without sharding.
	Shards     []int `json:"shards,omitempty"`
	ShardCount int   `json:"shard_count,omitempty"`
	// Missing lists the shards that a merge expected and did not find.
	Missing []int `json:"missing_shards,omitempty"`
	// Interrupted is true if a signal, not the seeds or the time limit, ended the campaign.
	Interrupted bool `json:"interrupted,omitempty"`
	// Seconds is real time, and of the longest shard after a merge. RunSeconds adds up the runs' own clocks.
	Seconds    float64            `json:"seconds"`
	RunSeconds float64            `json:"run_seconds"`
	Operations checker.Operations `json:"operations"`
	Elections  int                `json:"elections"`
	// NotJudged adds up those of the runs, and Departures are those of their server.
	NotJudged  map[string]int `json:"not_judged,omitzero"`
	Departures []string       `json:"departures,omitempty"`

	// Failures groups the invalid runs by their first violation's rule.
	Failures []Group `json:"failures"`
	// KnownFailures does the same for the excused runs, which are not in Failures.
	KnownFailures []Group `json:"known_failures,omitempty"`
	// Known has each known failure that the scenarios list. Enter them with AddKnown, so that those never met show.
	Known []KnownCount `json:"known,omitempty"`
	// Undecided groups the unknown runs by the check that could not decide.
	Undecided []Group `json:"undecided,omitempty"`
	// Broken holds the runs that the environment kept from a verdict.
	Broken []Example `json:"broken,omitempty"`

	// Figures has each run that got a verdict, in order of seed and scenario.
	Figures []Figures `json:"figures,omitempty"`

	Faults map[string]FaultCount `json:"faults,omitempty"`
	// LeftOut are the kinds of fault that any run left out.
	LeftOut []string `json:"left_out,omitempty"`
	// RarePaths counts the runs that took each path. Enter every known path as zero, so that those never reached show.
	RarePaths map[string]int `json:"rare_paths,omitempty"`
	// Explored is what an exploration learnt and covered, by situation and in the order of its steps.
	Explored []Explored `json:"explored,omitempty"`
	Build    Build      `json:"build"`

	// Dir is the campaign's folder, if it was saved in or read from one.
	Dir string `json:"-"`
}

// Seeds is a range of seeds, both ends included.
type Seeds struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// KnownCount is in how many runs a known failure was met.
type KnownCount struct {
	history.Known
	Runs int `json:"runs"`
}

// Figures are what campaigns are compared by, for one run.
type Figures struct {
	Scenario string          `json:"scenario"`
	Seed     uint64          `json:"seed"`
	Verdict  checker.Verdict `json:"verdict"`
	// WriteOutage is the run's longest, in seconds.
	WriteOutage float64 `json:"write_outage"`
	// Throughput is the operations that succeeded in each second of the run's own clock.
	Throughput float64 `json:"throughput"`
}

// FaultCount is how often one kind of fault was applied.
type FaultCount struct {
	Applied    int `json:"applied"`
	TookEffect int `json:"took_effect"`
}

// Group is the runs that went wrong in one way.
type Group struct {
	Rule string `json:"rule"`
	// Circumstance is that of its runs.
	Circumstance string `json:"circumstance,omitempty"`
	Count        int    `json:"count"`
	// Shortest is the run with the fewest faults, and then the fewest operations, of those whose folder was kept.
	Shortest Example `json:"shortest"`
	// Runs is in order of scenario and seed.
	Runs []Example `json:"runs"`
}

// Example is one run of a campaign that was not valid.
type Example struct {
	Scenario string `json:"scenario"`
	Seed     uint64 `json:"seed"`
	// Dir is its run folder, relative to the campaign's and with forward slashes. It is empty if none was kept.
	Dir        string  `json:"dir,omitempty"`
	Message    string  `json:"message"`
	Faults     int     `json:"faults"`
	Operations int     `json:"operations"`
	Seconds    float64 `json:"seconds"`
}

// Add counts a run. Dir is its folder relative to the campaign's, or "".
func (c *Campaign) Add(r *Run, dir string) {
	c.Runs++
	c.RunSeconds += r.Seconds
	c.Elections += r.Elections
	c.addOperations(r.Operations)
	c.addLeftOut(r.LeftOut)
	c.addUnjudged(r.NotJudged, r.Departures)
	c.ServerVersion = cmp.Or(c.ServerVersion, r.ServerVersion)
	for _, f := range r.Faults {
		count := FaultCount{Applied: 1}
		if f.TookEffect {
			count.TookEffect = 1
		}
		c.addFaults(f.Kind, count)
	}
	for name, times := range r.RarePaths {
		c.addPath(name, min(times, 1))
	}
	figures := Figures{r.Scenario, r.Seed, r.Verdict, r.WriteOutage, math.Round(10*float64(r.Operations.OK)/cmp.Or(r.Seconds, 1)) / 10}
	place, _ := slices.BinarySearchFunc(c.Figures, figures, asRun)
	c.Figures = slices.Insert(c.Figures, place, figures)
	for known := range knownIn(r.Violations, map[history.Known]bool{}) {
		c.AddKnown(known, 1)
	}
	if r.Verdict == checker.Valid {
		c.Valid++
		return
	}
	rule, message := r.Cause()
	example := Example{
		Scenario: r.Scenario, Seed: r.Seed, Dir: filepath.ToSlash(dir), Message: message, Faults: len(r.Faults),
		Operations: r.Operations.OK + r.Operations.Failed + r.Operations.Unknown, Seconds: r.Seconds,
	}
	switch r.Standing() {
	case checker.Valid:
		c.Invalid, c.Excused = c.Invalid+1, c.Excused+1
		c.KnownFailures = addToGroup(c.KnownFailures, Group{Rule: rule, Circumstance: r.Circumstance}, example)
	case checker.Invalid:
		c.Invalid++
		c.Failures = addToGroup(c.Failures, Group{Rule: rule, Circumstance: r.Circumstance}, example)
	default:
		if check := r.undecided(); check != nil {
			rule, example.Message = check.Name, check.Reason
		}
		c.Unknown++
		c.Undecided = addToGroup(c.Undecided, Group{Rule: rule, Circumstance: r.Circumstance}, example)
	}
}

func knownIn(violations []checker.Violation, met map[history.Known]bool) map[history.Known]bool {
	for _, v := range violations {
		if knownIn(v.Consequences, met); v.Known != nil {
			met[*v.Known] = true
		}
	}
	return met
}

// AddKnown counts runs, or none, in which a known failure was met.
func (c *Campaign) AddKnown(known history.Known, runs int) {
	i, found := slices.BinarySearchFunc(c.Known, fmt.Sprintf("%q", known), func(k KnownCount, key string) int {
		return cmp.Compare(fmt.Sprintf("%q", k.Known), key)
	})
	if !found {
		c.Known = slices.Insert(c.Known, i, KnownCount{Known: known})
	}
	c.Known[i].Runs += runs
}

// Cause is why a run is not valid: the first rule that it broke or, failing
// that, the first check that could not decide.
func (r *Run) Cause() (name, message string) {
	if len(r.Violations) > 0 {
		return r.Violations[0].Rule, r.Violations[0].Message
	}
	for _, check := range r.Checks {
		if check.Verdict != checker.Valid {
			return check.Name, check.Reason
		}
	}
	return string(r.Verdict), ""
}

// AddError counts a run that ended without a verdict. Dir is as for Add.
func (c *Campaign) AddError(scenario string, seed uint64, dir string, err error) {
	c.Runs++
	c.Errors++
	c.Broken = insert(c.Broken, Example{Scenario: scenario, Seed: seed, Dir: filepath.ToSlash(dir), Message: err.Error()})
}

// Merge adds the counts, groups and shards of another campaign, whose run
// folders are now below subdir of this one's. It is for the caller to check
// that the two belong together, and to set what describes them both.
func (c *Campaign) Merge(other *Campaign, subdir string) {
	c.Runs += other.Runs
	c.Valid += other.Valid
	c.Invalid += other.Invalid
	c.Unknown += other.Unknown
	c.Errors += other.Errors
	c.Excused += other.Excused
	c.Figures = append(c.Figures, other.Figures...)
	slices.SortFunc(c.Figures, asRun)
	for _, known := range other.Known {
		c.AddKnown(known.Known, known.Runs)
	}
	c.Seconds = max(c.Seconds, other.Seconds)
	c.RunSeconds += other.RunSeconds
	c.Elections += other.Elections
	c.Interrupted = c.Interrupted || other.Interrupted
	c.Shards = slices.Sorted(slices.Values(append(c.Shards, other.Shards...)))
	c.addOperations(other.Operations)
	c.addLeftOut(other.LeftOut)
	c.addUnjudged(other.NotJudged, other.Departures)
	for kind, count := range other.Faults {
		c.addFaults(kind, count)
	}
	for name, runs := range other.RarePaths {
		c.addPath(name, runs)
	}
	for _, row := range other.Explored {
		c.addExplored(row)
	}
	c.Failures = mergeGroups(c.Failures, other.Failures, subdir)
	c.KnownFailures = mergeGroups(c.KnownFailures, other.KnownFailures, subdir)
	c.Undecided = mergeGroups(c.Undecided, other.Undecided, subdir)
	for _, example := range other.Broken {
		c.Broken = insert(c.Broken, example.below(subdir))
	}
}

// Write saves the campaign as campaign.json in dir, and makes Dir name that folder.
func (c *Campaign) Write(dir string) error {
	c.Format, c.Dir = Format, dir
	c.Build = cmp.Or(c.Build, ThisBuild())
	if c.Failures == nil {
		c.Failures = []Group{}
	}
	return writeFile(filepath.Join(dir, CampaignFile), c)
}

// ReadCampaign reads campaign.json in dir.
func ReadCampaign(dir string) (*Campaign, error) {
	c := &Campaign{Dir: dir}
	if err := readFile(filepath.Join(dir, CampaignFile), c); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Campaign) addLeftOut(kinds []string) {
	c.LeftOut = slices.Compact(slices.Sorted(slices.Values(append(c.LeftOut, kinds...))))
}

func (c *Campaign) addOperations(more checker.Operations) {
	c.Operations.OK += more.OK
	c.Operations.Failed += more.Failed
	c.Operations.Unknown += more.Unknown
}

func (c *Campaign) addFaults(kind string, more FaultCount) {
	if c.Faults == nil {
		c.Faults = map[string]FaultCount{}
	}
	had := c.Faults[kind]
	c.Faults[kind] = FaultCount{Applied: had.Applied + more.Applied, TookEffect: had.TookEffect + more.TookEffect}
}

func (c *Campaign) addUnjudged(notJudged map[string]int, departures []string) {
	if c.NotJudged == nil && notJudged != nil {
		c.NotJudged = map[string]int{}
	}
	for reason, count := range notJudged {
		c.NotJudged[reason] += count
	}
	c.Departures = slices.Compact(slices.Sorted(slices.Values(append(c.Departures, departures...))))
}

func (c *Campaign) addPath(name string, runs int) {
	if c.RarePaths == nil {
		c.RarePaths = map[string]int{}
	}
	c.RarePaths[name] += runs
}

func mergeGroups(groups, others []Group, subdir string) []Group {
	for _, group := range others {
		for _, example := range group.Runs {
			groups = addToGroup(groups, group, example.below(subdir))
		}
	}
	return groups
}

func addToGroup(groups []Group, like Group, example Example) []Group {
	i, found := slices.BinarySearchFunc(groups, like, func(a, b Group) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Circumstance, b.Circumstance))
	})
	if !found {
		groups = slices.Insert(groups, i, Group{Rule: like.Rule, Circumstance: like.Circumstance, Shortest: example})
	}
	group := &groups[i]
	group.Count++
	group.Runs = insert(group.Runs, example)
	if byLength(example, group.Shortest) < 0 {
		group.Shortest = example
	}
	return groups
}

func insert(examples []Example, example Example) []Example {
	i, _ := slices.BinarySearchFunc(examples, example, bySeed)
	return slices.Insert(examples, i, example)
}

// asRun is the order in which runs start, so that adding one moves few others.
func asRun(a, b Figures) int {
	return cmp.Or(cmp.Compare(a.Seed, b.Seed), cmp.Compare(a.Scenario, b.Scenario))
}

func bySeed(a, b Example) int {
	return cmp.Or(cmp.Compare(a.Scenario, b.Scenario), cmp.Compare(a.Seed, b.Seed))
}

func byLength(a, b Example) int {
	hasFolder := func(e Example) int { return min(len(e.Dir), 1) }
	return cmp.Or(hasFolder(b)-hasFolder(a), cmp.Compare(a.Faults, b.Faults), cmp.Compare(a.Operations, b.Operations), bySeed(a, b))
}

func (e Example) below(subdir string) Example {
	if e.Dir != "" {
		e.Dir = path.Join(filepath.ToSlash(subdir), e.Dir)
	}
	return e
}
