package nemesis

import (
	"cmp"
	"slices"

	"github.com/zabotage/zabotage/cluster"
)

var diskSlowKind = kind{
	KindInfo: KindInfo{Kind: DiskSlow, Description: "Makes every fsync slow.", Keys: []string{"for", "delay"}, needs: cluster.DiskControl},
	draw: func(d drawer, f Fault) Fault {
		f.Delay = cmp.Or(f.Delay, Range{d.Tick / 4, 2 * d.SyncLimit})
		return f
	},
	apply: func(f *activeFault) (effect, string) {
		return newDiskTrouble(f, cluster.DiskTrouble{SyncDelay: f.Delay.Min}), "each fsync takes " + f.Delay.String()
	},
}

var diskFullKind = kind{
	KindInfo: KindInfo{Kind: DiskFull, Description: "Makes writes fail with ENOSPC.", Keys: []string{"for"}, needs: cluster.DiskControl},
	apply:    func(f *activeFault) (effect, string) { return newDiskTrouble(f, cluster.DiskTrouble{Full: true}), "" },
}

var diskErrorKind = kind{
	KindInfo: KindInfo{Kind: DiskError, Description: "Makes writes and fsyncs fail with EIO.", Keys: []string{"for"}, needs: cluster.DiskControl},
	apply: func(f *activeFault) (effect, string) {
		return newDiskTrouble(f, cluster.DiskTrouble{Failing: true}), ""
	},
}

// diskTrouble is a slow, full or failing disk.
type diskTrouble struct {
	*Nemesis
	// shares has one entry for each node of the ensemble.
	shares []trouble
}

func newDiskTrouble(f *activeFault, t cluster.DiskTrouble) *diskTrouble {
	return &diskTrouble{Nemesis: f.player.Nemesis, shares: slices.Repeat([]trouble{{DiskTrouble: t}}, len(f.player.nodes))}
}

func (d *diskTrouble) begin(nodes []int) error { return d.set(nodes, true) }

func (d *diskTrouble) end(nodes []int) error { return d.set(nodes, false) }

func (d *diskTrouble) set(nodes []int, on bool) error {
	return d.each(nodes, func(n *node) error { return n.setTrouble(&d.shares[n.id-1], on) })
}

func (d *diskTrouble) evidence() (bool, string) {
	var calls int64
	for _, share := range d.shares {
		calls += share.calls
	}
	if d.shares[0].SyncDelay > 0 {
		return calls > 0, count(calls, "fsync") + " delayed"
	}
	return calls > 0, count(calls, "call") + " failed"
}
