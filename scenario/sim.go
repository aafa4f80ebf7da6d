package scenario

import (
	"time"

	"github.com/zabotage/zabotage/nemesis"
)

// Sim tunes the simulated world. What is left zero has a default.
type Sim struct {
	Latency      nemesis.Range `yaml:"latency,omitempty" doc:"The time that a packet takes one way."`
	Retransmit   time.Duration `yaml:"retransmit,omitempty" doc:"The wait before a lost packet is first sent again."`
	Fsync        nemesis.Range `yaml:"fsync,omitempty" doc:"The time that an fsync takes."`
	Turn         time.Duration `yaml:"turn,omitempty" doc:"The longest that a server is busy between two batches."`
	Splits       int           `yaml:"splits,omitempty" doc:"The percentage of writes that arrive in pieces."`
	Spikes       int           `yaml:"spikes,omitempty" doc:"The percentage of packets and fsyncs that take up to ten times longer."`
	ReflexSteps  int           `yaml:"reflexSteps,omitempty" doc:"How many sends and file-system calls may pass between a trigger and its kill or pause."`
	Inspect      bool          `yaml:"inspect,omitempty" doc:"Add a client that knows zabd's exact answers, circumstances that no fault brings about, and tryouts after the run."`
	NoInvariants bool          `yaml:"noInvariants,omitempty" doc:"Judge only what clients see, and not the servers' insides."`
}

// longestSimTime is far beyond any real network or disk.
const longestSimTime = time.Minute

func (s Sim) check(p *problems) {
	for _, field := range []struct {
		key string
		nemesis.Range
	}{
		{"latency", s.Latency}, {"retransmit", nemesis.Exactly(s.Retransmit)}, {"fsync", s.Fsync}, {"turn", nemesis.Exactly(s.Turn)},
	} {
		if field.Min < 0 || field.Max > longestSimTime {
			p.add(at("sim", field.key), "%s must be from 0 to %s, not %s", field.key, longestSimTime, field.Range)
		}
	}
	for _, field := range []struct {
		key         string
		value, most int
	}{
		{"splits", s.Splits, 90}, {"spikes", s.Spikes, 100}, {"reflexSteps", s.ReflexSteps, 10_000},
	} {
		if field.value < 0 || field.value > field.most {
			p.add(at("sim", field.key), "%s must be from 0 to %d, not %d", field.key, field.most, field.value)
		}
	}
}
