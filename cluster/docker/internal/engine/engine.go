// Package engine finds the Docker engine as the docker command does, and connects to it.
package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"
)

// Label is on everything that zabotage makes. Its value says what for.
const Label = "zabotage"

const answerTimeout = 20 * time.Second

// Engine is a connection to an engine that runs Linux containers.
type Engine struct {
	*client.Client
	// Host is its address, as the user gave it.
	Host string
	// Version is the engine's, and Arch its processor as Go names it.
	Version, Arch string
}

// Local reports whether the engine is reached through a socket file. One that is not cannot publish ports to us.
func (e *Engine) Local() bool {
	return strings.HasPrefix(e.Host, "unix://") || strings.HasPrefix(e.Host, "npipe://")
}

// endpoint is where an engine should be.
type endpoint struct {
	host string
	// source says who chose the host, unless it is the default.
	source string
	tls    *tlsconfig.Options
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
		return &Engine{Client: api, Host: found.host, Version: version.Version, Arch: version.Arch}, nil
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
		return e.host
	}
	return fmt.Sprintf("%s (from %s)", e.host, e.source)
}

func (e endpoint) client() (*client.Client, error) {
	options := []client.Opt{client.WithVersionFromEnv(), client.WithAPIVersionNegotiation()}
	helper, err := connhelper.GetConnectionHelper(e.host) // for ssh://
	if err != nil {
		return nil, err
	}
	if helper != nil {
		return client.NewClientWithOpts(append(options,
			client.WithHTTPClient(&http.Client{Transport: &http.Transport{}}),
			client.WithHost(helper.Host), client.WithDialContext(helper.Dialer))...)
	}
	if e.tls != nil {
		config, err := tlsconfig.Client(*e.tls)
		if err != nil {
			return nil, err
		}
		options = append(options, client.WithHTTPClient(&http.Client{
			Transport: &http.Transport{TLSClientConfig: config}, CheckRedirect: client.CheckRedirect,
		}))
	}
	return client.NewClientWithOpts(append(options, client.WithHost(e.host))...)
}

// find prefers DOCKER_HOST, then DOCKER_CONTEXT, then the context chosen by `docker context use`.
func find() (endpoint, error) {
	home, _ := os.UserHomeDir()
	dir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return fromEnvironment(host, dir), nil
	}
	// As for the docker command, a configuration that cannot be read chooses nothing.
	var config struct{ CurrentContext string }
	_ = readJSON(filepath.Join(dir, "config.json"), &config)
	if name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), config.CurrentContext, "default"); name != "default" {
		return fromContext(name, dir)
	}
	return endpoint{host: client.DefaultDockerHost}, nil
}

func fromEnvironment(host, dir string) endpoint {
	if !strings.Contains(host, "://") {
		host = "tcp://" + host
	}
	found := endpoint{host: host, source: client.EnvOverrideHost}
	if verify := os.Getenv(client.EnvTLSVerify) != ""; verify || os.Getenv("DOCKER_TLS") != "" {
		found.tls = tlsFiles(cmp.Or(os.Getenv(client.EnvOverrideCertPath), dir), !verify)
	}
	return found
}

func fromContext(name, dir string) (endpoint, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints map[string]struct {
			Host          string
			SkipTLSVerify bool
		}
	}
	if err := readJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return endpoint{}, fmt.Errorf("the Docker context %q cannot be read; `docker context ls` lists those that exist: %w", name, err)
	}
	docker := meta.Endpoints["docker"]
	found := endpoint{host: docker.Host, source: fmt.Sprintf("the context %q", name)}
	if certificates := filepath.Join(dir, "contexts", "tls", id, "docker"); existing(certificates) != "" || docker.SkipTLSVerify {
		found.tls = tlsFiles(certificates, docker.SkipTLSVerify)
	}
	return found, nil
}

func tlsFiles(dir string, skipVerify bool) *tlsconfig.Options {
	return &tlsconfig.Options{
		CAFile:   existing(filepath.Join(dir, "ca.pem")),
		CertFile: existing(filepath.Join(dir, "cert.pem")), KeyFile: existing(filepath.Join(dir, "key.pem")),
		InsecureSkipVerify: skipVerify, ExclusiveRootPools: true,
	}
}

func existing(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
