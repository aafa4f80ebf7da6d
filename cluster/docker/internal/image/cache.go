package image

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/pkg/jsonmessage"

	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
)

const (
	// repository holds the cached images, as KIND-DIGEST.
	repository = "zabotage-cache"
	kindLabel  = engine.Label + ".image"

	// Each new image evicts those of its kind that are not among the newest few,
	// unless they are so young that a run may be about to use them.
	keepNewest  = 3
	keepYounger = time.Minute
)

// cached returns the name of an image, which build makes if the engine lacks it.
// Labels are Dockerfile instructions, each with one key, as Podman takes the rest of a line for its value.
func (b *Builder) cached(ctx context.Context, kind, digest string, build func(name string, labels []string) error) (string, error) {
	name := fmt.Sprintf("%s:%s-%s", repository, kind, digest)
	if _, err := b.Engine.ImageInspect(ctx, name); !cerrdefs.IsNotFound(err) {
		return name, err
	}
	b.Progress("making the image " + name)
	if err := build(name, []string{"LABEL " + engine.Label + "=image", "LABEL " + kindLabel + "=" + kind}); err != nil {
		return "", fmt.Errorf("make the image %s: %w", name, err)
	}
	_, _ = evict(ctx, b.Engine, kindLabel+"="+kind, keepNewest, keepYounger) // the next build will try again
	return name, nil
}

// Purge removes the cached images that no container uses, and counts them.
func Purge(ctx context.Context, e *engine.Engine) (int, error) {
	return evict(ctx, e, kindLabel, 0, 0)
}

func evict(ctx context.Context, e *engine.Engine, label string, keep int, minAge time.Duration) (removed int, err error) {
	images, err := e.ImageList(ctx, image.ListOptions{Filters: filters.NewArgs(filters.Arg("label", label))})
	if err != nil {
		return 0, err
	}
	for _, name := range evictable(images, keep, time.Now().Add(-minAge)) {
		// Without force, the engine refuses to remove one that is in use.
		if _, err := e.ImageRemove(ctx, name, image.RemoveOptions{PruneChildren: true}); err == nil {
			removed++
		}
	}
	return removed, nil
}

// evictable names the cache's own tags, and images that have lost their tag to a twin.
// A user's image inherits our label from its base, and keeps its tag.
func evictable(images []image.Summary, keep int, before time.Time) (names []string) {
	slices.SortStableFunc(images, func(a, b image.Summary) int { return cmp.Compare(b.Created, a.Created) })
	for _, old := range images[min(keep, len(images)):] {
		if old.Created > before.Unix() {
			continue
		}
		if len(old.RepoTags) == 0 || old.RepoTags[0] == "<none>:<none>" {
			names = append(names, old.ID)
		}
		for _, tag := range old.RepoTags {
			// Podman puts a registry before a name that has none.
			if strings.HasPrefix(strings.TrimPrefix(strings.TrimPrefix(tag, "docker.io/library/"), "localhost/"), repository+":") {
				names = append(names, tag)
			}
		}
	}
	return names
}

func (b *Builder) importTree(ctx context.Context, name string, files tree, changes []string) error {
	archive := files.stream()
	defer archive.Close()
	return finish(b.Engine.ImageImport(ctx, image.ImportSource{Source: archive, SourceName: "-"}, name, image.ImportOptions{Changes: changes}))
}

// extend adds files to a base, by way of a container that never runs.
func (b *Builder) extend(ctx context.Context, name, base string, files tree, changes []string) error {
	return b.commit(ctx, name, base, []string{ownPath}, changes, func(container string) error { return b.copyInto(ctx, container, files) })
}

func (b *Builder) copyInto(ctx context.Context, id string, files tree) error {
	archive := files.stream()
	defer archive.Close()
	return b.Engine.CopyToContainer(ctx, id, "/", archive, container.CopyToContainerOptions{})
}

// commit makes an image of a container with no network, once prepare has changed it.
func (b *Builder) commit(ctx context.Context, name, base string, entrypoint, changes []string, prepare func(container string) error) error {
	// A call that is abandoned half-way would still make the container, and we would not know its name.
	uninterrupted := context.WithoutCancel(ctx)
	created, err := b.Engine.ContainerCreate(uninterrupted,
		&container.Config{Image: base, Entrypoint: entrypoint, Labels: engine.NewRun().Labels()},
		&container.HostConfig{NetworkMode: "none"}, nil, nil, "")
	if err != nil {
		return err
	}
	defer func() {
		_ = b.Engine.ContainerRemove(uninterrupted, created.ID, container.RemoveOptions{Force: true, RemoveVolumes: true})
	}()
	if err := prepare(created.ID); err != nil {
		return err
	}
	_, err = b.Engine.ContainerCommit(uninterrupted, created.ID, container.CommitOptions{
		Reference: name, Changes: append(changes, engine.DisownImage()...),
		Config: &container.Config{}, // which changes nothing, but Podman needs a body
	})
	return err
}

// finish reads the engine's account of a long job, where a failure comes as a message.
func finish(messages io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	defer messages.Close()
	return jsonmessage.DisplayJSONMessagesStream(messages, io.Discard, 0, false, nil)
}
