package explore

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/zabotage/zabotage/checker"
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

// rewatchEvery is how many episodes pass before a situation is watched again, as a server does not take the same steps each time.
const rewatchEvery = 50

// Plan implements campaign.Guide.
func (g *guide) Plan(seed uint64) campaign.Episode {
	g.mu.Lock()
	defer g.mu.Unlock()
	rng, seen := rand.New(rand.NewPCG(seed, 0)), &trace{seen: map[int][]sighting{}}
	g.turn++
	in := slices.MinFunc(g.situations, func(a, b *situation) int { return cmp.Compare(g.watches[a], g.watches[b]) })
	if g.watches[in] == 0 || len(g.strikes) == 0 || g.turn%rewatchEvery == 0 {
		g.watches[in]++
		return campaign.Episode{Scenario: g.watching(in), Trace: seen.add, Ended: func(o *trial.Outcome) bool {
			g.learn(in, o.Result, seen)
			return true
		}}
	}
	k := g.choose(turns[g.turn%len(turns)], rng)
	after := g.aftermathOf(k, rng)
	g.dealt[k] = append(g.dealt[k], after)
	g.states[k.state()]++
	g.spread[strike{situation: k.situation, blow: k.blow}]++
	restarted := []nemesis.Target{subject, subject, nemesis.All}[rng.IntN(3)]
	return campaign.Episode{Scenario: g.striking(k, after, restarted), Trace: seen.add, Ended: func(o *trial.Outcome) bool {
		return g.review(k, o.Result, seen)
	}}
}

func (g *guide) learn(in *situation, r *result.Run, seen *trace) {
	mark := slices.IndexFunc(r.Faults, func(f result.Fault) bool { return f.Kind == string(marker) && len(f.Nodes) > 0 })
	if mark < 0 {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range seen.stepsOf(r.Faults[mark].Nodes[0], asDuration(r.Faults[mark].Start), in.steady) {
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

func asDuration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// rank puts first the steps that make a change final.
var rank = map[cluster.FileAction]float64{cluster.FileRenamed: 0, cluster.FileSynced: 2, cluster.FileCreated: 3, cluster.FileWritten: 4, "": 5}

// choose takes the strike of a family that has least in common with those already dealt.
func (g *guide) choose(of family, rng *rand.Rand) (best strike) {
	least := math.Inf(1)
	for _, k := range g.strikes {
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
	return best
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

// review reports whether the episode counts as a run: one whose step never came has shown nothing, unless it failed.
func (g *guide) review(k strike, r *result.Run, seen *trace) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.TriggersFired == 0 {
		g.missed[k]++
		return r.Verdict == checker.Invalid
	}
	g.landed[k]++
	r.Circumstance = circumstance(r, k.blow.family)
	var recovery []string
	struck := r.Faults[min(len(faultsIn(k.situation.setup)), len(r.Faults)-1)]
	for node := 1; node <= g.Nodes; node++ {
		for _, s := range seen.stepsOf(node, asDuration(struck.Start), false) {
			recovery = append(recovery, s.trigger.String())
		}
	}
	key := fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(recovery))))
	g.novel[k.step], g.recoveries[key] = g.novel[k.step] || !g.recoveries[key], true
	return true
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
