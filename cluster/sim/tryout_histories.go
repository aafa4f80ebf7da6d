package sim

import (
	"errors"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

// The tryouts of a server that comes back with another past than its peers have.

// returnWithPromise gives a follower a promise of a later epoch than any that began, as elections that were cut short leave behind.
func (t *tryout) returnWithPromise() {
	_, followers := t.roles()
	m := t.machines[followers[0]-1]
	promised := m.process.status.Epoch + zk.Epoch(1+t.dice.IntN(3))
	t.kill(m.config.ID)
	err := m.editDisk(func(d *disk.Disk) error { return d.SetAcceptedEpoch(promised) })
	if !t.require(err == nil, "The disk of node %d took no promise: %v.", m.config.ID, err) {
		return
	}
	if t.dice.percent(50) {
		t.kill(followers[1])
	}
	t.start(m.config.ID)
	if t.awaitServing(m.config.ID) {
		t.require(m.process.status.Epoch >= promised, "Node %d had promised epoch %d, and serves in epoch %d.", m.config.ID, promised, m.process.status.Epoch)
	}
}

// returnWithoutEpochs takes both of a follower's epoch files. It has then forgotten its promises, and must not start.
func (t *tryout) returnWithoutEpochs() {
	leader, followers := t.roles()
	m := t.machines[followers[0]-1]
	if !t.write(m.config.ID, creation("/data", nil)) {
		return
	}
	t.kill(m.config.ID)
	err := errors.Join(m.drive.fs.Remove(dataDir+"acceptedEpoch"), m.drive.fs.Remove(dataDir+"currentEpoch"))
	t.require(err == nil, "Node %d had stored no epochs: %v.", m.config.ID, err)
	t.excuses = func(node int, detail string) bool {
		return node == m.config.ID && strings.Contains(detail, "no epoch files")
	}
	t.start(m.config.ID)
	t.await("a node without epochs to end", func() bool { return m.process == nil })
	t.write(leader, creation("/after", nil))
}

// outliveMajority restarts a majority on a backup, or on empty disks. The survivor must keep its data and stay out, and both sides must say why.
func (t *tryout) outliveMajority() {
	nodes := t.dice.Perm(len(t.machines))
	survivor, others := t.machines[nodes[0]], []int{nodes[1] + 1, nodes[2] + 1}
	writes := func(node, count int) bool {
		defer t.sleep(2 * tryoutTick) // after which every log says that they are committed
		return t.write(node, blankWrites(count)...)
	}
	backups, fromBackup := map[int]*memfs.FS{}, t.dice.percent(60)
	if !writes(others[0], 2) {
		return
	}
	for _, node := range others {
		if backups[node] = newDisk(); fromBackup {
			backups[node] = t.machines[node-1].drive.fs.Clone()
		}
	}
	if !writes(others[0], 10) {
		return
	}
	last := survivor.process.node.LastLogged()
	t.leaveModel()
	t.kill(t.all()...)
	for node, backup := range backups {
		t.machines[node-1].drive.fs = backup
	}
	// A lone peer that lacks the survivor's data may follow it, so the two go first.
	if t.start(others...); !t.awaitServing(others...) || !writes(others[0], 1) {
		return
	}
	offer := oneOf[byte](t.dice, 0, truncKind, snapKind)
	if fromBackup && t.dice.percent(60) {
		t.veteran, t.tamper = survivor.config.ID, t.leadAsFirstRelease(offer)
	}
	t.start(survivor.config.ID)
	t.sleep(10 * tryoutTick)
	if !t.require(survivor.process != nil && !t.serves(survivor.config.ID) && survivor.process.node.LastLogged() == last,
		"Node %d had committed %v, and joined a majority that had lost it.", survivor.config.ID, last) {
		return
	}
	if t.veteran != 0 {
		// Only a TRUNC that it cannot obey is cause to drop a link, and it must not ask for another.
		dropped := t.reached[string(server.MarkLinkDropped)]
		t.require(dropped == 0 || dropped == 1 && offer == truncKind, "Node %d dropped its link to the leader %d times.", survivor.config.ID, dropped)
		return
	}
	complaints := func(m *machine, mark server.Mark) int {
		return len(slices.DeleteFunc(slices.Clone(m.log.entries), func(e logEntry) bool { return e.text != string(mark) }))
	}
	leader := t.machines[others[0]-1]
	if !leader.process.leads() {
		leader = t.machines[others[1]-1]
	}
	stayed, kept := complaints(survivor, server.MarkStayingOut), complaints(leader, server.MarkKeptOut)
	t.require(stayed == 1 && kept == 1, "Node %d said %d times that it stays out, and its leader %d times that it keeps it out.", survivor.config.ID, stayed, kept)
}

// leadAsFirstRelease has the leader offer the veteran, once, a kind of catch-up that would undo its commits. That release knew no better.
func (t *tryout) leadAsFirstRelease(offer byte) func(*process, int, []byte) []byte {
	return func(from *process, to int, frame []byte) []byte {
		m := readMessage(t.translate(from, to, frame))
		switch {
		case offer == 0:
		case m.kind == ackEpochKind:
			m.commit = 0
		case m.kind == truncKind:
			m.kind, offer = offer, 0
		}
		return m.frame()
	}
}
