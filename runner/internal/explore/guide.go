package explore

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/nemesis"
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
	// dealt counts the episodes that were planned, and landed and missed those that have ended.
	dealt          map[strike][]aftermath
	landed, missed map[strike]int
	// states counts the episodes that left a subject in each state, and spread those of each blow in a situation.
	states map[state]int
	spread map[strike]int
	// recoveries are the sets of steps by which an ensemble came back, and novel marks the steps that led to a new one.
	recoveries map[string]bool
	novel      map[*step]bool
	turn       int
	// suspects are the episodes of each failed run that have yet to be tried alone.
	suspects []*suspects
}

type suspects struct {
	rule     string
	episodes []episode
}

// state is what a strike leaves the subject with. Two kills with no change to a file between them leave the same.
type state struct {
	situation *situation
	blow      *blow
	since     nemesis.Trigger
}

func (k strike) state() state {
	switch k.blow.kinds[0] {
	case nemesis.Crash:
		return state{k.situation, k.blow, k.step.cached}
	case nemesis.PowerLoss:
		return state{k.situation, k.blow, k.step.durable}
	}
	return state{k.situation, k.blow, k.step.trigger}
}

// turns shares the episodes out. Crashes leave the most states.
var turns = []family{crashes, badDisks, crashes, silences, crashes, badDisks, crashes}

// rewatchEvery is how many runs pass before a situation is watched again, as a server does not take the same steps each time.
const rewatchEvery = 25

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
	in := slices.MinFunc(g.situations, func(a, b *situation) int { return cmp.Compare(g.watches[a], g.watches[b]) })
	if g.watches[in] == 0 || len(g.strikes) == 0 || g.turn%rewatchEvery == 0 {
		g.watches[in]++
		return campaign.Plan{Scenario: g.watching(in), Trace: seen.add, Ended: func(o *trial.Outcome) bool {
			g.learn(in, o.Result, seen)
			return true
		}}
	}
	var episodes []episode
	for len(episodes) < g.perRun {
		k, found := g.choose(turns[g.turn%len(turns)], episodes, rng)
		if !found {
			break
		}
		e := episode{k, g.aftermathOf(k, rng), []nemesis.Target{subject, subject, subject, nemesis.All}[rng.IntN(4)]}
		episodes, g.dealt[k] = append(episodes, e), append(g.dealt[k], e.aftermath)
		g.states[k.state()]++
		g.spread[strike{situation: k.situation, blow: k.blow}]++
	}
	return campaign.Plan{Scenario: g.striking(episodes), Trace: seen.add, Ended: func(o *trial.Outcome) bool {
		return g.review(episodes, o.Result, seen)
	}}
}

// interrogate plays the last suspect alone, in search of a short scenario. The first that fails in the same way clears the rest.
func (g *guide) interrogate(s *suspects) campaign.Plan {
	last := s.episodes[len(s.episodes)-1]
	s.episodes = s.episodes[:len(s.episodes)-1]
	return campaign.Plan{Scenario: g.striking([]episode{last}), Ended: func(o *trial.Outcome) bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		if rule, _ := o.Result.Cause(); rule == s.rule {
			s.episodes = nil
		}
		return conclude(o.Result, last.blow.family)
	}}
}

func (g *guide) learn(in *situation, r *result.Run, seen *trace) {
	mark := slices.IndexFunc(r.Faults, func(f result.Fault) bool { return f.Kind == string(marker) && len(f.Nodes) > 0 })
	if mark < 0 {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range seen.stepsOf(r.Faults[mark].Nodes[0], r.Faults[mark].Start, r.Seconds, in.steady) {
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

// rank puts first the steps that make a change final.
var rank = map[cluster.FileAction]float64{cluster.FileRenamed: 0, cluster.FileSynced: 2, cluster.FileCreated: 3, cluster.FileWritten: 4, "": 5}

// choose takes the strike of a family that has least in common with those already dealt, and can follow the earlier ones of its run.
func (g *guide) choose(of family, earlier []episode, rng *rand.Rand) (best strike, found bool) {
	least := math.Inf(1)
	for _, k := range g.strikes {
		if len(earlier) > 0 && (!k.situation.follows(earlier[0].situation) || k.blow.family != earlier[0].blow.family) {
			continue
		}
		cost := 20*float64(len(g.dealt[k])+2*g.missed[k]) + 10*float64(g.states[k.state()]) + float64(g.spread[strike{situation: k.situation, blow: k.blow}])/2 +
			rank[k.step.trigger.Action] + float64(k.step.trigger.Skip) + 2*rng.Float64()
		if g.novel[k.step] {
			cost--
		}
		if k.blow.family != of {
			cost += 1e9 // and yet it will do, if that family was left out
		}
		if cost < least {
			best, least = k, cost
		}
	}
	return best, best.blow != nil
}

// aftermathOf is the most searching one for a state that is new, and otherwise one that this strike has not had.
func (g *guide) aftermathOf(k strike, rng *rand.Rand) aftermath {
	switch isNew := g.states[k.state()] == 0; {
	case isNew && k.blow.family == crashes:
		return blackout
	case isNew:
		return leftBehind
	}
	round := g.dealt[k][len(g.dealt[k])/len(aftermaths)*len(aftermaths):]
	untried := slices.DeleteFunc(slices.Clone(aftermaths), func(a aftermath) bool { return slices.Contains(round, a) })
	return untried[rng.IntN(len(untried))]
}
