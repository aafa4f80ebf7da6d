package sim

import (
	"bufio"
	"time"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

// The tryouts of sessions whose timeout is a single tick.

func (t *tryout) shortenSessions() {
	t.configure(func(c *server.Config) { c.MinSessionTimeout, c.MaxSessionTimeout = tryoutTick, tryoutTick })
}

func (t *tryout) trySessions() {
	leader, followers := t.roles()
	for _, story := range []func(*inspection){
		func(i *inspection) { t.impersonate(i, oneOf(t.dice, t.all()...)) },
		func(i *inspection) { t.abandonConnection(i, oneOf(t.dice, leader, followers[1])) },
		func(i *inspection) { t.holdUpLeader(i, leader) },
	} {
		i := t.inspection(followers[0], 0)
		i.visit(t.ctx, func() { story(i) })
	}
}

// resume shows a password for another's session on a new connection, and gives that connection to use.
func (t *tryout) resume(owner *inspection, node int, password []byte, use func(*inspection)) {
	i := t.inspection(node, 0)
	i.conn = &clientConn{}
	hangUp, err := t.machines[node-1].call(t.ctx, i.conn)
	if owner.over || err != nil {
		return
	}
	defer hangUp()
	i.replies = bufio.NewReader(i.conn)
	i.exchange(wire.AppendConnectRequest(nil, wire.ConnectRequest{Session: owner.session, Password: password}))
	use(i)
}

// impersonate shows a wrong password. That must be refused, and take nothing from the session's owner.
func (t *tryout) impersonate(owner *inspection, node int) {
	t.resume(owner, node, make([]byte, len(owner.password)), func(impostor *inspection) {
		impostor.requireHangUp()
		owner.ask(owner.create(zk.OpenACL()...), zk.OK)
		t.require(!owner.over, "A wrong password at node %d cost a session its connection.", node)
	})
}

func (t *tryout) keepAlive(i *inspection, d time.Duration) {
	for end := t.now() + d; t.now() < end && t.ctx.Err() == nil; t.sleep(tryoutTick / 10) {
		i.ask(zk.Request{Op: zk.OpPing}, zk.OK)
	}
}

// abandonConnection moves a session to another node, and keeps it alive there. The first must close its connection all the same.
func (t *tryout) abandonConnection(old *inspection, node int) {
	t.resume(old, node, old.password, func(moved *inspection) {
		t.keepAlive(moved, 2*tryoutTick)
		old.requireHangUp()
		t.require(!moved.over, "Node %d gave up a session that had moved to it, and was heard from.", node)
	})
}

// holdUpLeader pauses the leader for longer than a timeout. It must read the renewals that wait for it before it expires anything.
func (t *tryout) holdUpLeader(i *inspection, leader int) {
	p := t.machines[leader-1].process
	if i.over || p == nil {
		return
	}
	p.pause()
	t.keepAlive(i, 3*tryoutTick/2)
	p.resume()
	t.keepAlive(i, tryoutTick)
	t.require(!i.over, "Node %d woke, and expired a session that had never been silent.", leader)
}
