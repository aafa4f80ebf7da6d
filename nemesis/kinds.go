package nemesis

import (
	"slices"

	"github.com/zabotage/zabotage/cluster"
)

// Kind is a kind of fault.
type Kind string

// The kinds of fault.
const (
	Partition Kind = "partition"
	Delay     Kind = "delay"
	Loss      Kind = "loss"
	Cut       Kind = "cut"
	Crash     Kind = "crash"
	Pause     Kind = "pause"
	Restart   Kind = "restart"
	Upgrade   Kind = "upgrade"
	Clock     Kind = "clock"
	PowerLoss Kind = "power-loss"
	DiskSlow  Kind = "disk-slow"
	DiskFull  Kind = "disk-full"
	DiskError Kind = "disk-error"
	Wipe      Kind = "wipe"
	Corrupt   Kind = "corrupt"
	Reconfig  Kind = "reconfig"
	WrongData Kind = "wrong-data"
	Command   Kind = "run"
)

// Shape is a variant of a kind of fault.
type Shape string

// The shapes.
const (
	AnyShape Shape = "any" // drawn each time

	Isolate   Shape = "isolate"     // partition: the target and the rest cannot talk
	Halves    Shape = "halves"      // partition: the target is in the smaller half
	Bridge    Shape = "bridge"      // partition: two halves that only the target joins
	Ring      Shape = "ring"        // partition: each node sees a majority, and no two the same one
	OneWay    Shape = "one-way"     // partition: the target hears nothing
	OneWayOut Shape = "one-way-out" // partition: nobody hears the target

	Jump   Shape = "jump"   // clock: off by Offset
	Drift  Shape = "drift"  // clock: fast or slow by Percent
	Strobe Shape = "strobe" // clock: back and forth by Offset, every Flap

	Graceful Shape = "graceful" // restart: SIGTERM to all the target's nodes at once
	Rolling  Shape = "rolling"  // restart: one by one, each once the one before serves

	LeaderLast Shape = "leader-last" // upgrade: whichever node leads waits for the others
	InOrder    Shape = "in-order"    // upgrade: in the fault's order, whoever leads

	Drop Shape = "drop" // power-loss: unsynced writes vanish
	Tear Shape = "tear" // power-loss: each is kept, dropped or cut short

	Flip     Shape = "flip"     // corrupt: one bit
	Truncate Shape = "truncate" // corrupt: the file's end

	Remove  Shape = "remove"  // reconfig: the target leaves
	Demote  Shape = "demote"  // reconfig: the target only observes
	Promote Shape = "promote" // reconfig: the target votes
	Replace Shape = "replace" // reconfig: the target becomes the whole membership, and all of it votes

	Backup  Shape = "backup"  // wrong-data: the target's own, from before the latest writes
	Foreign Shape = "foreign" // wrong-data: that of another ensemble
	Empty   Shape = "empty"   // wrong-data: none
)

// KindInfo describes a kind of fault.
type KindInfo struct {
	Kind        Kind
	Description string
	Shapes      []Shape
	// Keys are the scenario keys that it takes, besides those that every fault does.
	Keys []string
	// OutsideModel marks a kind that loses or damages synced data, which ZAB assumes never happens.
	OutsideModel bool
	needs        cluster.Mechanism
}

// kind is all that there is to a kind of fault. Only KindInfo and apply must be set.
type kind struct {
	KindInfo
	// validate reports what is wrong with the keys that are this kind's own.
	validate func(v *validator, f Fault)
	// shapes narrows the shapes to draw from, for a fault that names none. Nil leaves them all.
	shapes func(e Ensemble, f Fault) []Shape
	// draw gives sizes to a fault that has its shape. The ranges that it leaves are drawn after it.
	draw func(d drawer, f Fault) Fault
	// apply returns the effect, which begins, heals and gives evidence, and the fault's words for the history.
	apply func(f *activeFault) (effect, string)
	// reflex is the part that the cluster does on the spot when a trigger fires.
	reflex cluster.Reflex
	// brief, if set, reports whether a fault is over once it has begun. Such a kind has no default length.
	brief func(f Fault) bool
	// indivisible heals a fault on all its nodes when it is healed on one.
	indivisible bool
}

var kinds []kind

// A kind may use anything in the package, this list too, so the list cannot be a variable's initial value.
func init() {
	kinds = []kind{
		partitionKind, delayKind, lossKind, cutKind, holdKind,
		crashKind, pauseKind, restartKind, upgradeKind,
		clockKind,
		powerLossKind, diskSlowKind, diskFullKind, diskErrorKind,
		wipeKind, corruptKind,
		loseReplyKind, expireKind,
		reconfigKind, wrongDataKind, commandKind,
	}
	allowed = Values()
}

// Kinds describes every kind of fault that can hit a node.
func Kinds() []KindInfo {
	var infos []KindInfo
	for _, k := range kinds {
		if k.apply != nil {
			infos = append(infos, k.KindInfo)
		}
	}
	return infos
}

// info is zero for a kind that does not exist.
func (k Kind) info() kind {
	for _, info := range kinds {
		if info.Kind == k {
			return info
		}
	}
	return kind{}
}

// Needs lists the mechanisms that a script uses.
func Needs(script []Step) []cluster.Mechanism {
	var needs []cluster.Mechanism
	for _, step := range script {
		if mechanism := step.Kind.info().needs; mechanism != "" && !step.onReplica() {
			needs = append(needs, mechanism)
		}
		if !step.When.IsZero() {
			needs = append(needs, cluster.Triggers)
		}
		// Only a file system of the harness's own can see an fsync.
		if step.When.Action == cluster.FileSynced || step.When.Event == cluster.LogSynced {
			needs = append(needs, cluster.DiskControl)
		}
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}
