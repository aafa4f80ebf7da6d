package server

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zab"
	"github.com/zabotage/zabotage/zk"
)

// recovery rebuilds a node from its disk. It applies only what is known to be
// committed: the end of a log may yet be truncated.
type recovery struct {
	node *Node
	base zk.Zxid
	// lineage is that of the history up to base.
	lineage zab.Lineage
	// The first applied proposals of log are in the tree, and hold appliedBytes.
	log                   []zk.Proposal
	applied, appliedBytes int
}

func (n *Node) recoverFromDisk() (zab.Recovered, error) {
	r := &recovery{node: n}
	opened, state, err := disk.Open(disk.Options{
		FS: n.env.FS, DataDir: n.config.DataDir, LogDir: n.config.LogDir, NoSync: n.config.NoSync,
		SegmentBytes: n.config.SegmentBytes, RetainSnapshots: n.config.RetainSnapshots, Salt: n.random(),
	}, r)
	if err != nil {
		return zab.Recovered{}, err
	}
	if state.Last != 0 && state.AcceptedEpoch == 0 && state.CurrentEpoch == 0 {
		_ = opened.Close()
		return zab.Recovered{}, fmt.Errorf("%s has no epoch files, but the log reaches %v: restore them, "+
			"or empty the data and log directories so that this server copies the ensemble's data", n.config.DataDir, state.Last)
	}
	n.storage.disk = opened
	n.planSnapshot()
	if state.TornTail {
		n.note(MarkTornTail, zxidAttr("after", state.Last))
	}
	n.note(MarkRecovered, zxidAttr("last", state.Last), zxidAttr("applied", n.tree.Zxid()),
		"acceptedEpoch", state.AcceptedEpoch, "currentEpoch", state.CurrentEpoch)
	return zab.Recovered{
		AcceptedEpoch: state.AcceptedEpoch, CurrentEpoch: state.CurrentEpoch,
		Base: r.base, Log: r.log, Applied: n.tree.Zxid(), Lineage: r.lineage,
	}, nil
}

func (r *recovery) Restore(zxid zk.Zxid, snapshot io.Reader) (err error) {
	content := bufio.NewReader(snapshot)
	if r.lineage, err = readLineage(zxid, content); err != nil {
		return err
	}
	loading := r.node.newRestorer()
	if _, err := io.Copy(loading, content); err != nil {
		return err
	}
	r.base = zxid
	return loading.Finish(zxid)
}

func (r *recovery) Replay(proposal zk.Proposal) error {
	if len(r.log) == cap(r.log) {
		r.log = slices.Grow(r.log, len(r.log)) // append alone would copy a long log five times over
	}
	r.log = append(r.log, proposal)
	return nil
}

func (r *recovery) Committed(zxid zk.Zxid) error {
	for ; r.applied < len(r.log) && r.log[r.applied].Zxid <= zxid; r.applied++ {
		if _, err := r.node.applyToTree(r.log[r.applied]); err != nil {
			return err
		}
		r.appliedBytes += len(r.log[r.applied].Payload)
	}
	for r.applied > r.node.config.RecentCount || r.appliedBytes > r.node.config.RecentBytes {
		r.base = r.log[0].Zxid
		r.lineage.Add(r.log[0])
		r.appliedBytes -= len(r.log[0].Payload)
		r.log[0] = zk.Proposal{}
		r.log = r.log[1:]
		r.applied--
	}
	return nil
}

// restorer loads a snapshot, from the disk or from the leader.
type restorer struct {
	*store.Loader
	node *Node
}

func (n *Node) newRestorer() restorer {
	return restorer{store.NewLoader(store.Options(n.config.Store)), n}
}

func (r restorer) Finish(zxid zk.Zxid) error {
	tree, err := r.Loader.Finish()
	if err != nil {
		return err
	}
	if tree.Zxid() != zxid {
		return fmt.Errorf("snapshot labelled %v holds the state at %v", zxid, tree.Zxid())
	}
	r.node.tree, r.node.auditee = tree, auditee{}
	r.node.storage.loggedCount, r.node.storage.loggedBytes = 0, 0
	r.node.logTree("loaded a snapshot")
	return nil
}
