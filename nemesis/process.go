package nemesis

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/zabotage/zabotage/cluster"
)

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

// outage is every fault that takes servers down: crash and restart, and those that then harm the disk.
type outage struct {
	*player
	fault           Fault
	stopped, damage tally
}

func newOutage(p *player, f Fault, struck []int) (*outage, string) {
	o := &outage{player: p, fault: f, stopped: tally{nodes: struck}}
	detail := string(f.Shape)
	if f.Kind == Corrupt {
		detail += " " + string(f.File)
	}
	if !f.Stagger.IsZero() {
		detail = join(detail, "back "+f.Stagger.String()+" apart")
	}
	return o, detail
}

func (o *outage) begin(nodes []int) error {
	if o.fault.Shape == Rolling {
		return o.roll(nodes)
	}
	// All are down before any disk is touched, as when a rack loses power.
	if err := o.each(nodes, o.stop); err != nil || o.fault.Kind == Crash || o.fault.Kind == Restart {
		return err
	}
	return o.each(nodes, o.harmDisk)
}

func (o *outage) stop(n *node) error {
	running, err := n.holdDown(o.fault.Kind == Restart)
	o.stopped.mark(n.id, running)
	return err
}

// roll restarts one node at a time. It moves on even if one does not serve again, which another fault may prevent.
func (o *outage) roll(nodes []int) error {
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

func (o *outage) harmDisk(n *node) error {
	defer n.turn.take()()
	switch f := o.fault; f.Kind {
	case Wipe:
		files, err := n.wipe()
		o.damage.add(files, "")
		return err
	case Corrupt:
		what, err := o.cluster.Corrupt(o.context(), n.id, cluster.Corruption{Snapshot: f.File == SnapshotFile, Truncate: f.Shape == Truncate, Seed: f.Place})
		if what != "" {
			o.locked(func() { n.corrupted = true })
			o.damage.add(1, fmt.Sprintf("node %d: %s", n.id, what))
		}
		return err
	default:
		writes, err := o.cluster.LosePower(o.context(), n.id, cluster.Unsynced(f.Shape))
		o.damage.add(writes, "")
		return err
	}
}

func (o *outage) end(nodes []int) error {
	if o.fault.Shape == Rolling {
		return nil
	}
	return o.each(nodes, (*node).releaseDown)
}

func (o *outage) evidence() (bool, string) {
	stopped, words := len(o.stopped.nodes) > 0, "already down"
	if stopped && o.fault.Kind == Restart {
		words = "stopped " + nodeList(o.stopped.nodes)
	} else if stopped {
		words = "killed " + nodeList(o.stopped.nodes)
	}
	harm := o.damage.total
	switch o.fault.Kind {
	case Wipe:
		return harm > 0, join(words, count(harm, "file")+" removed")
	case Corrupt:
		if harm == 0 {
			return false, fmt.Sprintf("there was no %s to damage", o.fault.File)
		}
		return true, strings.Join(slices.Sorted(slices.Values(o.damage.notes)), "; ")
	case PowerLoss:
		return stopped || harm > 0, join(words, count(harm, "unsynced write")+" lost or torn")
	}
	return stopped, words
}
