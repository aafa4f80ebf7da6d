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
	case name == profile.Apache:
		found.build, err = apacheBuild("")
	case form == profile.Apache && argument != "":
		if found.build, err = apacheBuild(local(argument)); errors.Is(err, image.ErrNoRelease) {
			err = badServer(name, err)
		}
	case form == "image" && hasArgument:
		if _, invalid := reference.ParseAnyReference(argument); invalid != nil {
			err = badServer(name, invalid)
		}
		found.build = func(ctx context.Context, b *image.Builder) (image.Node, error) { return b.Foreign(ctx, argument) }
	default:
		kind = profile.Zabd
		found.build, err = binaryBuild(name, local(name))
	}
	if err != nil {
		return server{}, err
	}
	found.profile, err = profile.BuiltIn(kind)
	return found, err
}

func apacheBuild(release string) (imageBuild, error) {
	apache, err := image.FindApache(release)
	return func(ctx context.Context, b *image.Builder) (image.Node, error) { return b.Apache(ctx, apache) }, err
}

func binaryBuild(name, path string) (imageBuild, error) {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return nil, badServer(name, errors.New("there is no such file; a server is "+serverForms))
	}
	binary, err := elf.Open(path)
	if err != nil {
		return nil, badServer(name, fmt.Errorf("it is not a Linux executable; build one with GOOS=linux CGO_ENABLED=0 (%w)", err))
	}
	binary.Close()
	return func(ctx context.Context, b *image.Builder) (image.Node, error) { return b.Binary(ctx, path) }, nil
}
