package nemesis

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

var reconfigKind = kind{
	KindInfo: KindInfo{
		Kind: Reconfig, Description: "Changes the membership by reconfig, and changes it back.",
		Shapes: []Shape{Remove, Demote, Promote, Replace}, Keys: []string{"for"}, needs: cluster.Reconfiguration,
	},
	validate: func(v *validator, f Fault) {
		if f.Shape == Promote && v.Observers == 0 {
			v.report("shape", "there is no observer to promote: set \"observers\"")
		}
	},
	shapes: func(e Ensemble, f Fault) []Shape {
		if e.Observers == 0 || f.Target != "" && f.Target != Observer {
			return []Shape{Remove, Demote, Replace}
		}
		return nil
	},
	draw: func(_ drawer, f Fault) Fault {
		f.Target = cmp.Or(f.Target, map[Shape]Target{Promote: Observer, Replace: Majority}[f.Shape])
		return f
	},
	apply: func(f *activeFault) (effect, string) {
		return &reconfig{Nemesis: f.player.Nemesis, shape: f.Shape}, string(f.Shape)
	},
	indivisible: true,
}

// reconfig asks for a change, and at its end for the roles that the run began with. Other faults may keep either from happening.
type reconfig struct {
	*Nemesis
	shape    Shape
	changed  bool
	outcomes []string
}

func (r *reconfig) begin(nodes []int) error {
	first, change := nodes, cluster.Change{Voters: nodes}
	switch r.shape {
	case Remove:
		change = cluster.Change{Leaving: nodes}
	case Demote:
		change = cluster.Change{Observers: nodes}
	case Replace:
		first, change.Whole = r.observe(Leader, nil).candidates(Leader), true
	}
	_, err := r.request(first, change, r.ensemble.SyncLimit)
	return err
}

func (r *reconfig) end(nodes []int) error {
	done, err := r.request(nodes, r.firstRoles(nodes, r.shape == Replace), r.ensemble.SyncLimit)
	r.locked(func() { r.strayed = r.strayed || !done })
	return err
}

// firstRoles gives back to the nodes, or to the whole ensemble, the roles that the run began with.
func (n *Nemesis) firstRoles(nodes []int, whole bool) cluster.Change {
	back := cluster.Change{Whole: whole}
	for _, node := range n.chooser(nil).ranked() {
		switch {
		case !whole && !slices.Contains(nodes, node):
		case node <= n.ensemble.voters():
			back.Voters = append(back.Voters, node)
		default:
			back.Observers = append(back.Observers, node)
		}
	}
	return back
}

// restoreMembers makes up, once all else is healed, for the changes back that failed. The end of the run then asks only members.
func (n *Nemesis) restoreMembers() error {
	if !n.strayed {
		return nil
	}
	id := n.recorder.FaultStarted(history.Fault{Kind: string(Reconfig), Nodes: []int{}, Detail: "back to the first membership"})
	r := &reconfig{Nemesis: n}
	done, err := r.request(nil, n.firstRoles(nil, true), 30*n.ensemble.SyncLimit)
	n.recorder.FaultEnded(id, done, join(r.outcomes...))
	n.strayed = !done
	return err
}

// request tries one node after another, beginning with first.
func (r *reconfig) request(first []int, change cluster.Change, patience time.Duration) (done bool, err error) {
	reconfigurer, ok := r.cluster.(cluster.Reconfigurer)
	if !ok {
		return false, cluster.ErrUnsupported
	}
	order, deadline := r.chooser(first).ranked(), r.sched.Now()+patience
	outcome := "no server answered"
	for attempt := 0; r.sched.Now() < deadline; attempt++ {
		version, err := reconfigurer.Reconfigure(r.context(), order[attempt%len(order)], change)
		if done = err == nil; done {
			r.changed, outcome = true, fmt.Sprint("version ", version)
		} else if code, answered := errors.AsType[zk.Code](err); answered {
			outcome = "refused with " + code.Error()
		}
		if done || errors.Is(err, zk.ErrBadArguments) || r.sched.Sleep(r.context(), r.ensemble.Tick/10) != nil {
			break
		}
	}
	r.outcomes = append(r.outcomes, outcome)
	return done, nil
}

func (r *reconfig) evidence() (bool, string) {
	for i := 1; i < len(r.outcomes); i++ {
		r.outcomes[i] = "changing back: " + r.outcomes[i]
	}
	return r.changed, join(r.outcomes...)
}
