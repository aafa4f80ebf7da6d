package sim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"syscall"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/internal/corruption"
	"github.com/zabotage/zabotage/cluster/internal/datadir"
	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/store/disk"
)

const (
	// dataDir is the disk's root, as on a volume of its own.
	dataDir = "/"
	// separateLogDir is where some inspected runs keep the log.
	separateLogDir = "/logs"
	// A call that changes only the cache takes up to this fraction of an fsync.
	cachedCallShare = 8
	// mostSparedCalls reaches to the end of installing a snapshot.
	mostSparedCalls = 20
	// cachedBytes is about how much of a disk is kept in memory. A short run never reaches it.
	cachedBytes = 512 << 10
)

var (
	errKilled  = errors.New("the process is dead")
	errRunning = errors.New("its server must be down first")
)

// drive is a machine's disk.
type drive struct {
	fs       *memfs.FS
	syncTime Span
	trouble  cluster.DiskTrouble
	// troubled counts the calls that the present trouble has met.
	troubled int64
	// fickle makes a failing disk fail one call alone, once spared more have passed.
	fickle bool
	spared int
	// delayedUntil is when the last fsync that trouble delayed ends, which can be after the trouble does.
	delayedUntil time.Duration
}

func (d *drive) isWell(since time.Duration) bool {
	return d.trouble == cluster.DiskTrouble{} && d.delayedUntil <= since
}

func newDrive(syncTime Span) drive { return drive{fs: newDisk(), syncTime: syncTime} }

func newDisk() *memfs.FS { return memfs.New().WithSpill(&memfs.Spill{Every: cachedBytes}) }

// mount returns the disk as the process sees it.
func (p *process) mount() disk.FS {
	return watchedFS{p.drive.fs.WithHooks(memfs.Hooks{Before: p.beforeCall, After: p.afterCall}), p}
}

// beforeCall lets the call's time pass, in which anything can happen to the process.
func (p *process) beforeCall(call memfs.Call) error {
	if !p.step() {
		return errKilled
	}
	if !call.Op.Mutates() {
		return nil
	}
	d, v := &p.drive, p.cluster.scheduler
	takes := p.dice.spiking(d.syncTime, p.cluster.options.SpikePercent)
	if call.Op != memfs.Sync && call.Op != memfs.SyncDir {
		takes /= cachedCallShare
	} else if d.trouble.SyncDelay > 0 {
		takes += d.trouble.SyncDelay
		d.delayedUntil = max(d.delayedUntil, v.Now()+takes)
		d.troubled++
	}
	err := v.Sleep(context.Background(), takes)
	for err == nil && p.paused && !p.dead {
		thawed := v.NewSignal()
		p.thawed = append(p.thawed, thawed)
		err = thawed.Wait(context.Background())
	}
	if p.dead {
		return errKilled
	}
	refusal := d.refusal(call.Op)
	// A new server shrugs off a failure to sync the directories above its own.
	if refusal != nil && (p.node != nil || call.Op != memfs.SyncDir) {
		p.chores.refused = string(call.Op) + " " + call.Path
	}
	return cmp.Or(err, refusal)
}

func (d *drive) refusal(op memfs.Op) error {
	switch {
	case d.trouble.Failing:
		if d.spared--; d.fickle && d.spared != -1 {
			return nil
		}
		d.troubled++
		return syscall.EIO
	case d.trouble.Full && (op == memfs.Write || op == memfs.Create):
		d.troubled++
		return syscall.ENOSPC
	}
	return nil
}

var fileActions = map[memfs.Op]cluster.FileAction{
	memfs.Create: cluster.FileCreated, memfs.Write: cluster.FileWritten, memfs.Rename: cluster.FileRenamed, memfs.Sync: cluster.FileSynced,
}

func (p *process) afterCall(call memfs.Call) {
	if call.Op == memfs.Rename && path.Base(call.Path) == "currentEpoch" {
		p.renamedEpoch = true
	} else if call.Op == memfs.SyncDir && p.renamedEpoch {
		p.renamedEpoch = false
		p.cluster.promises.epochStored(p)
	}
	if action, seen := fileActions[call.Op]; seen && !p.dead {
		if c := p.cluster; c.trace != nil {
			c.trace(c.now(), p.config.ID, cluster.Step{File: path.Base(call.Path), Action: action})
		}
		p.setOff(p.triggers.Touched(action, call.Path))
	}
}

// SetDisk replaces the node's trouble, and counts the calls that the old one delayed or failed.
func (c *Cluster) SetDisk(_ context.Context, node int, trouble cluster.DiskTrouble) (int64, error) {
	m, err := c.machine(node)
	if err != nil {
		return 0, err
	}
	c.progress.disturbed()
	calls := m.drive.troubled
	m.drive.trouble, m.drive.troubled = trouble, 0
	if m.drive.fickle = c.options.Inspect; m.drive.fickle {
		m.drive.spared = m.dice.IntN(mostSparedCalls + 1)
	}
	return calls, nil
}

func (c *Cluster) stoppedMachine(node int) (*machine, error) {
	m, err := c.machine(node)
	if err == nil && m.process != nil {
		return nil, fmt.Errorf("node %d: %w", node, errRunning)
	}
	return m, err
}

// LosePower drops or tears unsynced writes and directory entries, and counts them.
// Until its next start the machine is silent, so its peers see no reset.
func (c *Cluster) LosePower(_ context.Context, node int, fate cluster.Unsynced) (int, error) {
	m, err := c.stoppedMachine(node)
	if err != nil {
		return 0, err
	}
	m.host.powerOff()
	how := memfs.Drop
	if fate == cluster.TearUnsynced {
		how = memfs.Tear
	}
	lost := m.drive.fs.LosePower(how, m.dice.Uint64())
	if lost > 0 {
		c.reached[pathUnsyncedLost]++
		if m.config.NoSync {
			c.leaveModel()
		}
	}
	return lost, nil
}

// Wipe removes all of a node's files, and counts them.
func (c *Cluster) Wipe(_ context.Context, node int) (int, error) {
	m, err := c.stoppedMachine(node)
	if err != nil {
		return 0, err
	}
	c.leaveModel()
	files := len(m.drive.fs.Files())
	m.drive.fs = newDisk()
	return files, nil
}

// Corrupt damages the newest log or snapshot, and says how.
func (c *Cluster) Corrupt(_ context.Context, node int, how cluster.Corruption) (string, error) {
	m, err := c.stoppedMachine(node)
	if err != nil {
		return "", err
	}
	fs := m.drive.fs
	what, err := corruption.Files{Names: fs.Files(), Read: fs.ReadFile, Write: fs.Overwrite}.Corrupt(zabd().Logs, zabd().Snapshots, how)
	if what != "" {
		c.leaveModel()
	}
	return what, err
}

// PackData returns a node's files as a zip archive, once Run has returned.
func (c *Cluster) PackData(_ context.Context, node int) ([]byte, error) {
	m, err := c.machine(node)
	if err != nil {
		return nil, err
	}
	return datadir.Zip(m.drive.fs.Files(), func(name string) (io.ReadCloser, error) {
		content, err := m.drive.fs.ReadFile(name)
		return io.NopCloser(bytes.NewReader(content)), err
	})
}
