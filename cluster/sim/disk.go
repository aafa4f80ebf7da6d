package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/store/disk"
)

const (
	// dataDir is the disk's root, as on a volume of its own.
	dataDir        = "/"
	logPrefix      = "log."
	snapshotPrefix = "snapshot."
	// A call that changes only the cache takes up to this fraction of an fsync.
	cachedCallShare = 8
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
	// delayedUntil is when the last fsync that trouble delayed ends, which can be after the trouble does.
	delayedUntil time.Duration
}

func (d *drive) isWell(since time.Duration) bool {
	return d.trouble == cluster.DiskTrouble{} && d.delayedUntil <= since
}

func newDrive(syncTime Span) drive { return drive{fs: memfs.New(), syncTime: syncTime} }

// mount returns the disk as the process sees it.
func (p *process) mount() disk.FS {
	return p.drive.fs.WithHooks(memfs.Hooks{Before: p.beforeCall, After: p.afterCall})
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
	return cmp.Or(err, d.refusal(call.Op))
}

func (d *drive) refusal(op memfs.Op) error {
	switch {
	case d.trouble.Failing:
		d.troubled++
		return syscall.EIO
	case d.trouble.Full && (op == memfs.Write || op == memfs.Create):
		d.troubled++
		return syscall.ENOSPC
	}
	return nil
}

var fileActions = map[memfs.Op]cluster.FileAction{
	memfs.Write: cluster.FileWritten, memfs.Rename: cluster.FileRenamed, memfs.Sync: cluster.FileSynced,
}

func (p *process) afterCall(call memfs.Call) {
	if len(p.cluster.triggers) == 0 && !p.truncating || !call.Op.Mutates() {
		return
	}
	name := path.Base(call.Path)
	event, action := p.fileEvent(call.Op, name), fileActions[call.Op]
	p.offer(func(t *trigger) bool {
		if t.File == "" {
			return event != "" && t.Event == event
		}
		matches, _ := path.Match(t.File, name) // Arm has checked the pattern
		return matches && action == cmp.Or(t.FileAction, cluster.FileWritten)
	})
}

func (p *process) fileEvent(op memfs.Op, name string) cluster.Event {
	switch {
	case op == memfs.Rename && name == "acceptedEpoch":
		return cluster.EpochAccepted
	case op == memfs.Rename && name == "currentEpoch":
		return cluster.EpochStored
	case p.node == nil || !isFinished(name, logPrefix):
		return ""
	case op == memfs.Write:
		return cluster.LogWritten
	case op == memfs.Sync:
		return cluster.LogSynced
	case op == memfs.Rename && p.truncating:
		p.truncating = false
		return cluster.LogTruncated
	}
	return ""
}

// isFinished reports whether a file is of the kind that the prefix names, and not a temporary one.
func isFinished(name, prefix string) bool {
	return strings.HasPrefix(path.Base(name), prefix) && !strings.HasSuffix(name, ".tmp")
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
	m.drive.fs = memfs.New()
	return files, nil
}

// Corrupt damages the newest log or snapshot, and says how.
func (c *Cluster) Corrupt(_ context.Context, node int, damage cluster.Corruption) (string, error) {
	m, err := c.stoppedMachine(node)
	if err != nil {
		return "", err
	}
	prefix := logPrefix
	if damage.Snapshot {
		prefix = snapshotPrefix
	}
	names := slices.DeleteFunc(m.drive.fs.Files(), func(name string) bool { return !isFinished(name, prefix) })
	if len(names) == 0 {
		return "", nil
	}
	c.leaveModel()
	return corrupt(m.drive.fs, slices.Max(names), damage)
}

func corrupt(fs disk.FS, name string, damage cluster.Corruption) (string, error) {
	file, err := fs.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil || size == 0 {
		return "", err
	}
	place := int64(damage.Seed % uint64(size))
	if damage.Truncate {
		what := fmt.Sprintf("cut %s from %d to %d bytes", path.Base(name), size, place)
		return what, errors.Join(file.Truncate(place), file.Sync())
	}
	var one [1]byte
	if _, err := file.ReadAt(one[:], place); err != nil {
		return "", err
	}
	one[0] ^= 1 << (damage.Seed / uint64(size) % 8)
	_, err = file.WriteAt(one[:], place)
	return fmt.Sprintf("flipped a bit at byte %d of %s", place, path.Base(name)), errors.Join(err, file.Sync())
}
