package explore

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/nemesis"
)

// state is what a strike leaves the subject with. Two kills with no change to a file between them leave the same.
// With a field left out, it stands for all the states that share the other two.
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

// likeness is something that strikes can have in common, and what that costs for the first such episode and for each.
type likeness struct {
	state
	first, each float64
}

// likenesses are the strike's state and each pair of its parts. There are far fewer pairs than strikes, so those are covered first.
func (k strike) likenesses() [4]likeness {
	s := k.state()
	return [...]likeness{
		{s, 0, 10},
		{state{blow: s.blow, since: s.since}, 2, 0.5},
		{state{situation: s.situation, since: s.since}, 1, 0.5},
		{state{situation: s.situation, blow: s.blow}, 1, 0.25},
	}
}

// order settles which episode comes next. Its user locks it.
type order struct {
	// dealt has the episodes that were planned, and missed counts those whose step never came.
	dealt  map[strike][]aftermath
	missed map[strike]int
	// alike counts the dealt episodes by their likenesses.
	alike map[state]int
	// novel marks the steps after which the ensemble came back in a new way.
	novel map[*step]bool
	// spent marks the pairs of a blow and a step that have led to a finding, which they would only repeat.
	spent map[state]bool
}

func newOrder() order {
	return order{map[strike][]aftermath{}, map[strike]int{}, map[state]int{}, map[*step]bool{}, map[state]bool{}}
}

// turns shares the runs out. Crashes leave the most states.
var turns = []family{crashes, badDisks, crashes, silences, crashes, badDisks, crashes}

// rank puts first a crash at a step that makes a change final. Any other fault meets what comes after its step.
var rank = map[cluster.FileAction]float64{cluster.FileRenamed: 0, cluster.FileSynced: 2, cluster.FileCreated: 2, cluster.FileWritten: 3, "": 4}

// cost is least for the strike that has least in common with those already dealt, and leaves the most to the subject.
func (o *order) cost(k strike) float64 {
	cost := 20*float64(len(o.dealt[k])+2*o.missed[k]) + float64(k.step.trigger.Skip) + k.blow.mildness
	for _, like := range k.likenesses() {
		if count := o.alike[like.state]; count > 0 {
			cost += like.first + like.each*float64(count)
		}
	}
	if k.blow.family == crashes {
		cost += rank[k.step.trigger.Action]
	}
	// What a crash leaves on a disk counts most in a bare quorum. A bad disk does most harm when the others can go on.
	if k.blow.family == crashes && !k.situation.bare || k.blow.family == badDisks && k.situation.bare {
		cost += 3
	}
	if o.spent[k.anywhere()] {
		cost += 4
	}
	if o.novel[k.step] {
		cost--
	}
	return cost
}

// anywhere is the strike's state in whichever situation.
func (k strike) anywhere() state { return state{blow: k.blow, since: k.state().since} }

// choose takes the cheapest strike of a family that can follow the earlier ones of its run.
func (o *order) choose(strikes []strike, of family, earlier []episode, rng *rand.Rand) (best strike, found bool) {
	least := math.Inf(1)
	for _, k := range strikes {
		if len(earlier) > 0 && (!k.situation.follows(earlier[0].situation) || k.blow.family != earlier[0].blow.family) {
			continue
		}
		cost := o.cost(k) + 2*rng.Float64()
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
func (o *order) aftermathOf(k strike, rng *rand.Rand) aftermath {
	switch isNew := o.alike[k.state()] == 0; {
	case isNew && k.blow.family == crashes:
		return blackout
	case isNew && k.situation.bare:
		return survivor
	case isNew:
		return leftBehind
	}
	round := o.dealt[k][len(o.dealt[k])/len(aftermaths)*len(aftermaths):]
	untried := slices.DeleteFunc(slices.Clone(aftermaths), func(a aftermath) bool { return slices.Contains(round, a) })
	return untried[rng.IntN(len(untried))]
}

// plan makes an episode of a strike, and counts it as dealt.
func (o *order) plan(k strike, rng *rand.Rand) episode {
	e := episode{k, o.aftermathOf(k, rng), []nemesis.Target{subject, subject, subject, nemesis.All}[rng.IntN(4)]}
	o.dealt[k] = append(o.dealt[k], e.aftermath)
	o.count(k, 1)
	return e
}

// takeBack forgets an episode that its run never reached, so that it comes up again.
func (o *order) takeBack(e episode) {
	i := slices.Index(o.dealt[e.strike], e.aftermath)
	o.dealt[e.strike] = slices.Delete(o.dealt[e.strike], i, i+1)
	o.count(e.strike, -1)
}

func (o *order) count(k strike, episodes int) {
	for _, like := range k.likenesses() {
		o.alike[like.state] += episodes
	}
}
