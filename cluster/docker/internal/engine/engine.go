// Package engine finds the Docker engine as the docker command does, and connects to it.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/cli/cli/config"
	contexts "github.com/docker/cli/cli/context"
	"github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/docker/client"
)

// Label is on everything that zabotage makes. Its value says what for.
const Label = "zabotage"

const answerTimeout = 20 * time.Second

// Engine is a connection to an engine that runs Linux containers.
type Engine struct {
	*client.Client
	// Host is its address, as the user gave it.
	Host string
	// Product is Docker or Podman, Version its version, and Arch its processor as Go names it.
	Product, Version, Arch string
}

// Local reports whether the engine is reached through a socket file. One that is not cannot publish ports to us.
func (e *Engine) Local() bool {
	return strings.HasPrefix(e.Host, "unix://") || strings.HasPrefix(e.Host, "npipe://")
}

// endpoint is where an engine should be.
type endpoint struct {
	docker.Endpoint
	// source says who chose the host, unless it is the default.
	source string
}

// Configured reports whether an engine is installed or configured, running or not.
func Configured() bool {
	if found, err := find(); err != nil || found.source != "" {
		return true
	}
	if _, err := os.Stat(strings.TrimPrefix(client.DefaultDockerHost, "unix://")); err == nil {
		return true
	}
	_, err := exec.LookPath("dockerd")
	return err == nil
}

// Connect returns an engine that has answered.
func Connect(ctx context.Context) (*Engine, error) {
	found, err := find()
	if err != nil {
		return nil, err
	}
	api, err := found.client()
	if err != nil {
		return nil, fmt.Errorf("the Docker engine at %s: %w", found, err)
	}
	asking, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	version, err := api.ServerVersion(asking)
	if err == nil && version.Os == "linux" {
		product := "Docker"
		if len(version.Components) > 0 && strings.HasPrefix(version.Components[0].Name, "Podman") {
			product = "Podman"
		}
		return &Engine{Client: api, Host: found.Host, Product: product, Version: version.Version, Arch: version.Arch}, nil
	}
	api.Close()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		return nil, fmt.Errorf("the Docker engine at %s runs %s containers; switch it to Linux containers", found, version.Os)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("you may not use the Docker engine at %s; join the docker group, or use --on sim, which needs no engine", found)
	}
	return nil, fmt.Errorf("no Docker engine answers at %s; start one, point DOCKER_HOST at one, or use --on sim, which needs none (%w)", found, err)
}

func (e endpoint) String() string {
	if e.source == "" {
		return e.Host
	}
	return fmt.Sprintf("%s (from %s)", e.Host, e.source)
}

func (e endpoint) client() (*client.Client, error) {
	options, err := e.ClientOpts()
	if err != nil {
		return nil, err
	}
	return client.NewClientWithOpts(options...)
}

// find prefers DOCKER_HOST, then DOCKER_CONTEXT, then the context chosen by `docker context use`.
func find() (found endpoint, err error) {
	home, _ := os.UserHomeDir()
	dir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return fromEnvironment(host, dir)
	}
	// As for the docker command, a configuration that cannot be read chooses nothing.
	settings, _ := config.Load(dir)
	if name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), settings.CurrentContext, "default"); name != "default" {
		return fromContext(name, dir)
	}
	found.Host = client.DefaultDockerHost
	return found, nil
}

func fromEnvironment(host, dir string) (found endpoint, err error) {
	if found.Host, found.source = host, client.EnvOverrideHost; !strings.Contains(host, "://") {
		found.Host = "tcp://" + host
	}
	if verify := os.Getenv(client.EnvTLSVerify) != ""; verify || os.Getenv("DOCKER_TLS") != "" {
		file := func(name string) string {
			return existing(filepath.Join(cmp.Or(os.Getenv(client.EnvOverrideCertPath), dir), name))
		}
		found.SkipTLSVerify = !verify
		found.TLSData, err = contexts.TLSDataFromFiles(file("ca.pem"), file("cert.pem"), file("key.pem"))
		found.TLSData = cmp.Or(found.TLSData, &contexts.TLSData{}) // with no files, it is TLS all the same
	}
	return found, err
}

func fromContext(name, dir string) (found endpoint, err error) {
	found.source = fmt.Sprintf("the context %q", name)
	stored := store.New(filepath.Join(dir, "contexts"),
		store.NewConfig(nil, store.EndpointTypeGetter(docker.DockerEndpoint, func() any { return &docker.EndpointMeta{} })))
	metadata, err := stored.GetMetadata(name)
	if err == nil {
		found.EndpointMeta, err = docker.EndpointFromContext(metadata)
	}
	if err == nil {
		found.Endpoint, err = docker.WithTLSData(stored, name, found.EndpointMeta)
	}
	if err != nil {
		err = fmt.Errorf("the Docker context %q cannot be read; `docker context ls` lists those that exist: %w", name, err)
	}
	return found, err
}

func existing(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}
