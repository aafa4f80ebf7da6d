package nemesis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/cluster"
)

var powerLossKind = kind{
	KindInfo: KindInfo{
		Kind: PowerLoss, Description: "Kills servers, and drops or tears the writes that they had not synced.",
		Shapes: []Shape{Drop, Tear}, Keys: []string{"for", "stagger"}, needs: cluster.DiskControl,
	},
	apply: func(f *activeFault) (effect, string) {
		d := &damage{outage: newOutage(f, false)}
		d.harm = func(n *node) (int, string, error) {
			writes, err := n.cluster.LosePower(n.context(), n.id, cluster.Unsynced(f.Shape))
			return writes, "", err
		}
		d.sumUp = func(killed bool, words string) (bool, string) {
			return killed || d.done.total > 0, join(words, count(d.done.total, "unsynced write")+" lost or torn")
		}
		return d, d.words(string(f.Shape))
	},
	reflex: cluster.KillNode,
}

var wipeKind = kind{
	KindInfo: KindInfo{Kind: Wipe, Description: "Kills servers and removes all their data but myid.", Keys: []string{"for", "stagger"}, OutsideModel: true},
	apply: func(f *activeFault) (effect, string) {
		d := &damage{outage: newOutage(f, false)}
		d.harm = func(n *node) (int, string, error) {
			files, err := n.wipe()
			return files, "", err
		}
		d.sumUp = func(_ bool, words string) (bool, string) {
			return d.done.total > 0, join(words, count(d.done.total, "file")+" removed")
		}
		return d, d.words("")
	},
	reflex: cluster.KillNode,
}

var corruptKind = kind{
	KindInfo: KindInfo{
		Kind: Corrupt, Description: "Kills servers, and flips a bit in their newest log or snapshot, or truncates it.",
		Shapes: []Shape{Flip, Truncate}, Keys: []string{"for", "stagger", "file", "place"}, OutsideModel: true,
	},
	draw: func(d drawer, f Fault) Fault {
		if f.File == "" {
			f.File = pick(d, []File{LogFile, SnapshotFile})
		}
		if f.Place == 0 {
			f.Place = 1 + d.rng.Uint64N(1<<30)
		}
		return f
	},
	apply: func(f *activeFault) (effect, string) {
		d := &damage{outage: newOutage(f, false)}
		d.harm = func(n *node) (int, string, error) {
			what, err := n.cluster.Corrupt(n.context(), n.id, cluster.Corruption{Snapshot: f.File == SnapshotFile, Truncate: f.Shape == Truncate, Seed: f.Place})
			if what == "" {
				return 0, "", err
			}
			n.locked(func() { n.corrupted, n.corruptedAt = true, n.sched.Now() })
			return 1, fmt.Sprintf("node %d: %s", n.id, what), err
		}
		d.sumUp = func(bool, string) (bool, string) {
			if d.done.total == 0 {
				return false, fmt.Sprintf("there was no %s to damage", f.File)
			}
			return true, strings.Join(slices.Sorted(slices.Values(d.done.notes)), "; ")
		}
		return d, d.words(fmt.Sprint(f.Shape, " ", f.File))
	},
	reflex: cluster.KillNode,
}

// damage is an outage that harms the disks of the servers that it has killed.
type damage struct {
	*outage
	// harm counts what it did to one disk, and may describe it. Done adds those up.
	harm func(*node) (int, string, error)
	done tally
	// sumUp turns the outage's evidence into the fault's.
	sumUp func(killed bool, words string) (bool, string)
}

func (d *damage) begin(nodes []int) error {
	// All are down before any disk is touched, as when a rack loses power.
	if err := d.outage.begin(nodes); err != nil {
		return err
	}
	return d.each(nodes, func(n *node) error {
		defer n.turn.take()()
		amount, note, err := d.harm(n)
		d.done.add(amount, note)
		return err
	})
}

func (d *damage) evidence() (bool, string) { return d.sumUp(d.outage.evidence()) }
