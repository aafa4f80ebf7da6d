package shrink

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/zabotage/zabotage/scenario"
	"github.com/zabotage/zabotage/workloads"
)

func (s *search) dropWorkloads() {
	for i := 0; i < len(s.best.Workloads); i++ {
		s.try(func(c *scenario.Scenario) { c.Workloads = c.Workloads[i : i+1] })
	}
	for i := len(s.best.Workloads) - 1; i >= 0 && len(s.best.Workloads)+len(s.best.Apps) > 1; i-- {
		s.try(func(c *scenario.Scenario) { c.Workloads = slices.Delete(c.Workloads, i, i+1) })
	}
}

// quietenClients leaves fewer clients, slower and with less to do.
func (s *search) quietenClients() {
	kinds := workloads.Kinds()
	for i, w := range s.best.Workloads {
		kind := kinds[slices.IndexFunc(kinds, func(k workloads.Kind) bool { return k.Name == w.Kind })]
		lower(cmp.Or(w.Clients, kind.Clients), 1, 1, func(clients int) bool {
			return s.try(func(c *scenario.Scenario) { c.Workloads[i].Clients = clients })
		})
		rate := cmp.Or(w.Rate, kind.Rate)
		if rate == workloads.Unthrottled {
			rate = unthrottledRate
		}
		lower(cmp.Or(w.Ops, rate*int(1+s.best.Duration/time.Second)), 1, 1, func(ops int) bool {
			return s.try(func(c *scenario.Scenario) { c.Workloads[i].Ops = ops })
		})
		lower(rate, 1, 1, func(rate int) bool {
			return s.try(func(c *scenario.Scenario) { c.Workloads[i].Rate = rate })
		})
	}
}

// unthrottledRate is where the search for a rate starts if a client had none.
const unthrottledRate = 1000

// dropSettings goes back to the defaults wherever they will do.
func (s *search) dropSettings() {
	defaults := new(scenario.Scenario).ServerConfig()
	for _, key := range slices.Sorted(maps.Keys(s.best.Config)) {
		// The script's times only make sense beside the timeouts.
		if _, timing := defaults[key]; !timing {
			s.try(func(c *scenario.Scenario) { delete(c.Config, key) })
		}
	}
	for _, reset := range []func(*scenario.Sim){
		func(sim *scenario.Sim) { *sim = scenario.Sim{NoInvariants: sim.NoInvariants} },
		func(sim *scenario.Sim) { sim.Splits, sim.Spikes, sim.Turn, sim.Retransmit = 0, 0, 0, 0 },
		func(sim *scenario.Sim) { sim.ReflexSteps = 0 },
		func(sim *scenario.Sim) { sim.Inspect = false },
	} {
		s.try(func(c *scenario.Scenario) { reset(&c.Sim) })
	}
}

// Padded returns a copy in which each workload sends at least about that many
// requests. In a hurry that takes a second or so; otherwise the rates stay, and the run begins as it did.
func Padded(s *scenario.Scenario, requests int, hurry bool) *scenario.Scenario {
	padded, kinds := s.Clone(), workloads.Kinds()
	for i := range padded.Workloads {
		w := &padded.Workloads[i]
		kind := kinds[slices.IndexFunc(kinds, func(k workloads.Kind) bool { return k.Name == w.Kind })]
		w.Ops = max(w.Ops, 1+requests/cmp.Or(w.Clients, kind.Clients))
		if hurry {
			w.Rate = max(cmp.Or(w.Rate, kind.Rate), w.Ops)
		}
		needs := time.Duration(2*w.Ops/max(cmp.Or(w.Rate, kind.Rate), 1)+1) * time.Second
		padded.Duration = max(padded.Duration, s.Duration+needs)
	}
	return padded
}
