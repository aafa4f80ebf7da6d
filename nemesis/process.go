package nemesis

import (
	"sync"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
)

var crashKind = kind{
	KindInfo: KindInfo{Kind: Crash, Description: "Kills servers with SIGKILL, and starts them again.", Keys: []string{"for", "stagger"}},
	apply: func(f *activeFault) (effect, string) {
		o := newOutage(f, false)
		return o, o.words("")
	},
	reflex: cluster.KillNode,
}

var pauseKind = kind{
	KindInfo: KindInfo{Kind: Pause, Description: "Freezes servers with SIGSTOP.", Keys: []string{"for", "stagger"}},
	apply: func(f *activeFault) (effect, string) {
		return &pause{Nemesis: f.player.Nemesis, paused: tally{nodes: f.struck}}, ""
	},
	reflex: cluster.PauseNode,
}

var restartKind = kind{
	KindInfo: KindInfo{
		Kind: Restart, Description: "Stops servers with SIGTERM and starts them again, together or one by one.",
		Shapes: []Shape{Graceful, Rolling}, Keys: []string{"for", "stagger"},
	},
	apply: func(f *activeFault) (effect, string) {
		o := newOutage(f, true)
		if f.Shape == Rolling {
			return rolling{o}, o.words(string(f.Shape))
		}
		return o, o.words(string(f.Shape))
	},
	brief: func(f Fault) bool { return f.Shape == Rolling || f.For.IsZero() },
}

// tally gathers evidence from several nodes at once.
type tally struct {
	mu sync.Mutex
	// nodes are those that the fault changed.
	nodes []int
	total int
	notes []string
}

func (t *tally) mark(node int, changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if changed {
		t.nodes = union(t.nodes, node)
	}
}

func (t *tally) add(n int, note string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total += n
	if note != "" {
		t.notes = append(t.notes, note)
	}
}

// pause is SIGSTOP, and SIGCONT at its end.
type pause struct {
	*Nemesis
	paused tally
}

func (p *pause) begin(nodes []int) error {
	return p.each(nodes, func(n *node) error {
		running, err := n.holdPaused()
		p.paused.mark(n.id, running)
		return err
	})
}

func (p *pause) end(nodes []int) error { return p.each(nodes, (*node).releasePaused) }

func (p *pause) evidence() (bool, string) {
	if len(p.paused.nodes) == 0 {
		return false, "already paused or down"
	}
	return true, "froze " + nodeList(p.paused.nodes)
}

// outage takes servers down, and starts them again at its end.
type outage struct {
	*player
	fault   Fault
	gently  bool
	stopped tally
}

func newOutage(f *activeFault, gently bool) *outage {
	return &outage{player: f.player, fault: f.Fault, gently: gently, stopped: tally{nodes: f.struck}}
}

// words adds to the outage's description how its nodes return.
func (o *outage) words(detail string) string {
	if o.fault.Stagger.IsZero() {
		return detail
	}
	return join(detail, "back "+o.fault.Stagger.String()+" apart")
}

func (o *outage) begin(nodes []int) error { return o.each(nodes, o.stop) }

func (o *outage) stop(n *node) error {
	running, err := n.holdDown(o.gently)
	o.stopped.mark(n.id, running)
	return err
}

func (o *outage) end(nodes []int) error { return o.each(nodes, (*node).releaseDown) }

func (o *outage) describe() history.Effect { return history.Effect{Stops: true} }

func (o *outage) evidence() (bool, string) {
	switch {
	case len(o.stopped.nodes) == 0:
		return false, "already down"
	case o.gently:
		return true, "stopped " + nodeList(o.stopped.nodes)
	}
	return true, "killed " + nodeList(o.stopped.nodes)
}

// rolling restarts one node at a time. It moves on even if one does not serve again, which another fault may prevent.
type rolling struct{ *outage }

func (o rolling) begin(nodes []int) error {
	for _, id := range nodes {
		err := o.each([]int{id}, func(n *node) error {
			if err := o.stop(n); err != nil {
				return err
			}
			o.sleep(o.fault.For.Min)
			return n.releaseDown()
		})
		if err != nil {
			return err
		}
		o.poll(10*o.ensemble.SyncLimit, func() bool { return o.statuses([]int{id})[id-1].Serving() })
		if !o.sleep(o.fault.Stagger.Min) {
			break
		}
	}
	return nil
}

func (rolling) end([]int) error { return nil }
