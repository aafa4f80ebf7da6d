package explore

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
)

// conclude reports whether a run counts: one in which no step came has shown nothing, unless it failed.
func conclude(r *result.Run, after family) bool {
	r.Circumstance = circumstance(r, after)
	return r.TriggersFired > 0 || r.Verdict == checker.Invalid
}

// review counts what became of each episode, and reports whether the run counts.
func (g *guide) review(episodes []episode, r *result.Run, seen *trace) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	counts := conclude(r, episodes[0].blow.family)
	var played []episode
	for faults := r.Faults; len(episodes) > 0; episodes = episodes[1:] {
		e := episodes[0]
		trap := slices.IndexFunc(faults, e.sprang)
		if trap < 0 {
			break
		}
		played = append(played, e)
		sprung, until := faults[trap], r.Seconds
		if faults = faults[trap+1:]; len(sprung.Nodes) == 0 {
			g.missed[e.strike]++
			continue
		}
		if len(episodes) > 1 {
			if next := slices.IndexFunc(faults, episodes[1].sprang); next >= 0 {
				until = faults[next].Start
			}
		}
		g.landed[e.strike]++
		recovery := g.recovery(seen, sprung.Start, until)
		g.novel[e.step], g.recoveries[recovery] = g.novel[e.step] || !g.recoveries[recovery], true
	}
	failed := r.Standing() == checker.Invalid
	for i, e := range episodes {
		if i == 0 && (!failed || played == nil) { // its situation did not come about
			g.missed[e.strike]++
		} else {
			g.takeBack(e)
		}
	}
	switch rule, _ := r.Cause(); {
	case !failed || played == nil:
	case len(played) == 1 || g.deaths[r.Circumstance]:
		g.convict(played[len(played)-1], r)
	default:
		g.suspects = append(g.suspects, &suspects{rule, played})
	}
	return counts
}

// convict notes the episode that made a run fail, so that the search turns to others.
func (g *guide) convict(e episode, r *result.Run) {
	g.spent[e.anywhere()] = true
	if words := lastWords(r); words != "" {
		g.deaths[words] = true
	}
}

// sprang reports whether a fault is the record of the episode's trigger, which has no nodes if it never fired.
func (e episode) sprang(f result.Fault) bool {
	return strings.Contains(f.Detail+" at ", fmt.Sprintf("on %s at ", e.step.trigger))
}

// recovery is the set of steps that the ensemble took in a span of time.
func (g *guide) recovery(seen *trace, from, until float64) string {
	var taken []string
	for node := 1; node <= g.Nodes; node++ {
		for _, s := range seen.stepsOf(node, from, until, false) {
			taken = append(taken, s.trigger.String())
		}
	}
	return fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(taken))))
}

// Coverage implements campaign.Guide.
func (g *guide) Coverage() (rows []result.Explored) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, in := range g.situations {
		if len(g.learnt[in]) == 0 {
			rows = append(rows, result.Explored{Situation: in.name})
		}
		for _, s := range g.learnt[in] {
			row := result.Explored{Situation: in.name, Step: s.trigger.String(), Faults: map[string]int{}}
			for _, b := range g.blows {
				row.Faults[b.name], row.Missed = g.landed[strike{in, s, b}], row.Missed+g.missed[strike{in, s, b}]
			}
			rows = append(rows, row)
		}
	}
	return rows
}

var (
	complaint = regexp.MustCompile(`(?m)\bERROR .*$|^(panic|fatal error): .*$`)
	exception = regexp.MustCompile(`(?m)^(?:Caused by: )?(?:[\w$]+\.)+([\w$]*(?:Exception|Error)\b.*)$`)
	// A hexadecimal number with no digit is told from a word by the comma after it.
	figures = regexp.MustCompile(`\b(?:0x)?[0-9a-f]*\d[0-9a-f]*\b|\b[a-f]{1,2}(,)`)
)

// lastWords is why a dead server says that it died: the last exception, which is the root of those before it, or else
// its first complaint. Its very last line is no use, as it may be the same at every death.
func lastWords(r *result.Run) string {
	if len(r.Violations) == 0 || r.Violations[0].Rule != history.ServerDied {
		return ""
	}
	log := r.Violations[0].Message
	words := complaint.FindString(log)
	if thrown := exception.FindAllStringSubmatch(log, -1); thrown != nil {
		words = thrown[len(thrown)-1][1]
	}
	return figures.ReplaceAllString(strings.TrimSpace(words), "N${1}")
}

// circumstance tells a failure from others of its rule: a dead server by its last words, and any other by the family of its fault.
func circumstance(r *result.Run, after family) string {
	if len(r.Violations) == 0 {
		return ""
	}
	return cmp.Or(lastWords(r), "after "+string(after))
}
