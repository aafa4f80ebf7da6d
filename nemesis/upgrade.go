package nemesis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
)

var upgradeKind = kind{
	KindInfo: KindInfo{
		Kind: Upgrade, Description: "Moves servers one by one to the scenario's upgrade, on the same data, and back when it ends.",
		Shapes: []Shape{LeaderLast, InOrder}, Keys: []string{"for", "stagger"},
	},
	draw: func(d drawer, f Fault) Fault {
		f.Target, f.Stagger = cmp.Or(f.Target, All), cmp.Or(f.Stagger, Range{d.SyncLimit, 2 * d.SyncLimit})
		return f
	},
	apply: func(f *activeFault) (effect, string) {
		u := &upgrade{player: f.player, fault: f.Fault}
		if u.upgrader, _ = f.player.cluster.(cluster.Upgrader); u.upgrader == nil {
			return u, ""
		}
		return u, join("to "+u.upgrader.UpgradesTo(), string(f.Shape))
	},
	indivisible: true,
}

// upgrade lasts while its nodes run the new server. The end of the run leaves them as they are, to be read back so.
type upgrade struct {
	*player
	upgrader cluster.Upgrader
	fault    Fault
	moved    []int
	notes    []string
}

func (u *upgrade) begin(nodes []int) (err error) {
	if u.upgrader == nil {
		return cluster.ErrUnsupported
	}
	u.moved, err = u.roll(nodes, 1, "moved")
	return err
}

func (u *upgrade) end([]int) error {
	_, err := u.roll(u.moved, -1, "moved back")
	return err
}

// roll waits for any other, and stops, as an operator would, at a node that does not serve again.
func (u *upgrade) roll(nodes []int, step int, verb string) (done []int, err error) {
	defer u.upgrading.take()()
	restarted := false
	for waiting := slices.Clone(nodes); len(waiting) > 0 && u.playing.Err() == nil; waiting = without(waiting, done) {
		if restarted && !u.sleep(u.fault.Stagger.Min) {
			break
		}
		id := waiting[0]
		if u.fault.Shape == LeaderLast && len(waiting) > 1 && id == u.observe(Leader, nil).leader {
			id = waiting[1]
		}
		// A node is upgraded while any fault holds it so.
		n := u.nodes[id-1]
		restarted, done = n.upgrades == 0 || n.upgrades+step == 0, append(done, id)
		if n.upgrades += step; !restarted {
			continue
		}
		if err := n.named(u.move); err != nil {
			return done, err
		}
		u.notes = append(u.notes, fmt.Sprintf("%s node %d at %.1f s", verb, id, u.sched.Now().Seconds()))
		if !u.poll(u.patience(Step{}), func() bool { return u.statuses([]int{id})[id-1].Serving() }) {
			u.notes = append(u.notes, "which had not served since")
			break
		}
	}
	return done, nil
}

func (u *upgrade) move(n *node) error {
	if _, err := n.holdDown(true); err != nil {
		return err
	}
	giveBack := n.turn.take()
	err := u.upgrader.Upgrade(n.context(), n.id, n.upgrades > 0)
	giveBack()
	return cmp.Or(err, n.releaseDown())
}

func (*upgrade) describe() history.Effect { return history.Effect{Stops: true} }

func (u *upgrade) evidence() (bool, string) {
	return len(u.notes) > 0, cmp.Or(join(u.notes...), "no node was left to move")
}
