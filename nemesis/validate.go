package nemesis

import (
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/suggest"
)

// Problem is a mistake in a plan.
type Problem struct {
	// Path leads to it by scenario keys and list indices, such as faults, 0, target.
	Path    []string
	Message string
}

// Values lists what the keys with a closed set of values can be, for editors' completion.
func Values() map[string][]string {
	values := map[string][]string{
		"target":  words(roles),
		"request": slices.Clone(lostRequests),
		"shape":   {string(AnyShape)},
		"between": words([]Traffic{Peers, Clients, AllTraffic}),
		"file":    words([]File{LogFile, SnapshotFile}),
		"until":   words([]Condition{UntilLeader, UntilServing, UntilFired, UntilOperations}),
		"action":  words([]cluster.FileAction{cluster.FileCreated, cluster.FileWritten, cluster.FileRenamed, cluster.FileSynced}),
		"event": words([]cluster.Event{
			cluster.ElectionStarted, cluster.BecameLeader, cluster.BecameFollower, cluster.EpochAccepted, cluster.CatchUpStarted,
			cluster.LogTruncated, cluster.EpochStored, cluster.Serving, cluster.LogWritten, cluster.LogSynced,
			cluster.SnapshotStarted, cluster.SnapshotStored, AnyEvent,
		}),
	}
	for _, info := range kinds {
		values["kind"] = append(values["kind"], string(info.Kind))
		values["shape"] = append(values["shape"], words(info.Shapes)...)
	}
	return values
}

var allowed map[string][]string

func words[S ~string](list []S) []string {
	texts := make([]string, len(list))
	for i, s := range list {
		texts[i] = string(s)
	}
	return texts
}

// Validate returns every mistake in the plan.
func (p Plan) Validate(e Ensemble) []Problem {
	v := &validator{Ensemble: e}
	for i, step := range p.Script {
		v.path = []string{"script", fmt.Sprint(i)}
		v.step(step)
	}
	v.names = nil // a recurring fault may come before the step that gives a name
	for i, fault := range p.Faults {
		v.path = []string{"faults", fmt.Sprint(i)}
		v.fault(fault.Fault)
		v.positive("every", fault.Every, time.Millisecond)
	}
	v.path = nil
	v.positive("respite", p.Respite, time.Millisecond)
	if steps := p.mostSteps(e); steps > MaxSteps && len(v.problems) == 0 {
		v.report("faults", "this plan can have %d steps, and the limit is %d: lengthen \"every\" or shorten \"duration\"", steps, MaxSteps)
	}
	return v.problems
}

type validator struct {
	Ensemble
	path     []string
	names    []string
	problems []Problem
}

func (v *validator) report(key, format string, args ...any) {
	v.problems = append(v.problems, Problem{slices.Concat(v.path, strings.Fields(key)), fmt.Sprintf(format, args...)})
}

func (v *validator) oneOf(key, value string, choices []string) bool {
	if value != "" && !slices.Contains(choices, value) {
		keys := strings.Fields(key)
		v.report(key, "unknown %s %q%s", keys[len(keys)-1], value, suggest.Hint(value, choices))
		return false
	}
	return true
}

func (v *validator) positive(key string, r Range, least time.Duration) {
	if !r.IsZero() && r.Min < least {
		v.report(key, "%s must be at least %s, not %s", key, least, r)
	}
}

var validName = regexp.MustCompile(`^\pL[\pL\d_-]*$`)

func (v *validator) step(s Step) {
	actions := 0
	for _, has := range []bool{s.Kind != "", !s.Wait.IsZero(), s.Until != "", s.Heal != ""} {
		if has {
			actions++
		}
	}
	switch {
	case actions > 1:
		v.report("", "a step does one thing: keep one of kind, wait, until and heal, and move the others to steps of their own")
	case actions == 0 && s.Name == "":
		v.report("", "this step does nothing: give it one of kind, wait, until, heal and name")
	case s.Kind != "":
		v.fault(s.Fault)
	default:
		v.plainStep(s)
	}
	if s.At < 0 {
		v.report("at", "at cannot be negative")
	}
	if s.Count < 0 || s.Count > 0 && s.Until != UntilOperations {
		v.report("count", "count is a positive number, and goes with \"until: operations\"")
	}
	if s.Optional && s.Until == "" {
		v.report("optional", "optional goes with \"until\"")
	}
	if s.Name != "" {
		if !validName.MatchString(s.Name) || Target(s.Name).isRole() {
			v.report("name", "%q cannot name nodes: use a word that is not a role, such as X or old-leader", s.Name)
		}
		if !slices.Contains(v.names, s.Name) {
			v.names = append(v.names, s.Name)
		}
	}
}

// plainStep checks a step that is not a fault.
func (v *validator) plainStep(s Step) {
	action, takes := "name", []string{"target", "order", "within"}
	switch {
	case s.Until == UntilFired:
		action, takes = "until: fired", nil
	case s.Until != "":
		action, takes = "until", []string{"target", "within"}
	case s.Heal != "":
		action, takes = "heal", nil
	case !s.Wait.IsZero():
		action, takes = "wait", nil
	}
	for _, key := range s.keys() {
		if !slices.Contains(takes, key) {
			v.report(key, "%s has no meaning in a step with %q", key, action)
		}
	}
	if s.Name != "" && action != "name" {
		v.report("name", "name has no meaning in a step with %q: give it a step of its own", action)
	}
	if s.At != 0 && (s.Until == UntilFired || !s.Wait.IsZero()) {
		v.report("at", "this kind of waiting orders steps, so it cannot have a time of its own: remove \"at\"")
	}
	v.oneOf("until", string(s.Until), allowed["until"])
	v.positive("wait", s.Wait, 0)
	v.positive("within", s.Within, 0)
	v.target("target", s.Target)
	v.target("heal", s.Heal)
	v.order(s.Order)
}

// keys lists the scenario keys that are set, kind apart.
func (f Fault) keys() []string {
	var keys []string
	for field, value := range reflect.ValueOf(f).Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if key != "kind" && !value.IsZero() && (value.Kind() != reflect.Slice || value.Len() > 0) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (v *validator) fault(f Fault) {
	if f.Kind == "" {
		v.report("", "a fault needs a kind%s", suggest.Hint("", allowed["kind"]))
		return
	}
	if !v.oneOf("kind", string(f.Kind), allowed["kind"]) {
		return
	}
	if f.onReplica() {
		v.replicaFault(f)
		return
	}
	info := f.Kind.info()
	takes := append([]string{"target", "when", "after", "also", "within", "order"}, info.Keys...)
	if len(info.Shapes) > 0 {
		takes = append(takes, "shape")
		v.oneOf("shape", string(f.Shape), append(words(info.Shapes), string(AnyShape)))
	}
	for _, key := range f.keys() {
		if !slices.Contains(takes, key) {
			v.report(key, "a %s fault has no %s: it takes %s", f.Kind, key, strings.Join(takes, ", "))
		}
	}
	v.target("target", f.Target)
	v.target("also", f.Also)
	v.order(f.Order)
	v.oneOf("between", string(f.Between), allowed["between"])
	v.oneOf("file", string(f.File), allowed["file"])
	v.trigger(f)
	v.sizes(f)
	if info.validate != nil {
		info.validate(v, f)
	}
}

func (v *validator) sizes(f Fault) {
	v.positive("for", f.For, 0)
	v.positive("flap", f.Flap, time.Millisecond)
	v.positive("delay", f.Delay, 0)
	v.positive("jitter", f.Jitter, 0)
	v.positive("stagger", f.Stagger, 0)
	v.positive("within", f.Within, 0)
	v.positive("after", f.After, 0)
}

func (v *validator) target(key string, t Target) {
	for _, part := range t.Parts() {
		node, isNumber := part.number()
		switch {
		case isNumber && (node < 1 || node > v.Nodes):
			v.report(key, "there is no node %d: the nodes are 1 to %d", node, v.Nodes)
		case part == Observer && v.Observers == 0:
			v.report(key, "there is no observer to aim at: set \"observers\"")
		case part == Follower && v.voters() == 1:
			v.report(key, "one voter has no follower: raise \"nodes\", or aim at the leader")
		case !isNumber && !part.isRole() && !slices.Contains(v.names, string(part)):
			v.report(key, "unknown target %q%s, a node's number, or a name from an earlier step", part,
				suggest.Hint(string(part), slices.Concat(allowed["target"], v.names)))
		}
	}
}

func (v *validator) order(order []int) {
	for i, node := range order {
		if node < 1 || node > v.Nodes || slices.Contains(order[:i], node) {
			v.report("order", "order lists nodes from 1 to %d, each at most once", v.Nodes)
			return
		}
	}
}

func (v *validator) trigger(f Fault) {
	t := f.When
	if t.IsZero() {
		if f.Also != "" {
			v.report("also", "also goes with a trigger: add \"when\", or list the nodes in \"target\"")
		}
		if !f.After.IsZero() {
			v.report("after", "after counts from a trigger: add \"when\", or give the step a time with \"at\"")
		}
		return
	}
	if len(slices.DeleteFunc([]string{string(t.Event), t.File, t.Log}, func(s string) bool { return s == "" })) != 1 {
		v.report("when", "a trigger waits for exactly one of event, file and log")
	}
	if t.Skip < 0 {
		v.report("when skip", "skip cannot be negative")
	}
	v.oneOf("when event", string(t.Event), allowed["event"])
	if v.oneOf("when action", string(t.Action), allowed["action"]) && t.Action != "" && t.File == "" {
		v.report("when action", "action goes with file")
	}
	if _, err := path.Match(t.File, ""); err != nil || strings.Contains(t.File, "/") {
		v.report("when file", "%q is not a glob for a file's base name, such as log.* or currentEpoch", t.File)
	}
	if _, err := regexp.Compile(t.Log); err != nil {
		v.report("when log", "%v", err)
	}
}
