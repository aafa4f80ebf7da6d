package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"
)

const (
	runLabel   = Label + ".run"
	ownerLabel = Label + ".owner"

	// setUpGrace is how long a harness elsewhere may take to start its first container.
	setUpGrace = 2 * time.Minute
)

// DisownImage is the instructions that keep an image from passing on the labels of the run that made it.
func DisownImage() []string {
	return []string{"LABEL " + runLabel + `=""`, "LABEL " + ownerLabel + `=""`}
}

// Run identifies the containers, networks and volumes that are made and removed together.
type Run string

// NewRun returns an identity that no other run has.
func NewRun() Run { return Run(strings.ToLower(rand.Text()[:10])) }

// Labels mark something as the run's, and the run as this process's.
func (r Run) Labels() map[string]string {
	return map[string]string{Label: "run", runLabel: string(r), ownerLabel: thisProcess()}
}

// Filter selects what the run has or, for no run, what any has.
func (r Run) Filter() filters.Args {
	if r == "" {
		return filters.NewArgs(filters.Arg("label", Label+"=run"))
	}
	return filters.NewArgs(filters.Arg("label", runLabel+"="+string(r)))
}

// Remains is what a run has in an engine.
type Remains struct {
	Containers, Networks, Volumes []string

	owner           string
	running, exited bool
	newest          time.Time
}

// InProgress asks the run's harness process if that is on this machine. Otherwise it
// goes by the containers, which stop by themselves when their harness is gone.
func (r *Remains) InProgress() bool {
	if alive, known := processAlive(r.owner); known {
		return alive
	}
	return r.running || !r.exited && time.Since(r.newest) < setUpGrace
}

// Runs lists what all runs have, or only the one given.
func (e *Engine) Runs(ctx context.Context, only Run) (map[Run]*Remains, error) {
	selection := only.Filter()
	runs := map[Run]*Remains{}
	of := func(labels map[string]string, created time.Time) *Remains {
		run := Run(labels[runLabel])
		if runs[run] == nil {
			runs[run] = &Remains{owner: labels[ownerLabel]}
		}
		if created.After(runs[run].newest) {
			runs[run].newest = created
		}
		return runs[run]
	}

	networks, err := e.NetworkList(ctx, network.ListOptions{Filters: selection})
	if err != nil {
		return nil, fmt.Errorf("list networks: %w", err)
	}
	for _, found := range networks {
		run := of(found.Labels, found.Created)
		run.Networks = append(run.Networks, found.ID)
	}
	volumes, err := e.VolumeList(ctx, volume.ListOptions{Filters: selection})
	if err != nil {
		return nil, fmt.Errorf("list volumes: %w", err)
	}
	for _, found := range volumes.Volumes {
		created, _ := time.Parse(time.RFC3339, found.CreatedAt)
		run := of(found.Labels, created)
		run.Volumes = append(run.Volumes, found.Name)
	}
	containers, err := e.ContainerList(ctx, container.ListOptions{All: true, Filters: selection})
	if err != nil {
		return nil, fmt.Errorf("list containers: %w", err)
	}
	for _, found := range containers {
		run := of(found.Labels, time.Unix(found.Created, 0))
		run.Containers = append(run.Containers, found.ID)
		run.running = run.running || found.State == container.StateRunning || found.State == container.StatePaused
		run.exited = run.exited || found.State == container.StateExited
	}
	delete(runs, "")
	return runs, nil
}

// Remove removes all that it can, and does not mind what is gone already.
func (e *Engine) Remove(ctx context.Context, remains *Remains) error {
	return errors.Join(
		removeEach(remains.Containers, func(id string) error { return e.removeContainer(ctx, id) }),
		removeEach(remains.Volumes, func(name string) error { return e.VolumeRemove(ctx, name, false) }),
		removeEach(remains.Networks, func(id string) error { return e.NetworkRemove(ctx, id) }),
	)
}

// removeContainer waits for a removal that someone else began.
func (e *Engine) removeContainer(ctx context.Context, id string) error {
	remove := func() error {
		return e.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	}
	for deadline := time.Now().Add(answerTimeout); ; time.Sleep(100 * time.Millisecond) {
		err := remove()
		if cerrdefs.IsInternal(err) {
			err = remove() // Podman fails to kill a container that has just ended by itself
		}
		if !cerrdefs.IsConflict(err) || time.Now().After(deadline) {
			return err
		}
	}
}

func removeEach(ids []string, remove func(id string) error) error {
	failures := make([]error, len(ids))
	var group sync.WaitGroup
	for i, id := range ids {
		group.Go(func() {
			if err := remove(id); !cerrdefs.IsNotFound(err) {
				failures[i] = err
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}
