// Package nemesis holds fault plans as data, draws them from a seed, and applies them to a cluster.
//
// A scenario lists [Recurring] faults and a script of [Step]s. [Draw] turns both
// into one script with nothing left to chance, and [Nemesis.Run] plays it.
package nemesis

import (
	"time"

	"github.com/zabotage/zabotage/cluster"
)

// Fault is one thing to do to some nodes. Whatever is left zero has a default,
// or is drawn from the seed. [Kinds] says which fields each kind takes.
type Fault struct {
	Kind   Kind   `yaml:"kind,omitempty" doc:"The kind of fault."`
	Target Target `yaml:"target,omitempty" doc:"A role, node numbers, or names that earlier steps gave."`
	Shape  Shape  `yaml:"shape,omitempty" doc:"The variant of the fault; any draws one each time."`
	// For is how long the fault lasts. In a script, zero means until it is healed.
	For Range `yaml:"for,omitempty" doc:"How long the fault lasts."`

	Between Traffic `yaml:"between,omitempty" doc:"Whose traffic with the target is damaged."`
	Reject  bool    `yaml:"reject,omitempty" doc:"Answer packets with a reset, instead of dropping them."`
	Flap    Range   `yaml:"flap,omitempty" doc:"Switch the partition, or the strobing clock, on and off this often."`
	Delay   Range   `yaml:"delay,omitempty" doc:"Added to each packet, or to each fsync."`
	Jitter  Range   `yaml:"jitter,omitempty" doc:"How much a packet's delay varies."`
	Percent int     `yaml:"percent,omitempty" doc:"The share of packets lost, or how much faster (below 0, slower) a clock drifts."`
	Offset  Range   `yaml:"offset,omitempty" doc:"How far a clock jumps; negative is backwards."`
	Stagger Range   `yaml:"stagger,omitempty" doc:"The gap between one node's return and the next one's."`
	File    File    `yaml:"file,omitempty" doc:"Which file is corrupted."`
	Place   uint64  `yaml:"place,omitempty" doc:"Picks where in the file the damage falls."`
	Run     string  `yaml:"run,omitempty" doc:"A shell command to run on this machine. The kind can be left out."`

	// App turns the fault on replicas of that application, in place of nodes.
	App     string `yaml:"app,omitempty" doc:"Hit a replica of this application, in place of a node."`
	Replica string `yaml:"replica,omitempty" doc:"Which replica: its number, actor, standby, any or all."`
	Request string `yaml:"request,omitempty" doc:"The write whose reply is lost. The default is any."`

	// When holds the fault back until one of the target's nodes does something, and then hits that node.
	When   Trigger `yaml:"when,omitempty" doc:"Hold the fault until a target node does this, then hit that node."`
	After  Range   `yaml:"after,omitempty" doc:"How long the node goes on between the trigger and the fault."`
	Also   Target  `yaml:"also,omitempty" doc:"More nodes to hit once the trigger has fired."`
	Within Range   `yaml:"within,omitempty" doc:"How long to wait for the trigger or the condition."`

	// Order settles every choice among nodes that cannot be made before the run: the first that fits is taken.
	Order []int `yaml:"order,omitempty" doc:"The order of preference among nodes, where the target leaves a choice."`
}

// Recurring is a fault that comes again and again, whatever other faults are in place.
type Recurring struct {
	Fault `yaml:",inline"`
	// Every is the time from one start to the next.
	Every Range `yaml:"every,omitempty" doc:"The time from one start to the next."`
}

// Step is one line of a script: a fault, or one of Wait, Until, Heal and a bare Name.
//
// A step with At happens at that time whatever the others do, so it can be
// removed or moved freely; if it is an Until, the time it waits is added to the
// timed steps after it. The rest happen in order, each as soon as the one
// before it is in place.
type Step struct {
	At    time.Duration `yaml:"at,omitempty" doc:"When the step happens. Steps without it happen in order."`
	Name  string        `yaml:"name,omitempty" doc:"A name for the target's nodes, for later steps to use."`
	Wait  Range         `yaml:"wait,omitempty" doc:"Let this much time pass."`
	Until Condition     `yaml:"until,omitempty" doc:"Wait for a condition."`
	Count int           `yaml:"count,omitempty" doc:"How many operations to wait for."`
	Heal  Target        `yaml:"heal,omitempty" doc:"End the faults that are in place on these nodes."`
	// Optional is for an Until.
	Optional bool `yaml:"optional,omitempty" doc:"Go on with the script if the condition does not come in time."`
	Fault    `yaml:",inline"`
}

// Trigger is what a fault waits for: one of Event, File and Log.
type Trigger struct {
	Event  cluster.Event      `yaml:"event,omitempty" doc:"A step of the protocol; any draws a step of an election or a catch-up."`
	File   string             `yaml:"file,omitempty" doc:"A glob for a file's base name."`
	Action cluster.FileAction `yaml:"action,omitempty" doc:"What is done to the file."`
	Log    string             `yaml:"log,omitempty" doc:"A regular expression for a line of the server's log."`
	Skip   int                `yaml:"skip,omitempty" doc:"How many times a node does this before the trigger fires."`
}

// AnyEvent stands for a step of an election or of a catch-up, drawn each time.
const AnyEvent cluster.Event = "any"

// IsZero reports whether there is nothing to wait for.
func (t Trigger) IsZero() bool { return t == Trigger{} }

// Condition is what a step can wait for.
type Condition string

// The conditions.
const (
	UntilLeader     Condition = "leader"     // one of the target's nodes leads
	UntilServing    Condition = "serving"    // all of the target's nodes serve clients, in one epoch
	UntilFired      Condition = "fired"      // every trigger of the steps before has fired
	UntilOperations Condition = "operations" // Count more operations have succeeded
)

// Traffic says whose packets a network fault meets.
type Traffic string

// The kinds of traffic.
const (
	Peers      Traffic = "peers"
	Clients    Traffic = "clients"
	AllTraffic Traffic = "all"
)

// File is the kind of file that a Corrupt fault damages.
type File string

// The kinds of file.
const (
	LogFile      File = "log"
	SnapshotFile File = "snapshot"
)

// Ensemble is what a plan needs to know of the servers.
type Ensemble struct {
	// Nodes counts all servers. The last Observers of them do not vote.
	Nodes, Observers int
	// Tick and SyncLimit are tickTime, and syncLimit times that. Defaults scale with them.
	Tick, SyncLimit time.Duration
}

func (e Ensemble) voters() int { return e.Nodes - e.Observers }

// Range is a length of time that is drawn evenly from Min to Max.
type Range struct{ Min, Max time.Duration }

// Exactly returns the range that holds only d.
func Exactly(d time.Duration) Range { return Range{d, d} }

// IsZero reports whether the range was left unset.
func (r Range) IsZero() bool { return r == Range{} }

// String returns the range as a scenario spells it.
func (r Range) String() string {
	if r.Min == r.Max {
		return r.Min.String()
	}
	return r.Min.String() + ".." + r.Max.String()
}

// MarshalText implements encoding.TextMarshaler.
func (r Range) MarshalText() ([]byte, error) { return []byte(r.String()), nil }
