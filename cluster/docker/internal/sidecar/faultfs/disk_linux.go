// Package faultfs stands between a server and its data directories, as a FUSE
// file system that can be slow, full or failing, and can lose what was not synced.
//
// Every write goes straight to the real directory, and a journal keeps what it
// replaced until the server syncs it. A loss of power plays that journal backwards.
package faultfs

import (
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zabotage/zabotage/cluster"
)

// Disk is the storage of one node, under any number of mounts.
type Disk struct {
	// touched hears of an action after it is done, and before the server learns so.
	touched func(action cluster.FileAction, name string)

	mu      sync.Mutex
	journal journal
	trouble cluster.DiskTrouble
	calls   int64
	// wait is shared by the syncs that are being delayed.
	wait *wait
}

type wait struct {
	over      chan struct{}
	abandoned bool
}

// New returns a healthy disk. The seed decides how writes are torn.
func New(seed uint64, touched func(action cluster.FileAction, name string)) *Disk {
	return &Disk{
		touched: touched,
		journal: journal{files: map[uint64]*dirtyFile{}, random: rand.New(rand.NewPCG(seed, 0)), now: time.Now},
		wait:    &wait{over: make(chan struct{})},
	}
}

// Mount shows the directory volume at path, until this process ends.
//
// This process must never touch path: a thread that waits for its own file
// system cannot be killed. That is why the mount is not left to the library,
// which would probe it.
func (d *Disk) Mount(path, volume string) error {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	root, err := fs.NewLoopbackRoot(volume)
	if err != nil {
		return err
	}
	// A server that inherited the device would keep its own dead mount waiting.
	device, err := syscall.Open("/dev/fuse", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open /dev/fuse: %w", err)
	}
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device)
	if err := syscall.Mount("zabotage", path, "fuse.zabotage", syscall.MS_NOSUID|syscall.MS_NODEV, options); err != nil {
		syscall.Close(device)
		return fmt.Errorf("mount FUSE on %s: %w", path, err)
	}
	// The kernel may cache nothing, since files change behind it while the server is down.
	var never time.Duration
	_, err = fs.Mount(fmt.Sprint("/dev/fd/", device), &node{LoopbackNode: root.(*fs.LoopbackNode), disk: d}, &fs.Options{
		EntryTimeout: &never, AttrTimeout: &never,
		MountOptions: fuse.MountOptions{DisableXAttrs: true, DisabledCapabilities: fuse.CAP_PASSTHROUGH | fuse.CAP_ATOMIC_O_TRUNC},
	})
	return err
}

// SetTrouble replaces the trouble, and counts the calls that the old one delayed or failed.
func (d *Disk) SetTrouble(trouble cluster.DiskTrouble) (calls int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	calls, d.calls, d.trouble = d.calls, 0, trouble
	if trouble.SyncDelay == 0 {
		d.endWait(false)
	}
	return calls
}

// AbandonSyncs fails the syncs that are being delayed, whose caller has been killed.
func (d *Disk) AbandonSyncs() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endWait(true)
}

func (d *Disk) endWait(abandoned bool) {
	d.wait.abandoned = abandoned
	close(d.wait.over)
	d.wait = &wait{over: make(chan struct{})}
}

// WriteBack makes everything durable.
func (d *Disk) WriteBack() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.journal.writeBack()
}

// LosePower drops or tears what is not durable, and counts those writes. The server must be down.
func (d *Disk) LosePower(fate cluster.Unsynced) (writes int, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.journal.losePower(fate)
}

// change does something to a file's content, unless the disk refuses it.
func (d *Disk) change(needsSpace bool, do func(*journal) error) syscall.Errno {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.trouble.Failing:
		d.calls++
		return syscall.EIO
	case d.trouble.Full && needsSpace:
		d.calls++
		return syscall.ENOSPC
	}
	return fs.ToErrno(do(&d.journal))
}

// sync waits as the trouble says, and then does what makes something durable.
// It ignores interrupts, which any signal causes and a real fsync ignores too.
func (d *Disk) sync(do func(*journal)) syscall.Errno {
	d.mu.Lock()
	delay, wait := d.trouble.SyncDelay, d.wait
	if delay > 0 {
		d.calls++
	}
	d.mu.Unlock()
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-wait.over:
			if wait.abandoned {
				return syscall.EINTR
			}
		}
	}
	return d.change(false, func(j *journal) error {
		do(j)
		return nil
	})
}

func (d *Disk) note(do func(*journal)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	do(&d.journal)
}
