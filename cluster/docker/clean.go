package docker

import (
	"context"
	"errors"

	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
	"github.com/zabotage/zabotage/cluster/docker/internal/image"
)

// CleanOptions says what else Clean removes.
type CleanOptions struct {
	// Images removes the cached images that no container uses.
	Images bool
}

// Cleaned counts what Clean removed, and the runs that it spared.
type Cleaned struct {
	Containers, Networks, Volumes, Images int
	InProgress                            int
}

// Clean removes what killed runs left in the engine, and spares runs in progress.
func Clean(ctx context.Context, opts CleanOptions) (Cleaned, error) {
	var cleaned Cleaned
	e, err := engine.Connect(ctx)
	if err != nil {
		return cleaned, err
	}
	defer e.Close()
	runs, err := e.Runs(ctx, "")
	if err != nil {
		return cleaned, err
	}
	var failures []error
	for _, remains := range runs {
		if remains.InProgress() {
			cleaned.InProgress++
		} else if err := e.Remove(ctx, remains); err != nil {
			failures = append(failures, err)
		} else {
			cleaned.Containers += len(remains.Containers)
			cleaned.Networks += len(remains.Networks)
			cleaned.Volumes += len(remains.Volumes)
		}
	}
	if opts.Images {
		cleaned.Images, err = image.Purge(ctx, e)
	}
	return cleaned, errors.Join(append(failures, err)...)
}
