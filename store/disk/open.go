package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/zabotage/zabotage/zk"
)

// Recovery receives what Open finds. If Open then fails, discard it all.
type Recovery interface {
	// Restore is called first, if there is a snapshot. Reading fails where the file is damaged.
	Restore(zxid zk.Zxid, snapshot io.Reader) error
	// Replay is called for each entry after the snapshot, in order, and may keep the payload.
	Replay(p zk.Proposal) error
	// Committed says that the entries through zxid, all replayed, were known to be committed.
	Committed(zxid zk.Zxid) error
}

// State is the rest of what Open finds.
type State struct {
	AcceptedEpoch, CurrentEpoch zk.Epoch
	// Last is the zxid of the last entry, or else of the snapshot.
	Last zk.Zxid
	// TornTail says that the log ended in a write that was never known to be synced, and is now dropped.
	TornTail bool
}

// Open recovers a data directory, or makes a new one. All that it reports is
// durable when it returns. It changes no file unless the recovery succeeds, and
// damage gives a *CorruptionError. Keeping a second process out is the caller's job.
func Open(options Options, recovery Recovery) (*Disk, State, error) {
	options.setDefaults()
	o := opener{Options: &options}
	d := &Disk{options: options}
	if err := o.open(d, recovery); err != nil {
		if d.log != nil {
			_ = d.log.file.Close()
		}
		return nil, State{}, err
	}
	return d, o.state, nil
}

type opener struct {
	*Options
	state State
	// snapshot is the newest, if hasSnapshot. logs are those of its generation.
	snapshot    snapshotName
	hasSnapshot bool
	logs        []logName
	// leftovers are the paths of what a crash left unfinished.
	leftovers []string
}

func (o *opener) open(d *Disk, recovery Recovery) (err error) {
	if err := o.survey(); err != nil {
		return err
	}
	if o.state.AcceptedEpoch, err = readEpoch(o.FS, path.Join(o.DataDir, acceptedEpochFile)); err != nil {
		return err
	}
	if o.state.CurrentEpoch, err = readEpoch(o.FS, path.Join(o.DataDir, currentEpochFile)); err != nil {
		return err
	}
	if len(o.logs) == 0 && !o.hasSnapshot && o.state == (State{}) {
		return o.create(d)
	}
	logs := neededLogs(o.logs, o.snapshot.zxid)
	if len(logs) == 0 {
		return fmt.Errorf("%s lacks the log file that continues from %v, where the snapshots in %s end", o.LogDir, o.snapshot.zxid, o.DataDir)
	}
	if o.hasSnapshot {
		if err := o.restore(o.snapshot, recovery); err != nil {
			return err
		}
	}
	r := replayer{Options: o.Options, recovery: recovery, entries: entries{snapshot: o.snapshot.zxid}, committed: o.snapshot.zxid}
	if d.log, err = r.replay(logs); err != nil {
		return err
	}
	d.entries, d.committed, d.recorded = r.entries, r.committed, r.committed
	o.state.Last, o.state.TornTail = d.entries.last(), r.torn
	return o.settle(d.log)
}

func (o *opener) dirs() []string { return slices.Compact([]string{o.DataDir, o.LogDir}) }

// survey finds out which files count.
func (o *opener) survey() error {
	var logs []logName
	for _, dir := range o.dirs() {
		l, err := list(o.FS, dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, name := range l.temporary {
			o.leftovers = append(o.leftovers, path.Join(dir, name))
		}
		if dir == o.DataDir && len(l.snapshots) > 0 {
			o.snapshot, o.hasSnapshot = l.snapshots[len(l.snapshots)-1], true
		}
		// An import leaves Apache's files beside its snapshot, as the way back.
		if l.apache != "" && !o.hasSnapshot {
			return fmt.Errorf("%s belongs to Apache ZooKeeper: run zabd import, or give zabd a directory of its own", path.Join(dir, l.apache))
		}
		if dir == o.LogDir {
			logs = l.logs
		}
	}
	for _, name := range logs {
		if name.generation == o.snapshot.generation {
			o.logs = append(o.logs, name)
		} else if name.generation > o.snapshot.generation {
			if err := o.noteUnfinishedInstall(name, len(o.logs) > 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteUnfinishedInstall accepts a log whose generation has no snapshot only if it can be the first step of an Install.
func (o *opener) noteUnfinishedInstall(name logName, hasOlderLog bool) error {
	file := path.Join(o.LogDir, name.String())
	f, size, err := openSized(o.FS, file)
	if err != nil {
		return err
	}
	defer f.Close()
	if size > logHeaderSize || name.serial > 0 || !hasOlderLog {
		return fmt.Errorf("%s lacks the snapshot that %s continues from", o.DataDir, file)
	}
	o.leftovers = append(o.leftovers, file)
	return nil
}

func (o *opener) create(d *Disk) (err error) {
	for _, dir := range o.dirs() {
		if err := o.FS.MkdirAll(dir); err != nil {
			return err
		}
		for dir = path.Clean(dir); dir != path.Dir(dir); dir = path.Dir(dir) {
			// An ancestor may be closed to us or read-only, and then we added nothing to it.
			_ = o.FS.SyncDir(path.Dir(dir))
		}
	}
	d.log, err = o.createSegment(logName{}, 0)
	return err
}

// settle makes what was recovered durable, since after kill -9 it may be only in
// the page cache, and then clears away what does not count.
func (o *opener) settle(log *segment) error {
	if err := log.file.Truncate(log.size); err != nil {
		return err
	}
	if err := log.file.Sync(); err != nil {
		return err
	}
	for _, file := range o.leftovers {
		if err := remove(o.FS, file); err != nil {
			return err
		}
	}
	for _, dir := range o.dirs() {
		if err := o.FS.SyncDir(dir); err != nil {
			return err
		}
	}
	if o.snapshot.generation == 0 {
		return nil
	}
	if err := log.vouchForSnapshot(); err != nil {
		return err
	}
	return o.removeBefore(snapshotName{generation: o.snapshot.generation}, 0)
}
