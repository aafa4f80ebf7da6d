package disk

import (
	"path"
	"slices"

	"github.com/zabotage/zabotage/zk"
)

// purge looks only at its own generation and earlier ones, and at log files that
// were durable when the snapshot began, so the Disk may meanwhile do anything.
func (s *Snapshot) purge() error {
	o, generation := &s.options, s.name.generation
	if o.RetainSnapshots <= 0 {
		return nil
	}
	data, err := list(o.FS, o.DataDir)
	if err != nil {
		return err
	}
	snapshots := slices.DeleteFunc(data.snapshots, func(n snapshotName) bool { return n.generation != generation })
	if len(snapshots) < o.RetainSnapshots {
		return nil
	}
	oldest := snapshots[len(snapshots)-o.RetainSnapshots]
	log, err := list(o.FS, o.LogDir)
	if err != nil {
		return err
	}
	logs := slices.DeleteFunc(log.logs, func(n logName) bool { return n.generation != generation || n.serial > s.serial })
	if logs = neededLogs(logs, oldest.zxid); len(logs) == 0 {
		return nil // an Install has removed them
	}
	return o.removeBefore(oldest, logs[0].serial)
}

// neededLogs returns the files of a generation that hold the entries after zxid, or none if the first is missing.
func neededLogs(logs []logName, zxid zk.Zxid) []logName {
	for i, name := range slices.Backward(logs) {
		if name.after <= zxid {
			return logs[i:]
		}
	}
	return nil
}

// removeBefore removes earlier generations that are not kept and, of oldest's own, the snapshots before it and the logs before serial.
func (o *Options) removeBefore(oldest snapshotName, serial uint32) error {
	data, err := list(o.FS, o.DataDir)
	if err != nil {
		return err
	}
	isSpent := func(generation uint32) bool {
		return generation < oldest.generation && !slices.Contains(data.kept, generation)
	}
	for _, n := range data.snapshots {
		if isSpent(n.generation) || n.generation == oldest.generation && n.zxid < oldest.zxid {
			if err := remove(o.FS, path.Join(o.DataDir, n.String())); err != nil {
				return err
			}
		}
	}
	log, err := list(o.FS, o.LogDir)
	if err != nil {
		return err
	}
	for _, n := range log.logs {
		if isSpent(n.generation) || n.generation == oldest.generation && n.serial < serial {
			if err := remove(o.FS, path.Join(o.LogDir, n.String())); err != nil {
				return err
			}
		}
	}
	return nil
}
