package trial

import (
	"context"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/runner/internal/folder"
)

// dataPacker is a cluster that can hand over a node's files, as a zip archive, when the run is over.
type dataPacker interface {
	PackData(ctx context.Context, node int) ([]byte, error)
}

// packedData is a node's archive, or why there is none.
type packedData struct {
	archive []byte
	err     error
}

// keepsData is true of a failed run, unless its servers hold data of the user's own that is to be saved only as digests.
func (t *trial) keepsData() bool {
	return t.Result != nil && t.Result.Verdict == checker.Invalid && (!t.runsPrograms() || t.Scenario.RecordData)
}

func packData(ctx context.Context, c cluster.Cluster, nodes int) []packedData {
	all := make([]packedData, nodes)
	for i := range all {
		all[i].archive, all[i].err = c.(dataPacker).PackData(ctx, i+1)
	}
	return all
}

func (o *Outcome) saveData() error {
	if o.data == nil {
		return nil
	}
	for i, packed := range o.data() {
		if packed.err != nil {
			o.Note("Node %d's files were not kept: %v.", i+1, packed.err)
		} else if err := folder.SaveData(o.dir, i+1, packed.archive); err != nil {
			return err
		}
	}
	return nil
}
