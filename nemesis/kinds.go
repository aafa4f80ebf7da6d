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
	Clock     Kind = "clock"
	PowerLoss Kind = "power-loss"
	DiskSlow  Kind = "disk-slow"
	DiskFull  Kind = "disk-full"
	DiskError Kind = "disk-error"
	Wipe      Kind = "wipe"
	Corrupt   Kind = "corrupt"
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

	Drop Shape = "drop" // power-loss: unsynced writes vanish
	Tear Shape = "tear" // power-loss: each is kept, dropped or cut short

	Flip     Shape = "flip"     // corrupt: one bit
	Truncate Shape = "truncate" // corrupt: the file's end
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

var kinds = []KindInfo{
	{Kind: Partition, Description: "Blocks traffic between nodes, or between nodes and clients.",
		Shapes: []Shape{Isolate, Halves, Bridge, Ring, OneWay, OneWayOut},
		Keys:   []string{"for", "between", "reject", "flap"}, needs: cluster.PacketFilter},
	{Kind: Delay, Description: "Holds packets back, with jitter.",
		Keys: []string{"for", "between", "delay", "jitter"}, needs: cluster.PacketDelay},
	{Kind: Loss, Description: "Drops a share of the packets.",
		Keys: []string{"for", "between", "percent"}, needs: cluster.PacketFilter},
	{Kind: Cut, Description: "Resets open connections, once.",
		Keys: []string{"between"}, needs: cluster.ConnectionCut},
	{Kind: Crash, Description: "Kills servers with SIGKILL, and starts them again.",
		Keys: []string{"for", "stagger"}},
	{Kind: Pause, Description: "Freezes servers with SIGSTOP.",
		Keys: []string{"for", "stagger"}},
	{Kind: Restart, Description: "Stops servers with SIGTERM and starts them again, together or one by one.",
		Shapes: []Shape{Graceful, Rolling}, Keys: []string{"for", "stagger"}},
	{Kind: Clock, Description: "Makes the clock that a server sees jump, drift or strobe.",
		Shapes: []Shape{Jump, Drift, Strobe}, Keys: []string{"for", "offset", "percent", "flap"}, needs: cluster.ClockControl},
	{Kind: PowerLoss, Description: "Kills servers, and drops or tears the writes that they had not synced.",
		Shapes: []Shape{Drop, Tear}, Keys: []string{"for", "stagger"}, needs: cluster.DiskControl},
	{Kind: DiskSlow, Description: "Makes every fsync slow.",
		Keys: []string{"for", "delay"}, needs: cluster.DiskControl},
	{Kind: DiskFull, Description: "Makes writes fail with ENOSPC.",
		Keys: []string{"for"}, needs: cluster.DiskControl},
	{Kind: DiskError, Description: "Makes writes and fsyncs fail with EIO.",
		Keys: []string{"for"}, needs: cluster.DiskControl},
	{Kind: Wipe, Description: "Kills servers and removes all their data but myid.",
		Keys: []string{"for", "stagger"}, OutsideModel: true},
	{Kind: Corrupt, Description: "Kills servers, and flips a bit in their newest log or snapshot, or truncates it.",
		Shapes: []Shape{Flip, Truncate}, Keys: []string{"for", "stagger", "file", "place"}, OutsideModel: true},
}

// Kinds describes every kind of fault.
func Kinds() []KindInfo { return slices.Clone(kinds) }

// info is zero for a kind that does not exist.
func (k Kind) info() KindInfo {
	for _, info := range kinds {
		if info.Kind == k {
			return info
		}
	}
	return KindInfo{}
}

// Needs lists the mechanisms that a script uses.
func Needs(script []Step) []cluster.Mechanism {
	var needs []cluster.Mechanism
	for _, step := range script {
		if mechanism := step.Kind.info().needs; mechanism != "" {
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
