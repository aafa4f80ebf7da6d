// Package disk keeps a server's log, snapshots and epochs in its data directory,
// so that a crash or a loss of power at any point leaves a state that boots, with
// everything that was synced. docs/data-directory.md describes the files.
package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/zabotage/zabotage/zk"
)

// Options configure a Disk.
type Options struct {
	FS FS
	// LogDir defaults to DataDir.
	DataDir, LogDir string
	// NoSync is forceSync=no: the log is synced only when one of its files ends.
	NoSync bool
	// SegmentBytes is the size at which the log moves to a new file. Zero means 64 MiB.
	SegmentBytes int64
	// RetainSnapshots is how many snapshots are kept, with the log that they need. Zero keeps everything.
	RetainSnapshots int
	// Salt should be random. It keeps clients from writing data that looks like
	// the log's own framing, which could make a torn tail pass for corruption.
	Salt uint64
}

func (o *Options) setDefaults() {
	o.LogDir = cmp.Or(o.LogDir, o.DataDir)
	o.SegmentBytes = cmp.Or(o.SegmentBytes, 64<<20)
}

// frameBytes is how much Append buffers before it writes.
const frameBytes = 1 << 20

// Disk is an open data directory, for one goroutine. Append only buffers or
// writes. Every other method first makes earlier appends durable, and is durable
// itself when it returns. After one error, all fail: nothing is known of what
// reached the disk until it is opened again.
type Disk struct {
	options Options
	log     *segment
	entries entries
	// committed is the latest hint, and recorded the latest that a frame holds.
	committed, recorded zk.Zxid
	err                 error
}

func (d *Disk) try(step func() error) error {
	if d.err == nil {
		d.err = step()
	}
	return d.err
}

func (d *Disk) afterSync(step func() error) error {
	if err := d.Sync(); err != nil {
		return err
	}
	return d.try(step)
}

// Append adds entries to the log. Each zxid is the one before plus one, or in a
// later epoch. committed is a hint for Recovery.Committed.
//
// Each write records how far the log was synced before it. A call without entries
// writes just that, and is worth making when the log falls idle: until then,
// damage to the last batch looks like a torn tail.
func (d *Disk) Append(entries []zk.Proposal, committed zk.Zxid) error {
	return d.try(func() error {
		for _, entry := range entries {
			if err := d.append(entry); err != nil {
				return err
			}
		}
		d.committed = max(d.committed, min(committed, d.entries.last()))
		if len(entries) > 0 {
			return nil
		}
		return d.mark()
	})
}

func (d *Disk) append(entry zk.Proposal) error {
	last := d.entries.last()
	if !follows(last, entry.Zxid) {
		return fmt.Errorf("appending %v after %v would leave the log out of order or with a hole", entry.Zxid, last)
	}
	if len(d.log.buffer) >= frameBytes {
		if err := d.write(); err != nil {
			return err
		}
	}
	if d.log.outdated || len(d.log.buffer) == 0 && d.log.size >= d.options.SegmentBytes && last != d.log.name.after {
		if err := d.roll(last); err != nil {
			return err
		}
	}
	d.log.begin(last)
	d.log.buffer = appendEntry(d.log.buffer, last, entry)
	d.entries.add(entry.Zxid)
	return nil
}

func (d *Disk) write() error {
	if len(d.log.buffer) > 0 {
		d.recorded = d.committed
	}
	return d.log.write(d.committed, false)
}

// mark writes a frame, even without entries, if there is anything new for it to record.
func (d *Disk) mark() error {
	if d.log.unrecorded || d.recorded < d.committed {
		d.log.begin(d.entries.last())
	}
	return d.write()
}

// Sync makes the entries appended so far durable, with one write and one fdatasync.
func (d *Disk) Sync() error {
	return d.try(func() error {
		if err := d.write(); err != nil || d.options.NoSync || !d.log.unsynced {
			return err
		}
		err := d.log.sync()
		if err != nil {
			// Linux keeps the pages that it failed to write, as clean. The next
			// process would read them back, and take them for durable.
			_ = d.log.file.Truncate(d.log.synced)
		}
		return err
	})
}

// Commit is an Append without entries whose hint is durable when it returns.
func (d *Disk) Commit(committed zk.Zxid) error {
	if err := d.Append(nil, committed); err != nil {
		return err
	}
	return d.try(d.log.sync)
}

// roll ends the log's file, and starts another that continues from after.
func (d *Disk) roll(after zk.Zxid) error {
	old := d.log
	if err := d.write(); err != nil {
		return err
	}
	if err := old.sync(); err != nil {
		return err
	}
	next, err := d.options.createSegment(logName{old.name.generation, old.name.serial + 1, after}, old.size)
	if err != nil {
		return err
	}
	// Nothing else would tell if the newest file went missing. That is worth a sync only where it would bring dropped entries back.
	old.begin(d.entries.last())
	if err = old.write(0, true); err == nil && after < d.entries.last() {
		err = old.sync()
	}
	err = errors.Join(err, old.close())
	d.log, next.buffer = next, old.buffer[:0]
	return err
}

// Truncate drops the entries after keepThrough, which must not be before the newest snapshot.
func (d *Disk) Truncate(keepThrough zk.Zxid) error {
	return d.afterSync(func() error {
		if keepThrough >= d.entries.last() {
			return nil
		}
		if keepThrough < d.entries.snapshot {
			return fmt.Errorf("cannot truncate the log to %v: there is a snapshot of %v", keepThrough, d.entries.snapshot)
		}
		last := d.entries.lastThrough(keepThrough)
		err := d.roll(last)
		d.entries.truncate(last)
		d.committed, d.recorded = min(d.committed, last), min(d.recorded, last)
		return err
	})
}

// Install atomically replaces every snapshot and the whole log, even entries after zxid, with a snapshot.
func (d *Disk) Install(zxid zk.Zxid, snapshot io.Reader) error {
	return d.afterSync(func() error {
		// The log comes first, so that no crash leaves a snapshot without one.
		generation := d.log.name.generation + 1
		next, err := d.options.createSegment(logName{generation: generation, after: zxid}, 0)
		if err != nil {
			return err
		}
		old := d.log
		d.log, d.entries, d.committed, d.recorded = next, entries{snapshot: zxid}, zxid, zxid
		if err := old.file.Close(); err != nil {
			return err
		}
		if err := d.options.writeSnapshot(snapshotName{generation, zxid}, snapshot); err != nil {
			return err
		}
		if err := d.log.vouchForSnapshot(); err != nil {
			return err
		}
		return d.options.removeBefore(snapshotName{generation: generation}, 0)
	})
}

// Close makes the log durable, records that it is, and closes it.
func (d *Disk) Close() error {
	if errors.Is(d.err, fs.ErrClosed) {
		return d.err
	}
	for _, step := range []func() error{d.write, d.log.sync, d.mark, d.log.sync} {
		_ = d.try(step)
	}
	var err error
	if d.err == nil {
		err = d.log.close()
	} else {
		err = errors.Join(d.err, d.log.file.Close())
	}
	d.err = fs.ErrClosed
	return err
}
