package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/suggest"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/workloads"
)

const (
	defaultNodes = 5
	// defaultSyncLimits is the default duration: 30 s with the default config.
	defaultSyncLimits = 30

	maxNodes     = 31
	maxDuration  = 24 * time.Hour
	maxWorkloads = 100
	maxClients   = 1000
	maxRate      = 1_000_000
	maxName      = 100
)

var claims = []string{history.StrictSync, history.IndependentModes, history.ExistsNeedsRead, history.EventsCarryZxid, history.OrderedACLs, history.ExactReaping, history.ExactZxids}

// Validate checks a scenario that was built or changed in Go, as Parse checks a file. The error is an *Error.
func (s *Scenario) Validate() error {
	problems := s.problems()
	if len(problems) == 0 {
		return nil
	}
	err := &Error{File: cmp.Or(s.Name, "scenario")}
	for _, problem := range problems {
		err.Mistakes = append(err.Mistakes, Mistake{Message: strings.Join(problem.Path, ".") + ": " + problem.Message})
	}
	return err
}

type problems []nemesis.Problem

func (p *problems) add(path []string, format string, args ...any) {
	*p = append(*p, nemesis.Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

func at(keys ...string) []string { return keys }

func (s *Scenario) problems() problems {
	var p problems
	if len(s.Name) > maxName || strings.ContainsFunc(s.Name, unicode.IsControl) {
		p.add(at("name"), "name must be one line of at most %d bytes", maxName)
	}
	for i, claim := range s.Claims {
		if !slices.Contains(claims, claim) {
			p.add(at("claims", strconv.Itoa(i)), "unknown claim %q%s", claim, suggest.Hint(claim, claims))
		}
	}
	for i, kind := range s.Without {
		checkKind(string(kind), at("without", strconv.Itoa(i)), &p)
	}
	checkKnown(s.Known, &p)
	s.checkLimits(&p)
	s.checkWorkloads(&p)
	s.checkApps(&p)
	s.Sim.check(&p)
	before := len(p)
	switch {
	case s.Nodes < 1 || s.Nodes > maxNodes:
		p.add(at("nodes"), "nodes must be from 1 to %d, not %d", maxNodes, s.Nodes)
	case s.Observers < 0 || s.Observers >= s.Nodes:
		p.add(at("observers"), "observers must be from 0 to %d, so that one of the %d nodes votes, not %d", s.Nodes-1, s.Nodes, s.Observers)
	}
	if s.Duration <= 0 || s.Duration > maxDuration {
		p.add(at("duration"), "duration must be more than 0 and at most %s, not %s", maxDuration, s.Duration)
	}
	checkConfig(s.Config, &p)
	s.checkUpgrade(&p)
	// The plan is judged against the ensemble, so mistakes there would only echo here.
	if len(p) == before {
		s.checkPlan(&p)
	}
	return p
}

func (s *Scenario) checkPlan(p *problems) {
	*p = append(*p, s.plan().Validate(s.Ensemble())...)
	for i, step := range s.Script {
		if step.At >= s.Duration {
			p.add(at("script", strconv.Itoa(i), "at"), "this step is at %s and the run lasts %s: move it, or lengthen duration", step.At, s.Duration)
		}
	}
}

func workloadKinds() []string {
	var names []string
	for _, kind := range workloads.Kinds() {
		names = append(names, kind.Name)
	}
	return names
}

func (s *Scenario) checkWorkloads(p *problems) {
	kinds := workloadKinds()
	if len(s.Workloads) > maxWorkloads {
		p.add(at("workloads"), "a scenario has at most %d workloads, not %d", maxWorkloads, len(s.Workloads))
		return
	}
	for i, w := range s.Workloads {
		path := func(key string) []string { return at("workloads", strconv.Itoa(i), key) }
		switch {
		case w.Kind == "":
			p.add(path("kind"), "a workload needs a kind%s", suggest.Hint("", kinds))
		case !slices.Contains(kinds, w.Kind):
			p.add(path("kind"), "unknown workload %q%s", w.Kind, suggest.Hint(w.Kind, kinds))
		case w.checkParams() != nil:
			p.add(path("params"), "%v", w.checkParams())
		}
		if w.Clients < 0 || w.Clients > maxClients {
			p.add(path("clients"), "clients must be from 1 to %d, not %d", maxClients, w.Clients)
		}
		if w.Rate < -1 || w.Rate > maxRate {
			p.add(path("rate"), "rate must be from 1 to %d, or -1 for as fast as possible, not %d", maxRate, w.Rate)
		}
		if w.Ops < 0 {
			p.add(path("ops"), "ops must be 1 or more, not %d", w.Ops)
		}
	}
}
