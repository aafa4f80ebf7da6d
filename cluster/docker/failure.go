package docker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/zabotage/zabotage/cluster"
)

const (
	lookForPausesEvery = 2 * time.Second
	leaveAlone         = "Leave the containers labelled zabotage=run alone while a run goes on, and run it again"
)

// fail tells the monitor that the cluster is of no more use.
func (e *ensemble) fail(cause error) {
	if monitor, listens := e.layout.spec.Monitor.(cluster.FailureMonitor); listens {
		monitor.Failed(cause)
	}
}

// noteLoss returns the first loss, since what follows may only be its effect.
func (e *ensemble) noteLoss(err error) error {
	e.mu.Lock()
	first := !e.closing && e.loss == nil
	if first {
		e.loss = err
	}
	loss := cmp.Or(e.loss, err)
	e.mu.Unlock()
	if first {
		e.fail(err)
	}
	return loss
}

// lost explains a broken channel.
func (n *node) lost(cause error) error {
	if words := n.channel.complaint(); words != "" {
		return n.ensemble.noteLoss(fmt.Errorf("node %d's container ended: %s", n.number, words))
	}
	return n.ensemble.noteLoss(fmt.Errorf("lost touch with node %d's container (%w): it was stopped from outside, or ran out of memory, or the engine went away. %s",
		n.number, cause, leaveAlone))
}

// watchForPauses asks the engine, because from its channel a paused container looks just like a slow one.
func (e *ensemble) watchForPauses(ctx context.Context) {
	for e.scheduler.Sleep(ctx, lookForPausesEvery) == nil {
		selection := e.layout.run.Filter()
		selection.Add("status", container.StatePaused)
		paused, _ := e.engine.ContainerList(ctx, container.ListOptions{All: true, Filters: selection})
		for _, n := range e.nodes {
			if slices.ContainsFunc(paused, func(c container.Summary) bool { return c.ID == n.container }) {
				_ = e.noteLoss(fmt.Errorf("node %d's container was paused from outside, which is a fault that the run did not plan. %s", n.number, leaveAlone))
				n.channel.Close() // so that no call waits for it
			}
		}
	}
}
