package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

// The tryouts of what a disk holds or does.

// importData gives each node a snapshot with no lineage, as an import does. One from a standalone server is of epoch 0.
func (t *tryout) importData() {
	t.bareSnapshots = true
	t.configure(func(c *server.Config) { c.RecentCount, c.SnapCount = 0, 4 })
	epoch, tree := oneOf[zk.Epoch](t.dice, 0, 3), store.New(store.Options{})
	zxid := zk.MakeZxid(epoch, 7)
	err := tree.Apply(zxid, tree.NewPending().OpenSession(nil, zxid, store.Session{ID: 1, Timeout: tryoutTick}), new(store.Result))
	for _, m := range t.machines {
		err = errors.Join(err, m.editDisk(func(d *disk.Disk) error {
			return errors.Join(d.Install(zxid, tree.Freeze().Reader()), d.SetAcceptedEpoch(max(epoch, 1)), d.SetCurrentEpoch(max(epoch, 1)))
		}))
	}
	t.require(err == nil, "The disks took no import: %v.", err)
}

// editDisk is for a machine whose server is down.
func (m *machine) editDisk(edit func(*disk.Disk) error) error {
	opened, _, err := disk.Open(m.diskOptions(m.drive.fs), new(meter))
	if err != nil {
		return err
	}
	return errors.Join(edit(opened), opened.Close())
}

// outgrowImport has the lineage that begins with an import sent to a follower, stored and read again.
func (t *tryout) outgrowImport() {
	leader, followers := t.roles()
	if t.fallBehind(followers[0], leader) {
		t.kill(t.all()...)
		t.start(t.all()...)
		t.awaitServing(t.all()...)
	}
}

// fallBehind has a follower miss some writes, and catch up.
func (t *tryout) fallBehind(follower, leader int) bool {
	t.kill(follower)
	t.write(leader, blankWrites(5)...)
	t.start(follower)
	return t.awaitServing(follower)
}

// replaceBareSnapshot leaves a follower with a history that it knows nothing of. The next snapshot must not cost it those files.
func (t *tryout) replaceBareSnapshot() {
	leader, followers := t.roles()
	t.kill(followers[0])
	t.sleep(tryoutTick) // for its links, which began in the later protocol, to end
	t.veteran, t.tamper, t.bareSnapshots = followers[0], t.translate, true
	if !t.fallBehind(followers[0], leader) {
		return
	}
	t.kill(followers[0])
	t.tamper = nil
	t.fallBehind(followers[0], leader)
	t.require(t.reached[string(server.MarkFilesKept)] == 1, "Node %d did not keep the files of a history that its leader could not recognise.", followers[0])
}

// hangDisk stops one node's fsyncs. The others must go on without it, unless there are none.
func (t *tryout) hangDisk() {
	leader, _ := t.roles()
	victim := oneOf(t.dice, append(t.all(), leader)...)
	t.machines[victim-1].drive.trouble = cluster.DiskTrouble{SyncDelay: time.Minute}
	_, _ = t.visit(t.ctx, victim, nil, creation("/stuck", nil)) // which gets no answer
	t.sleep(8 * tryoutTick)
	others := slices.DeleteFunc(t.all(), func(node int) bool { return node == victim })
	t.require(t.serves(victim) == (len(others) == 0), "Node %d is wrong about whether to serve, with a disk that hangs and %d peers.", victim, len(others))
	if len(others) > 0 && t.awaitServing(others...) {
		t.write(others[0], creation("/after", nil))
	}
}
