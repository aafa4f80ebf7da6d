package nemesis

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
)

// node settles what overlapping faults mean for one server: it is down while
// any fault holds it down, and paused while any holds it paused; clock skews add
// up, and so do disk troubles.
type node struct {
	*Nemesis
	id int
	// turn orders the calls to the cluster about this node.
	turn turn

	downs, pauses, upgrades int
	skews                   []*cluster.Skew
	troubles                []*trouble
	// stoppedByDisk marks a server that is waiting for its disk to be well.
	stoppedByDisk bool
	// mayStopUntil excuses a server that is slow to die of a disk fault that has ended.
	mayStopUntil time.Duration
	// corrupted is set from corruptedAt until the server serves again.
	corrupted   bool
	corruptedAt time.Duration
}

// trouble is one fault's share of a disk's trouble, and the calls that met it.
type trouble struct {
	cluster.DiskTrouble
	calls int64
}

// dyingTime is how long a JVM on a busy machine may take to exit, and be seen to.
const dyingTime = 10 * time.Second

func (n *node) named(do func(*node) error) error {
	if err := do(n); err != nil {
		return fmt.Errorf("node %d: %w", n.id, err)
	}
	return nil
}

// held reports whether a fault keeps the server from answering.
func (n *node) held() (down, paused bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.downs > 0, n.pauses > 0
}

// holdDown reports whether the server was running.
func (n *node) holdDown(gently bool) (bool, error) {
	defer n.turn.take()()
	n.locked(func() { n.downs++ })
	if _, paused := n.held(); gently && !paused {
		return n.cluster.Stop(n.context(), n.id)
	}
	return n.cluster.Kill(n.context(), n.id)
}

func (n *node) releaseDown() error {
	defer n.turn.take()()
	n.locked(func() { n.downs-- })
	return n.start()
}

// start runs the server, unless a fault still holds it down. The caller has the turn.
func (n *node) start() error {
	down, paused := n.held()
	if down {
		return nil
	}
	n.locked(func() {
		if n.stoppedByDisk {
			n.stoppedByDisk, n.mayStopUntil = false, 0 // the excuse was that process's
		}
	})
	if _, err := n.cluster.Start(n.context(), n.id); err != nil || !paused {
		return err
	}
	_, err := n.cluster.Pause(n.context(), n.id)
	return err
}

// holdPaused reports whether the server was running.
func (n *node) holdPaused() (bool, error) {
	defer n.turn.take()()
	n.locked(func() { n.pauses++ })
	return n.cluster.Pause(n.context(), n.id)
}

func (n *node) releasePaused() error {
	defer n.turn.take()()
	n.locked(func() { n.pauses-- })
	if down, paused := n.held(); down || paused {
		return nil
	}
	_, err := n.cluster.Resume(n.context(), n.id)
	return err
}

// revive starts a server that died by itself, so that its data can still be read back.
func (n *node) revive() error {
	defer n.turn.take()()
	return n.start()
}

// setSkew adds one fault's skew to the clock, or takes it away.
func (n *node) setSkew(skew *cluster.Skew, on bool) error {
	defer n.turn.take()()
	n.skews = slices.DeleteFunc(n.skews, func(s *cluster.Skew) bool { return s == skew })
	if on {
		n.skews = append(n.skews, skew)
	}
	var sum cluster.Skew
	for _, s := range n.skews {
		sum.Offset += s.Offset
		sum.DriftPPM += s.DriftPPM
	}
	sum.DriftPPM = max(sum.DriftPPM, slowestDrift*ppmPerPercent) // slow clocks together must not stop time
	return n.cluster.SetClock(n.context(), n.id, sum)
}

// setTrouble adds one fault's trouble to the disk, or takes it away.
func (n *node) setTrouble(t *trouble, on bool) error {
	defer n.turn.take()()
	before := n.troubles
	after := slices.DeleteFunc(slices.Clone(before), func(other *trouble) bool { return other == t })
	if on {
		after = append(after, t)
		n.locked(func() { n.troubles = after }) // before the disk fails, since the server may stop at once
	}
	calls, err := n.cluster.SetDisk(n.context(), n.id, sumOf(after))
	restart := false
	n.locked(func() {
		for _, met := range before {
			met.calls += calls
		}
		if failing(before) && calls > 0 {
			n.mayStopUntil = n.sched.Now() + dyingTime
		}
		n.troubles = after
		restart = n.stoppedByDisk && !failing(after)
	})
	if err != nil || !restart {
		return err
	}
	return n.start()
}

func sumOf(troubles []*trouble) (sum cluster.DiskTrouble) {
	for _, t := range troubles {
		sum.SyncDelay += t.SyncDelay
		sum.Full = sum.Full || t.Full
		sum.Failing = sum.Failing || t.Failing
	}
	return sum
}

func failing(troubles []*trouble) bool {
	sum := sumOf(troubles)
	return sum.Full || sum.Failing
}

func (n *node) mayStop() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.corrupted || failing(n.troubles) || n.sched.Now() < n.mayStopUntil
}

// repair does for a server that its disk stopped what an operator would: waits
// for the disk to be well, throws away data that the server refuses, and starts it.
func (n *node) repair() error {
	// A server that dies at every start must not be started without pause.
	if err := n.sched.Sleep(n.context(), n.ensemble.Tick); err != nil {
		return nil
	}
	defer n.turn.take()()
	var waiting, corrupted bool
	n.locked(func() {
		n.stoppedByDisk = true
		waiting, corrupted = failing(n.troubles), n.corrupted
	})
	if waiting {
		return nil
	}
	if corrupted {
		if err := n.discardData(); err != nil {
			return err
		}
	}
	return n.start()
}

func (n *node) discardData() error {
	id := n.recorder.FaultStarted(history.Fault{
		Kind: string(Wipe), Nodes: []int{n.id}, Detail: "the server refused its corrupted data", OutsideModel: true,
	})
	// Another fault's end may have started it since.
	if _, err := n.cluster.Kill(n.context(), n.id); err != nil {
		return err
	}
	files, err := n.wipe()
	n.recorder.FaultEnded(id, files > 0, count(files, "file")+" removed")
	return err
}

func (n *node) wipe() (files int, err error) {
	n.locked(func() { n.corrupted = false })
	return n.cluster.Wipe(n.context(), n.id)
}
