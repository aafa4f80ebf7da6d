package shrink

import (
	"slices"
	"strconv"
	"time"

	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/scenario"
)

// endEarlier cuts the run's end off. In the simulator all that comes before stays as it was.
func (s *search) endEarlier() {
	tick := s.best.Tick()
	lower(s.best.Duration, tick, tick, func(duration time.Duration) bool {
		return s.try(func(c *scenario.Scenario) {
			c.Duration = duration.Truncate(time.Millisecond)
			c.Script = slices.DeleteFunc(c.Script, func(step nemesis.Step) bool { return step.At >= c.Duration })
		})
	})
}

// dropSteps removes ever shorter stretches of the script, the later ones first.
func (s *search) dropSteps() {
	for length := len(s.best.Script); length > 0; length /= 2 {
		for end := len(s.best.Script); end > 0; end -= length {
			s.try(func(c *scenario.Scenario) { c.Script = slices.Delete(c.Script, max(end-length, 0), end) })
		}
	}
}

// closeGaps takes time out from between each two moments at which a fault starts or ends.
func (s *search) closeGaps() {
	grain := max(s.best.Tick()/2, time.Millisecond)
	for _, gap := range slices.Backward(gaps(s.best)) {
		length := gap.Max - gap.Min
		lower(length, grain, grain, func(shorter time.Duration) bool {
			shorter = shorter.Truncate(time.Millisecond)
			if !s.try(func(c *scenario.Scenario) { removeTime(c, gap.Min+shorter, gap.Min+length) }) {
				return false
			}
			length = shorter
			return true
		})
	}
}

func gaps(s *scenario.Scenario) []nemesis.Range {
	moments := []time.Duration{0, s.Duration}
	for _, step := range s.Script {
		if step.At > 0 {
			moments = append(moments, step.At, min(step.At+step.For.Min, s.Duration))
		}
	}
	slices.Sort(moments)
	var gaps []nemesis.Range
	for i, moment := range moments[1:] {
		gaps = append(gaps, nemesis.Range{Min: moments[i], Max: moment})
	}
	return gaps
}

func removeTime(s *scenario.Scenario, from, to time.Duration) {
	moved := func(t time.Duration) time.Duration { return t - max(0, min(t, to)-from) }
	s.Duration = moved(s.Duration)
	for i := range s.Script {
		if step := &s.Script[i]; step.At > 0 {
			end := moved(step.At + step.For.Min)
			step.At = moved(step.At)
			step.For = nemesis.Exactly(end - step.At)
		}
	}
}

// simplifications each take one feature from a step.
var simplifications = []func(*nemesis.Step){
	func(s *nemesis.Step) {
		s.When, s.After, s.Also, s.Within = nemesis.Trigger{}, nemesis.Range{}, "", nemesis.Range{}
	},
	func(s *nemesis.Step) { s.After = nemesis.Range{} },
	func(s *nemesis.Step) { s.Also = "" },
	func(s *nemesis.Step) { s.Within = nemesis.Range{} },
	func(s *nemesis.Step) { s.Stagger = nemesis.Range{} },
	func(s *nemesis.Step) { s.Jitter = nemesis.Range{} },
	func(s *nemesis.Step) { s.Reject = false },
	func(s *nemesis.Step) { s.Between = "" },
	func(s *nemesis.Step) {
		if s.Kind == nemesis.Partition {
			s.Flap = nemesis.Range{}
		}
	},
	func(s *nemesis.Step) {
		if s.Kind == nemesis.PowerLoss || s.Kind == nemesis.Restart {
			s.Kind, s.Shape = nemesis.Crash, ""
		}
	},
	func(s *nemesis.Step) {
		if s.Kind == nemesis.Partition {
			s.Shape = nemesis.Isolate
		}
	},
	func(s *nemesis.Step) {
		if s.Shape == nemesis.Tear {
			s.Shape = nemesis.Drop
		}
	},
	func(s *nemesis.Step) {
		// An order that settles nothing any more is not drawn again.
		if s.When.IsZero() && s.Stagger.IsZero() && (s.Shape == nemesis.Isolate || s.Kind != nemesis.Partition) &&
			(s.Target == nemesis.All || s.Target == nemesis.Leader) && s.Shape != nemesis.Rolling {
			s.Order = nil
		}
	},
}

func (s *search) simplifySteps() {
	for i := range s.best.Script {
		for _, simplify := range simplifications {
			s.try(func(c *scenario.Scenario) { simplify(&c.Script[i]) })
		}
		step, tick := s.best.Script[i], s.best.Tick()
		lower(step.Count, 1, 1, func(count int) bool {
			return s.try(func(c *scenario.Scenario) { c.Script[i].Count = count })
		})
		lower(step.Wait.Min, tick, tick, func(wait time.Duration) bool {
			return s.try(func(c *scenario.Scenario) { c.Script[i].Wait = nemesis.Exactly(wait.Truncate(time.Millisecond)) })
		})
	}
}

// dropNodes tries smaller ensembles, in which the nodes that remain take the faults of those that go.
func (s *search) dropNodes() {
	for _, nodes := range []int{1, 3, 5, s.best.Nodes - s.best.Observers} {
		if nodes < s.best.Nodes && s.try(func(c *scenario.Scenario) { resize(c, nodes) }) {
			return
		}
	}
}

func resize(s *scenario.Scenario, nodes int) {
	s.Nodes, s.Observers = nodes, 0
	for i := range s.Script {
		step := &s.Script[i]
		step.Order = slices.DeleteFunc(slices.Clone(step.Order), func(node int) bool { return node > nodes })
		for _, target := range []*nemesis.Target{&step.Target, &step.Also, &step.Heal} {
			*target = renumbered(*target, nodes)
		}
	}
}

// renumbered leaves a target alone unless it is all numbers.
func renumbered(target nemesis.Target, nodes int) nemesis.Target {
	var numbers []int
	for _, part := range target.Parts() {
		number, err := strconv.Atoi(string(part))
		if err != nil {
			return target
		}
		numbers = append(numbers, (number-1)%nodes+1)
	}
	slices.Sort(numbers)
	return nemesis.Nodes(slices.Compact(numbers)...)
}
