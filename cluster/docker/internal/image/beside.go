package image

import (
	"context"
	"slices"

	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// upgradeDir holds a second server, apart from the first and its libraries.
const upgradeDir = "/.zabotage/upgrade"

// Plain runs the built-in zabd as any other binary, with no clock that the sidecar adjusts. Every node's image can.
func (n Node) Plain() []string { return append(slices.Clone(n.Self), sidecar.PartEntrypoint) }

// BinaryBeside adds a second server's executable to a node's image, which then runs that one.
func (b *Builder) BinaryBeside(ctx context.Context, node Node, file string) (Node, error) {
	server, err := readProgram(ctx, file, b.Engine.Arch)
	if err != nil {
		return Node{}, err
	}
	files := tree{}
	node.Command = server.installApart(files, upgradeDir+"/zabd")
	return b.beside(ctx, node, files)
}

// ApacheBeside adds a second ZooKeeper to an image of Apache, which then runs that one on the same Java.
func (b *Builder) ApacheBeside(ctx context.Context, node Node, apache Apache) (Node, error) {
	files := tree{}
	apache.install(files, upgradeDir)
	node.Command = apache.command(upgradeDir)
	return b.beside(ctx, node, files)
}

func (b *Builder) beside(ctx context.Context, node Node, files tree) (Node, error) {
	base := node.Name
	digest, err := files.digest(base)
	if err == nil {
		node.Name, err = b.cached(ctx, "upgrade", digest, func(name string, labels []string) error { return b.extend(ctx, name, base, files, labels) })
	}
	return node, err
}
