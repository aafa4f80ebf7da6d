package checker

import (
	"github.com/zabotage/zabotage/checker/internal/checks"
	"github.com/zabotage/zabotage/checker/internal/search"
)

// builtIn runs a check of package checks as an Observer.
type builtIn struct {
	checks.Check
	running *running
	// byZxid says that the check rests on the server's zxids. What it finds then counts only after a round that could use them.
	byZxid  bool
	finding Finding
}

func (b *builtIn) settle(order *search.Order, stopped string) {
	switch {
	case b.running.observer == nil:
	case order == nil && b.byZxid:
		b.finding = Finding{Violations: b.finding.Violations, Unknown: stopped}
		b.running.observer, b.running.crash = nil, b.finding
	default:
		b.running.try(func() { b.Settle(order) })
	}
}

// sumUp follows the settling of every check, as some go by what others found.
func (b *builtIn) sumUp() {
	if b.running.observer != nil {
		b.running.try(func() { b.finding = publicFinding(b.Check.Finding()) })
	}
}

func (b *builtIn) Finding() Finding { return b.finding }

// publicFinding files each violation under its rule's check, as one pass over a history serves several.
func publicFinding(f checks.Finding) Finding {
	public := Finding{Covered: f.Covered, Unknown: f.Unknown, NotJudged: f.NotJudged}
	for _, v := range f.Violations {
		public.Violations = append(public.Violations, Violation{
			Check: checkOf(v.Rule), Rule: v.Rule, Message: v.Message, At: v.At, Path: v.Path, Nodes: v.Nodes, Ops: v.Ops, Events: v.Events, Count: v.Count,
		})
	}
	return public
}
