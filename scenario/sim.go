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
	NoInvariants bool          `yaml:"noInvariants,omitempty" doc:"Judge only what clients see, and not the servers' insides."`
}
