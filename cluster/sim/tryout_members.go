package sim

import (
	"errors"
	"slices"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/internal/operator"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/zk"
)

// The tryouts of membership, in which the servers' files differ or change.

func (t *tryout) allowReconfig() { t.configure(enableReconfig) }

// forbidReconfig removes a voter, and then turns reconfigEnabled off and on. The files' membership must hold from then on.
func (t *tryout) forbidReconfig() {
	leader, followers := t.roles()
	restart := func(enabled bool, nodes ...int) bool {
		t.sleep(tryoutTick) // so that each has applied all
		t.kill(nodes...)
		for _, node := range nodes {
			t.machines[node-1].config.Reconfig = enabled
		}
		t.start(nodes...)
		return t.awaitServing(t.all()...)
	}
	remove := func(due error) bool {
		_, err := t.Reconfigure(t.ctx, leader, cluster.Change{Leaving: followers[:1]})
		return t.require(errors.Is(err, due), "Node %d answered a change of membership with %v, where %v was due.", leader, err, due)
	}
	hasVoters := func(count int) bool {
		reply, err := t.visit(t.ctx, oneOf(t.dice, leader, followers[1]), nil, zk.Request{Op: zk.OpSync, Path: "/"}, zk.Request{Op: zk.OpGetData, Path: configNode})
		list, _ := member.ParseList(string(reply.Data)) // nonsense has no voters, and so is noticed
		return t.require(len(list.Voters()) == count, "The membership was to have %d voters, and is %q (%v).", count, reply.Data, err)
	}
	odd := oneOf(t.dice, followers...)
	_ = restart(false, odd) && remove(zk.ErrReconfigDisabled) && restart(true, odd) && remove(nil) && hasVoters(2) &&
		restart(false, t.all()...) && hasVoters(3) && restart(true, t.all()...) && hasVoters(3)
}

// newcomer is a node that is in no file but its own.
const newcomer = 4

func (t *tryout) addNewcomer() {
	t.configure(func(c *server.Config) {
		if c.Voters, c.Observers = []int{1, 2, 3}, nil; c.ID == newcomer {
			c.Observers = []int{newcomer}
		}
		enableReconfig(c)
	})
}

// missHandover gives the ensemble to the newcomer, and one old voter misses that or its outcome. It must find its way back.
func (t *tryout) missHandover() {
	leader, followers := t.roles()
	followers = slices.DeleteFunc(followers, func(node int) bool { return node == newcomer })
	absentee, voters := followers[0], []int{newcomer}
	const byRumour, byItsFile, byGossip = 0, 1, 2
	way := t.dice.IntN(3)
	if way == byGossip {
		// It logs the change, and hears no more. It then waits for old voters that are gone, until the newcomer says that it need not.
		voters = append(voters, absentee)
		t.tamper = func(from *process, _ int, frame []byte) []byte {
			if m := readMessage(frame); from.config.ID == absentee && m.kind == ackKind && m.zxid == from.node.LastLogged() && len(from.node.Electorates()) > 1 {
				from.pause()
			}
			return frame
		}
	} else {
		t.kill(absentee)
	}
	if _, err := t.Reconfigure(t.ctx, newcomer, cluster.Change{Whole: true, Voters: voters}); !t.require(err == nil, "A handover failed: %v.", err) {
		return
	}
	t.sleep(tryoutTick)
	t.tamper = nil
	if t.kill(absentee); way != byRumour {
		t.kill(leader, followers[1])
	}
	if way == byItsFile {
		t.machines[absentee-1].config.Store.Config = member.List{Members: operator.Members(voters, []int{absentee}, lineOf)}.String()
	}
	t.start(absentee)
	t.awaitServing(absentee, newcomer)
}
