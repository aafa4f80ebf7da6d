// Package workloads is what clients do during a run, and the checks that this calls for.
//
// A workload is plain sequential Go that blocks only through package sched, so the same
// code runs against containers and in the simulator. Its traffic is recorded for it.
// Register adds a workload from outside this module.
package workloads

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Spec asks for one workload.
type Spec struct {
	Kind string
	// Clients is how many clients run it. Zero means the kind's default.
	Clients int
	// Rate is requests a second for each client. Zero means the kind's default, and Unthrottled no limit.
	Rate int
	// Ops, if not zero, stops each client after about that many requests.
	Ops int
	// Params, if set, takes the place of the kind's, and must be of the same type.
	Params any
}

// Unthrottled is the Rate of clients that never pause.
const Unthrottled = -1

// Kind is a workload that a scenario can name.
type Kind struct {
	// Name is lower-case letters, digits and hyphens, and starts with a letter.
	Name, Description string
	// Clients and Rate are the defaults for a Spec.
	Clients, Rate int
	// Params, if set, is a struct of defaults that a scenario can change under "params". Each field has a
	// tag such as `yaml:"step" doc:"What it does."`, and is a string, bool, int, time.Duration or a
	// list of one of those. If the struct has a method Validate() error, scenarios must pass it.
	Params any
	// ServerReaders adds one client pinned to each server. Worker.Reader tells them from the others.
	ServerReaders bool
	// Guarded says that the workload sets ACLs. Each must include AuditorACL.
	Guarded bool
	// Needs are the requests without which it cannot run on a server.
	Needs []zk.Op
	// Unit, if set, is work that the run must get done under its faults, besides a write, or its verdict is unknown.
	Unit history.Unit
	// Prepare, if set, returns the creates to make under the root before any client starts.
	Prepare func(root string) []zk.Request
	// New is called once for each use of the kind in a run.
	New func(Setup) Workload
	// Checks judge what the built-in checks cannot: what the workload's notes claim.
	// A check that several kinds name is run once.
	Checks []checker.Check
}

// Workload is what the clients of one Spec do.
type Workload interface {
	// Run is one client's work, and runs beside the others'. Its context ends when the
	// run does, and the worker's session is closed after it returns.
	Run(ctx context.Context, w *Worker)
}

// RunFunc is a Workload whose clients share nothing.
type RunFunc func(ctx context.Context, w *Worker)

// Run calls f.
func (f RunFunc) Run(ctx context.Context, w *Worker) { f(ctx, w) }

// Setup is what a workload knows of its run.
type Setup struct {
	// Root is the node, already created, under which the workload must stay.
	Root    string
	Clients int
	// Params is the kind's, with what the scenario changed.
	Params any
	// Tick is the servers' tickTime. Waits should scale with it.
	Tick time.Duration
	// Claims and Lacks are as in Env.
	Claims []string
	Lacks  []zk.Op
}

func (s Setup) has(op zk.Op) bool { return !slices.Contains(s.Lacks, op) }

// recipesNeed is what package recipes sends, beyond the requests that every server has.
var recipesNeed = []zk.Op{zk.OpMulti, zk.OpGetChildren2}

// stateless is the New of a workload whose clients share nothing.
func stateless(run RunFunc) func(Setup) Workload { return func(Setup) Workload { return run } }

var registry = struct {
	sync.Mutex
	kinds []Kind
}{kinds: []Kind{
	registerKind, setKind, watchKind, sessionKind, bankKind, treeKind,
	configKind, discoveryKind, sequencerKind, lockKind, fairLockKind, rwLockKind, electionKind, largeKind, sweepKind, edgesKind,
}}

var kindName = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z][a-z0-9]*)*$`)

// Register makes a kind known to scenarios. It panics if the kind is incomplete or its name is taken.
func Register(kind Kind) {
	registry.Lock()
	defer registry.Unlock()
	switch {
	case !kindName.MatchString(kind.Name):
		panic(fmt.Sprintf("workloads: the name %q must be lower-case words joined by hyphens", kind.Name))
	case kind.New == nil || kind.Clients < 1 || (kind.Rate < 1 && kind.Rate != Unthrottled):
		panic(fmt.Sprintf("workloads: the kind %q needs New, Clients and Rate", kind.Name))
	case kind.Params != nil && !plainParams(reflect.TypeOf(kind.Params)):
		panic(fmt.Sprintf("workloads: the Params of %q must be a struct as Kind describes", kind.Name))
	case kind.Name == "zookeeper" || "/"+kind.Name == barrierPath,
		slices.ContainsFunc(registry.kinds, func(k Kind) bool { return k.Name == kind.Name }):
		panic(fmt.Sprintf("workloads: the name %q is taken", kind.Name))
	}
	registry.kinds = append(registry.kinds, kind)
}

// plainParams reports whether a saved scenario gives back every field as it was, which "omitempty" would not.
func plainParams(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !slices.ContainsFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool {
		if field.Type.Kind() == reflect.Slice {
			field.Type = field.Type.Elem()
		}
		return !field.IsExported() || !kindName.MatchString(strings.ToLower(field.Tag.Get("yaml"))) ||
			!slices.Contains([]reflect.Kind{reflect.String, reflect.Bool, reflect.Int, reflect.Int64}, field.Type.Kind())
	})
}

// Kinds lists the built-in kinds, and then the registered ones.
func Kinds() []Kind {
	registry.Lock()
	defer registry.Unlock()
	return slices.Clone(registry.kinds)
}

func lookup(name string) (Kind, error) {
	var names []string
	for _, kind := range Kinds() {
		if kind.Name == name {
			return kind, nil
		}
		names = append(names, kind.Name)
	}
	return Kind{}, fmt.Errorf("there is no workload %q; the workloads are %s", name, strings.Join(names, ", "))
}

// Describe gives each workload its root, for the history's header: /KIND, and /KIND-2 for a second of that kind.
func Describe(specs []Spec) []history.Workload {
	described := make([]history.Workload, len(specs))
	uses := map[string]int{}
	for i, spec := range specs {
		described[i] = history.Workload{Kind: spec.Kind, Root: "/" + spec.Kind}
		if uses[spec.Kind]++; uses[spec.Kind] > 1 {
			described[i].Root += "-" + strconv.Itoa(uses[spec.Kind])
		}
	}
	return described
}

// Units gives the Unit of each kind that has one, for the history's header.
func Units(specs []Spec) (units map[string]history.Unit) {
	for _, spec := range specs {
		if kind, err := lookup(spec.Kind); err == nil && kind.Unit.Name != "" {
			if units == nil {
				units = map[string]history.Unit{}
			}
			units[kind.Name] = kind.Unit
		}
	}
	return units
}

// Checks returns the checks that a history's workloads call for, beyond the built-in ones.
// For a kind that is not registered, that is a check whose verdict is unknown.
func Checks(h history.Header) []checker.Check {
	var checks []checker.Check
	var unknown []string
	for _, workload := range h.Workloads {
		if _, err := lookup(workload.Kind); err != nil && !slices.Contains(unknown, workload.Kind) {
			unknown = append(unknown, workload.Kind)
			checks = append(checks, missingCheck(workload.Kind))
		}
	}
	for _, kind := range Kinds() {
		if !slices.ContainsFunc(h.Workloads, func(w history.Workload) bool { return w.Kind == kind.Name }) {
			continue
		}
		for _, check := range kind.Checks {
			if !slices.ContainsFunc(checks, func(other checker.Check) bool { return other.Name == check.Name }) {
				checks = append(checks, check)
			}
		}
	}
	return checks
}

// verdict is an Observer whose finding owes nothing to the records.
type verdict checker.Finding

func (verdict) Observe(history.Record)     {}
func (v verdict) Finding() checker.Finding { return checker.Finding(v) }

func missingCheck(kind string) checker.Check {
	v := verdict{Unknown: fmt.Sprintf("this program lacks the workload %q and its checks: use the zabotage that made the run", kind)}
	return checker.Check{Name: "workloads", Start: func(*history.Header) checker.Observer { return v }}
}
