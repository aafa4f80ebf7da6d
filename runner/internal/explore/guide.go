package explore

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/campaign"
	"github.com/zabotage/zabotage/runner/internal/trial"
	"github.com/zabotage/zabotage/scenario"
)

// guide chooses each episode by what the earlier ones showed.
type guide struct {
	steps
	base          *scenario.Scenario
	blows         []*blow
	shard, shards int
	// perRun is how many episodes share the cost of starting an ensemble.
	perRun int

	mu         sync.Mutex
	situations []*situation
	watches    map[*situation]int
	learnt     map[*situation][]*step
	// strikes are this shard's.
	strikes []strike
	order
	// landed counts the episodes whose step came.
	landed map[strike]int
	// recoveries are the sets of steps by which an ensemble came back.
	recoveries map[string]bool
	// turn counts the runs that were planned, and strikeTurn those of them that strike.
	turn, strikeTurn int
	// suspects are the episodes of each failed run that have yet to be tried alone.
	suspects []*suspects
	// deaths are the last words that a single episode has brought about.
	deaths map[string]bool
}

type suspects struct {
	rule     string
	episodes []episode
}

// A run in so many watches: often while there are situations that never were, and then seldom, as a server does not take the same steps each time.
const (
	watchEvery   = 3
	rewatchEvery = 25
)

// Next implements campaign.Guide.
func (g *guide) Next(seed uint64) campaign.Plan {
	g.mu.Lock()
	defer g.mu.Unlock()
	rng, seen := rand.New(rand.NewPCG(seed, 0)), &trace{seen: map[int][]sighting{}}
	g.suspects = slices.DeleteFunc(g.suspects, func(s *suspects) bool { return len(s.episodes) == 0 })
	if len(g.suspects) > 0 {
		return g.interrogate(g.suspects[0])
	}
	g.turn++
	if watched := g.toWatch(); watched != nil {
		return campaign.Plan{Scenario: g.watching(watched), Trace: seen.add, Ended: func(o *trial.Outcome) bool {
			g.learn(watched, o.Result, seen)
			return true
		}}
	}
	var episodes []episode
	for len(episodes) < g.perRun {
		k, found := g.choose(g.strikes, turns[g.strikeTurn%len(turns)], episodes, rng)
		if !found {
			break
		}
		episodes = append(episodes, g.plan(k, rng))
	}
	g.strikeTurn++
	return campaign.Plan{Scenario: g.striking(episodes), Trace: seen.add, Ended: func(o *trial.Outcome) bool {
		return g.review(episodes, o.Result, seen)
	}}
}

// toWatch returns the situations that the next run is to watch, if any. They are the least watched.
func (g *guide) toWatch() (watched []*situation) {
	first := slices.MinFunc(g.situations, func(a, b *situation) int { return cmp.Compare(g.watches[a], g.watches[b]) })
	every := rewatchEvery
	if g.watches[first] == 0 {
		every = watchEvery
	}
	if len(g.strikes) > 0 && g.turn%every != 0 {
		return nil
	}
	// A far one can only begin a run, so it does while there are others to fill that run.
	if far := slices.IndexFunc(g.situations, func(in *situation) bool { return in.far && g.watches[in] == g.watches[first] }); far >= 0 {
		first = g.situations[far]
	}
	watched = []*situation{first}
	for _, in := range g.situations {
		if len(watched) < g.perRun && in != first && g.watches[in] == g.watches[first] && in.follows(first) {
			watched = append(watched, in)
		}
	}
	for _, in := range watched {
		g.watches[in]++
	}
	return watched
}

// interrogate plays the last suspect alone, in search of a short scenario. The first that fails in the same way clears the rest.
func (g *guide) interrogate(s *suspects) campaign.Plan {
	last := s.episodes[len(s.episodes)-1]
	s.episodes = s.episodes[:len(s.episodes)-1]
	return campaign.Plan{Scenario: g.striking([]episode{last}), Ended: func(o *trial.Outcome) bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		counts := conclude(o.Result, last.blow.family)
		if o.Result.Standing() == checker.Invalid {
			g.convict(last, o.Result)
		}
		if rule, _ := o.Result.Cause(); rule == s.rule {
			s.episodes = nil
		}
		return counts
	}}
}

// learn takes each situation's steps from between its two markers. One that the run did not reach is watched again.
func (g *guide) learn(watched []*situation, r *result.Run, seen *trace) {
	marks := slices.DeleteFunc(slices.Clone(r.Faults), func(f result.Fault) bool { return f.Kind != string(marker) || len(f.Nodes) == 0 })
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, in := range watched {
		switch {
		case 2*i+1 < len(marks):
			g.add(in, seen.stepsOf(marks[2*i].Nodes[0], marks[2*i].Start, marks[2*i+1].Start, in.steady))
		case 2*i < len(marks):
			g.add(in, seen.stepsOf(marks[2*i].Nodes[0], marks[2*i].Start, r.Seconds, in.steady))
		case i > 0:
			g.watches[in]--
		}
	}
}

// add makes strikes of the steps that are new.
func (g *guide) add(in *situation, taken []*step) {
	for _, s := range taken {
		if slices.ContainsFunc(g.learnt[in], func(known *step) bool { return known.trigger == s.trigger }) {
			continue
		}
		g.learnt[in] = append(g.learnt[in], s)
		for _, b := range g.blows {
			if int(crc32.ChecksumIEEE(fmt.Append(nil, in.name, s.trigger, b.name))>>1)%max(g.shards, 1) == g.shard {
				g.strikes = append(g.strikes, strike{in, s, b})
			}
		}
	}
}
