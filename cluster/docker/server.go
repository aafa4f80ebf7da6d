package docker

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/distribution/reference"

	"github.com/zabotage/zabotage/cluster/docker/internal/image"
	"github.com/zabotage/zabotage/cluster/internal/profile"
)

// server is what Options.Server names.
type server struct {
	profile *profile.Profile
	build   imageBuild
	builtIn bool
	// beside adds it to the image of another server of its family, which is the name of a built-in profile. Both are unset for another's image.
	beside    func(context.Context, *image.Builder, image.Node) (image.Node, error)
	family    string
	successor *successor
}

type imageBuild func(context.Context, *image.Builder) (image.Node, error)

const serverForms = "zabd, the path of a zabd binary, apache, apache:DIR, image:NAME or a profile's FILE.yaml"

func badServer(name string, cause error) error {
	return fmt.Errorf("%w %q: %w", ErrBadServer, name, cause)
}

// resolveServer needs no engine, so that a mistake in the name is reported as one.
func resolveServer(name string) (server, error) {
	if !isProfile(name) {
		return resolveSoftware(cmp.Or(name, profile.Zabd), "")
	}
	custom, err := profile.Load(name)
	if err != nil {
		return server{}, fmt.Errorf("%w: %w", ErrBadServer, err)
	}
	found, err := resolveSoftware(custom.Server, filepath.Dir(name))
	found.profile = custom
	return found, err
}

func isProfile(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return (extension == ".yaml" || extension == ".yml") && !strings.HasPrefix(name, "image:")
}

// resolveSoftware takes relative paths from dir.
func resolveSoftware(name, dir string) (found server, err error) {
	local := func(path string) string {
		if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
			return filepath.Join(home, path[2:]) // which a shell leaves alone after "apache:"
		}
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(dir, path))
		}
		return path
	}
	kind := profile.Apache
	switch form, argument, hasArgument := strings.Cut(name, ":"); {
	case name == profile.Zabd:
		kind, found.builtIn = profile.Zabd, true
		found.build = func(ctx context.Context, b *image.Builder) (image.Node, error) { return b.BuiltIn(ctx) }
		found.beside = func(_ context.Context, _ *image.Builder, node image.Node) (image.Node, error) {
			node.Command = node.Plain()
			return node, nil
		}
	case name == profile.Apache:
		found, err = apacheServer("")
	case form == profile.Apache && argument != "":
		if found, err = apacheServer(local(argument)); errors.Is(err, image.ErrNoRelease) {
			err = badServer(name, err)
		}
	case form == "image" && hasArgument:
		if _, invalid := reference.ParseAnyReference(argument); invalid != nil {
			err = badServer(name, invalid)
		}
		found.build = func(ctx context.Context, b *image.Builder) (image.Node, error) { return b.Foreign(ctx, argument) }
	default:
		kind = profile.Zabd
		found, err = binaryServer(name, local(name))
	}
	if err != nil {
		return server{}, err
	}
	if found.beside != nil {
		found.family = kind
	}
	found.profile, err = profile.BuiltIn(kind)
	return found, err
}

func apacheServer(release string) (server, error) {
	apache, err := image.FindApache(release)
	return server{
		build: func(ctx context.Context, b *image.Builder) (image.Node, error) { return b.Apache(ctx, apache) },
		beside: func(ctx context.Context, b *image.Builder, node image.Node) (image.Node, error) {
			return b.ApacheBeside(ctx, node, apache)
		},
	}, err
}

func binaryServer(name, path string) (server, error) {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return server{}, badServer(name, errors.New("there is no such file; a server is "+serverForms))
	}
	binary, err := elf.Open(path)
	if err != nil {
		return server{}, badServer(name, fmt.Errorf("it is not a Linux executable; build one with GOOS=linux CGO_ENABLED=0 (%w)", err))
	}
	binary.Close()
	return server{
		build: func(ctx context.Context, b *image.Builder) (image.Node, error) { return b.Binary(ctx, path) },
		beside: func(ctx context.Context, b *image.Builder, node image.Node) (image.Node, error) {
			return b.BinaryBeside(ctx, node, path)
		},
	}, nil
}
