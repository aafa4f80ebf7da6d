// Package image makes the images that nodes run, from what is on this machine.
// Each holds a server and the sidecar, and is named by its content.
package image

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"

	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// ownPath is where this program goes in a node's image.
const ownPath = "/.zabotage/zabotage"

// Builder makes images in one engine.
type Builder struct {
	Engine *engine.Engine
	// SelfContained says that the running executable can play the parts of package sidecar.
	SelfContained bool
	// Progress hears of slow steps.
	Progress func(message string)
}

// Node is an image for a node.
type Node struct {
	Name string
	// Self runs this program there, given a part.
	Self []string
	// Command runs the server. Unless the image is Foreign, it takes the configuration file's path.
	Command []string
	// Foreign says that someone else made the image, with its User and its Env.
	Foreign bool
	User    string
	Env     []string
}

// BuiltIn holds the zabd that is in this program.
func (b *Builder) BuiltIn(ctx context.Context) (Node, error) {
	node, err := b.withSidecar(ctx, "zabd", "", tree{})
	node.Command = append(slices.Clone(node.Self), sidecar.PartServer)
	return node, err
}

// Binary holds a server's executable.
func (b *Builder) Binary(ctx context.Context, file string) (Node, error) {
	server, err := readProgram(ctx, file, b.Engine.Arch)
	if err != nil {
		return Node{}, err
	}
	files := tree{}
	command := server.install(files, "/zabd")
	node, err := b.withSidecar(ctx, "binary", "", files)
	node.Command = command
	return node, err
}

// Apache holds a ZooKeeper and its Java.
func (b *Builder) Apache(ctx context.Context, apache Apache) (Node, error) {
	base, err := b.apacheBase(ctx, apache)
	if err == nil {
		base, err = b.withClassArchive(ctx, base, apache)
	}
	if err != nil {
		return Node{}, err
	}
	node, err := b.withSidecar(ctx, "apache", base, tree{})
	node.Command = apache.command(jarDir, "-XX:SharedArchiveFile="+classArchive)
	return node, err
}

// Foreign adds the sidecar to any image, which is pulled if the engine lacks it.
func (b *Builder) Foreign(ctx context.Context, name string) (Node, error) {
	base, err := b.Engine.ImageInspect(ctx, name)
	if cerrdefs.IsNotFound(err) {
		b.Progress("pulling " + name)
		if err := finish(b.Engine.ImagePull(ctx, name, image.PullOptions{})); err != nil {
			return Node{}, fmt.Errorf("the engine has no image %s and could not pull it; if it is private, `docker pull` it first (%w)", name, err)
		}
		base, err = b.Engine.ImageInspect(ctx, name)
	}
	if err != nil {
		return Node{}, fmt.Errorf("image %s: %w", name, err)
	}
	node, err := b.withSidecar(ctx, "image", base.ID, tree{})
	node.Foreign = true
	if base.Config != nil {
		node.Command, node.User, node.Env = slices.Concat(base.Config.Entrypoint, base.Config.Cmd), base.Config.User, base.Config.Env
	}
	return node, err
}

// withSidecar returns an image of some files and this program, on a base or on nothing.
func (b *Builder) withSidecar(ctx context.Context, kind, base string, files tree) (Node, error) {
	own, err := b.ownProgram(ctx)
	if err != nil {
		return Node{}, err
	}
	node := Node{Self: append(own.installApart(files, ownPath), sidecar.Argument)}
	digest, err := files.digest(base)
	if err != nil {
		return Node{}, err
	}
	node.Name, err = b.cached(ctx, kind, digest, func(name string, labels []string) error {
		if base == "" {
			return b.importTree(ctx, name, files, labels)
		}
		return b.extend(ctx, name, base, files, labels)
	})
	return node, err
}

// everydayUser is the user of the official ZooKeeper image, so that volumes can move between the two.
const everydayUser = 1000

// Everyday makes an image that runs zabd with no harness, and gives it a name.
// Its entrypoint is this program, so it also runs zabotage's commands.
func (b *Builder) Everyday(ctx context.Context, name string) error {
	own, err := b.ownProgram(ctx)
	if err != nil {
		return err
	}
	files := tree{"/tmp": {dirMode: 0o1777}}
	for _, dir := range []string{"/conf", "/data", "/datalog"} {
		files[dir] = source{dirMode: 0o755, owner: everydayUser}
	}
	entrypoint := own.install(files, "/zabotage")
	settings := []string{
		"ENTRYPOINT " + jsonList(entrypoint...),
		"CMD " + jsonList(sidecar.Argument, sidecar.PartEntrypoint),
		fmt.Sprintf("USER %d:%[1]d", everydayUser),
		"ENV ZOO_DATA_DIR=/data",
		"ENV ZOO_DATA_LOG_DIR=/datalog",
		fmt.Sprint("EXPOSE ", sidecar.ClientPort),
	}
	digest, err := files.digest(settings...)
	if err != nil {
		return err
	}
	built, err := b.cached(ctx, "everyday", digest, func(name string, labels []string) error {
		return b.importTree(ctx, name, files, append(settings, labels...))
	})
	if err != nil {
		return err
	}
	return b.Engine.ImageTag(ctx, built, name)
}

func jsonList(words ...string) string {
	text, _ := json.Marshal(words)
	return string(text)
}
