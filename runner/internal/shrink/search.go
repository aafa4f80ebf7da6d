// Package shrink searches for the smallest scenario that fails as a given one does.
package shrink

import (
	"context"
	"reflect"

	"github.com/zabotage/zabotage/scenario"
)

// Oracle runs a valid, drawn candidate up to tries times. If one run fails in the
// wanted way it returns that run's scenario, which may have another seed, and otherwise nil.
type Oracle func(candidate *scenario.Scenario, tries int) *scenario.Scenario

// Search returns the smallest failing scenario that it has found when nothing
// more can go, or when ctx ends. Failing must be drawn.
//
// Any change upsets the timing of all that follows, so one passing run does not
// show that what was removed is needed. Efforts are the rising numbers of tries
// that each candidate gets, in one round after another.
func Search(ctx context.Context, failing *scenario.Scenario, efforts []int, fails Oracle) *scenario.Scenario {
	s := &search{ctx: ctx, best: failing, fails: fails}
	// Faults go first: with fewer clients the failure is rarer, and they would be harder to judge.
	for _, s.tries = range efforts {
		s.repeat(s.endEarlier, s.dropSteps)
	}
	for _, s.tries = range efforts[:(len(efforts)+1)/2] {
		s.repeat(s.dropWorkloads, s.dropNodes, s.closeGaps, s.quietenClients, s.simplifySteps, s.dropSettings, s.dropSteps)
	}
	return s.best
}

type search struct {
	ctx   context.Context
	fails Oracle
	tries int
	best  *scenario.Scenario
}

// repeat runs the passes until none gains anything.
func (s *search) repeat(passes ...func()) {
	for before := (*scenario.Scenario)(nil); before != s.best; {
		before = s.best
		for _, pass := range passes {
			pass()
		}
	}
}

// try keeps an edit if the scenario still fails. Every edit must make something
// smaller or leave all as it was, so that the search ends.
func (s *search) try(edit func(*scenario.Scenario)) bool {
	if s.ctx.Err() != nil {
		return false
	}
	candidate := s.best.Clone()
	edit(candidate)
	if candidate.Validate() != nil {
		return false
	}
	// Drawing fills in again whatever has a default.
	if candidate = candidate.Drawn(*s.best.Seed); reflect.DeepEqual(candidate, s.best.Drawn(*s.best.Seed)) {
		return false
	}
	failed := s.fails(candidate, s.tries)
	if failed != nil {
		s.best = failed
	}
	return failed != nil
}

// lower looks for a small value in place of a large one: the least, and failing that, ever smaller cuts.
func lower[N ~int | ~int64](value, least, grain N, accepts func(N) bool) {
	if value <= least || accepts(least) {
		return
	}
	for cut := (value - least) / 2; cut >= grain && cut >= value/8; cut /= 2 {
		for value-cut > least && accepts(value-cut) {
			value -= cut
		}
	}
}
