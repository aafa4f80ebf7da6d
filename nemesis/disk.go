package nemesis

import "github.com/zabotage/zabotage/cluster"

// diskTrouble is a slow, full or failing disk.
type diskTrouble struct {
	*Nemesis
	// shares has one entry for each node of the ensemble.
	shares []trouble
}

func newDiskTrouble(n *Nemesis, f Fault) (*diskTrouble, string) {
	d := &diskTrouble{Nemesis: n, shares: make([]trouble, len(n.nodes))}
	for i := range d.shares {
		d.shares[i].DiskTrouble = cluster.DiskTrouble{SyncDelay: f.Delay.Min, Full: f.Kind == DiskFull, Failing: f.Kind == DiskError}
	}
	if f.Kind == DiskSlow {
		return d, "each fsync takes " + f.Delay.String()
	}
	return d, ""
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
