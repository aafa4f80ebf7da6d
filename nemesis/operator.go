package nemesis

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/zk"
)

var reconfigKind = kind{
	KindInfo: KindInfo{
		Kind: Reconfig, Description: "Changes the membership by reconfig, and changes it back. In the simulator only.",
		Shapes: []Shape{Remove, Demote, Replace}, Keys: []string{"for"}, needs: cluster.Operating,
	},
	apply: func(f *activeFault) (effect, string) {
		return &reconfig{player: f.player, shape: f.Shape}, string(f.Shape)
	},
	indivisible: true,
}

var wrongDataKind = kind{
	KindInfo: KindInfo{
		Kind: WrongData, Description: "Starts servers on the wrong data while clients are kept away, and then puts all data back. In the simulator only.",
		Shapes: []Shape{Backup, Foreign, Empty}, needs: cluster.Operating,
	},
	apply: func(f *activeFault) (effect, string) {
		return &blunder{player: f.player, data: cluster.WrongData(f.Shape)}, string(f.Shape)
	},
	brief: func(Fault) bool { return true },
}

func (n *Nemesis) operator() (cluster.Operator, error) {
	operator, ok := n.cluster.(cluster.Operator)
	if !ok {
		return nil, cluster.ErrUnsupported
	}
	return operator, nil
}

// reconfig asks for a change, and at its end for the roles that the run began with. Other faults may keep either
// from happening. That is no failure, since a server that is not a member still follows the leader and serves.
type reconfig struct {
	*player
	shape    Shape
	changed  bool
	outcomes []string
}

func (r *reconfig) begin(nodes []int) error {
	switch r.shape {
	case Remove:
		return r.request(nodes, cluster.Change{Leaving: nodes})
	case Demote:
		return r.request(nodes, cluster.Change{Observers: nodes})
	}
	return r.request(r.observe(Leader, nil).candidates(Leader), cluster.Change{Voters: nodes, Whole: true})
}

func (r *reconfig) end(nodes []int) error {
	back := cluster.Change{Whole: r.shape == Replace}
	for _, node := range r.chooser(nil).ranked() {
		switch {
		case !back.Whole && !slices.Contains(nodes, node):
		case node <= r.ensemble.voters():
			back.Voters = append(back.Voters, node)
		default:
			back.Observers = append(back.Observers, node)
		}
	}
	return r.request(nodes, back)
}

// request tries one node after another, beginning with first, for up to syncLimit.
func (r *reconfig) request(first []int, change cluster.Change) error {
	operator, err := r.operator()
	if err != nil {
		return err
	}
	order, deadline := r.chooser(first).ranked(), r.sched.Now()+r.ensemble.SyncLimit
	outcome := "no server answered"
	for attempt := 0; r.sched.Now() < deadline; attempt++ {
		version, err := operator.Reconfigure(r.context(), order[attempt%len(order)], change)
		if err == nil {
			r.changed, outcome = true, fmt.Sprint("version ", version)
		} else if code, answered := errors.AsType[zk.Code](err); answered {
			outcome = "refused with " + code.Error()
		}
		if err == nil || errors.Is(err, zk.ErrBadArguments) || r.sched.Sleep(r.context(), r.ensemble.Tick/10) != nil {
			break
		}
	}
	r.outcomes = append(r.outcomes, outcome)
	return nil
}

func (r *reconfig) evidence() (bool, string) {
	for i := 1; i < len(r.outcomes); i++ {
		r.outcomes[i] = "changing back: " + r.outcomes[i]
	}
	return r.changed, join(r.outcomes...)
}

// blunder is over once it has begun, as the cluster undoes it.
type blunder struct {
	*player
	data    cluster.WrongData
	outcome string
}

func (b *blunder) begin(nodes []int) error {
	operator, err := b.operator()
	if err != nil {
		return err
	}
	b.outcome = operator.Blunder(b.playing, b.data, nodes, func(nodes []int, down bool) {
		b.fail(b.each(nodes, func(n *node) error {
			if !down {
				return n.releaseDown()
			}
			_, err := n.holdDown(false)
			return err
		}))
	})
	return nil
}

func (*blunder) end([]int) error { return nil }

func (b *blunder) evidence() (bool, string) {
	if b.outcome == "" {
		return false, "another rehearsal was under way"
	}
	return true, b.outcome
}
