package sim

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

// The tryouts of what passes between servers.

func (t *tryout) keepNoRecentLog() { t.configure(func(c *server.Config) { c.RecentCount = 0 }) }

// damageTree changes a few bytes of one server's data, as bad memory would, in a snapshot or in a
// proposal. That server must end as soon as a quorum can outvote it, and the others must go on.
func (t *tryout) damageTree() {
	const sound, damaged = "sound data", "bad memory"
	leader, followers := t.roles()
	victim, absent, others := followers[0], []int(nil), append(slices.Clone(followers[1:]), leader)
	inSnapshot, misfit := t.dice.percent(65), t.dice.percent(50)
	write, lastWords := creation("/data", []byte(sound)), "tree differs"
	if !inSnapshot && misfit {
		// The second step then finds no node.
		write, lastWords = zk.Request{Op: zk.OpMulti, Ops: []zk.Request{creation("/"+sound, nil), creation("/"+sound+"/x", nil)}}, "does not fit"
	}
	t.leaveModel()
	t.tamper = func(_ *process, to int, frame []byte) []byte {
		if m := readMessage(frame); to == victim && (m.kind == chunkKind || m.kind == proposeKind) {
			m.body = bytes.Replace(m.body, []byte(sound), []byte(damaged), 1)
			return m.frame()
		}
		return frame
	}
	t.excuses = func(node int, detail string) bool { return node == victim && strings.Contains(detail, lastWords) }
	if inSnapshot {
		t.kill(victim)
	}
	if !t.write(leader, write) {
		return
	}
	if inSnapshot {
		if t.dice.percent(60) {
			absent = followers[1 : 1+(len(t.machines)-1)/2]
		}
		t.sleep(tryoutTick)
		t.kill(absent...)
		t.start(victim)
	}
	// Nobody checks a leader's tree before it serves, so the victim is excused that if all start again.
	mayLead := false
	if len(absent) > 0 {
		// With a bare quorum, nobody can tell which tree is right.
		if !t.await("a dispute", func() bool { return t.reached[string(server.MarkTreeDisputed)] > 0 }) {
			return
		}
		t.sleep(2 * tryoutTick)
		t.require(t.machines[victim-1].process != nil, "Node %d ended, though no quorum had outvoted it.", victim)
		t.require(t.reached[string(server.MarkTreeDisputed)] == 1, "Node %d complained of one dispute again and again.", victim)
		if mayLead = t.dice.percent(50); mayLead {
			t.tamper = nil
			t.kill(others...)
			t.kill(victim)
			t.start(victim)
		}
		t.start(others...)
	}
	t.await(fmt.Sprintf("node %d, whose tree is damaged, to end", victim), func() bool { return t.machines[victim-1].process == nil })
	t.require(!inSnapshot || t.machines[victim-1].lastServed < t.now()-tryoutTick || mayLead, "Node %d took clients with a damaged tree.", victim)
	if t.awaitServing(others...) {
		t.write(oneOf(t.dice, others...), creation("/after", nil))
	}
}

// forgeMessages changes messages and gives them true checksums, as a peer with a bug might. A server may then refuse anything, or
// stop on purpose, but must not crash.
func (t *tryout) forgeMessages() {
	t.leaveModel()
	t.excuses = func(_ int, detail string) bool { return !strings.Contains(detail, "runtime error") }
	leader, followers := t.roles()
	victim := followers[0]
	t.tamper = func(from *process, to int, frame []byte) []byte {
		m := readMessage(frame)
		chance := map[byte]int{chunkKind: 70, proposeKind: 30, statusKind: 2}[m.kind]
		if to != victim && from.config.ID != victim || !t.dice.percent(max(chance, 1)+2) {
			return frame
		}
		m.forge(t.dice)
		return m.frame()
	}
	for range 12 {
		// What comes of these does not matter. Names that differ by a bit let a forged one fit some other node.
		requests := make([]zk.Request, 12)
		for i := range requests {
			path := oneOf(t.dice, "/b", "/c", "/b/b", "/b/c", "/c/c")
			requests[i] = zk.Request{
				Op: oneOf(t.dice, zk.OpCreate, zk.OpCreate, zk.OpDelete, zk.OpSetData, zk.OpSetACL), Path: path,
				Mode: oneOf(t.dice, zk.Persistent, zk.Ephemeral), ACL: zk.OpenACL(), Version: zk.AnyVersion,
			}
		}
		requests[0] = zk.Request{Op: zk.OpMulti, Ops: []zk.Request{creation("/d", nil), {Op: zk.OpDelete, Path: "/d", Version: zk.AnyVersion}}}
		_, _ = t.visit(t.ctx, oneOf(t.dice, leader, leader, victim), nil, requests...)
		if t.dice.percent(30) || t.machines[victim-1].process == nil && t.dice.percent(60) {
			t.kill(victim)
			t.machines[victim-1].drive.fs = newDisk()
		}
		t.start(t.all()...)
		t.sleep(tryoutTick / 2)
	}
}

func (m *message) forge(d dice) {
	nudge := oneOf[int64](d, -1, 1, 1<<32, -1<<63)
	switch roll := d.IntN(10); {
	case len(m.body) > 0 && roll < 7:
		m.body = slices.Clone(m.body)
		m.body[d.IntN(len(m.body))] ^= 1 << oneOf(d, 0, 0, 1, d.IntN(8))
	case len(m.body) > 0 && roll < 8:
		m.body = m.body[:d.IntN(len(m.body))]
	default:
		oneOf(d,
			func() { m.version++ }, func() { m.kind = byte(d.IntN(membersKind + 2)) }, func() { m.role = byte(d.IntN(8)) },
			func() { m.zxid += zk.Zxid(nudge) }, func() { m.zxid += zk.Zxid(nudge) }, func() { m.commit += uint64(nudge) },
			func() { m.epoch += zk.Epoch(nudge) }, func() { m.number += uint64(nudge) },
		)()
	}
}

func (t *tryout) useTinyChunks() {
	recent := oneOf(t.dice, 0, 1000)
	t.configure(func(c *server.Config) { c.ChunkBytes, c.RecentCount = 128, recent })
}

// catchUpSlowly has a follower fall so far behind that catching up takes several times initLimit. It must succeed
// at the first attempt, also where the leader cannot serve until it has.
func (t *tryout) catchUpSlowly() {
	leader, followers := t.roles()
	t.kill(followers[0])
	batches := 2 // a snapshot has a quarter of the window that proposals have
	if t.machines[0].config.RecentCount > 0 {
		batches = 10
	}
	for batch := range batches {
		requests := make([]zk.Request, 20)
		for i := range requests {
			requests[i] = creation(fmt.Sprint("/", batch, "-", i), make([]byte, 128))
		}
		if !t.write(leader, requests...) {
			return
		}
	}
	if t.dice.percent(30) {
		t.kill(leader, followers[1]) // the recent log must outlive this
		if t.start(leader, followers[1]); !t.awaitServing(leader, followers[1]) {
			return
		}
	}
	if other := t.machines[followers[1]-1].process; !other.leads() && t.dice.percent(50) {
		t.kill(followers[1])
	}
	way := server.MarkSnap
	if t.machines[0].config.RecentCount > 0 {
		way = server.MarkDiff
	}
	clear(t.reached)
	t.start(followers[0])
	if !t.await(fmt.Sprintf("%q", way), func() bool { return t.reached[string(way)] > 0 }) {
		return
	}
	began := t.now()
	t.awaitServing(leader, followers[0])
	t.require(t.reached[string(way)] == 1, "Node %d began to catch up %d times.", followers[0], t.reached[string(way)])
	t.require(t.now()-began > 8*tryoutTick, "Node %d was sent more at once than a window holds.", followers[0])
}
