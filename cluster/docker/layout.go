package docker

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/go-connections/nat"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
	"github.com/zabotage/zabotage/cluster/docker/internal/image"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// layout decides what each node's container is given.
type layout struct {
	spec   cluster.Spec
	server server
	image  image.Node
	run    engine.Run
	// publish says whether client ports are published, on the engine's loopback address.
	publish bool
}

// idleStart is how long a starting server may do nothing, unless its profile says otherwise.
const idleStart = 6 * time.Second

// withheld lets a test take from the machine what another may lack.
var withheld []cluster.Mechanism

func (l layout) clientPort() int { return cmp.Or(l.server.profile.ClientPort, sidecar.ClientPort) }

func (l layout) publishedPort() nat.Port { return nat.Port(fmt.Sprint(l.clientPort(), "/tcp")) }

// entrypointCapabilities, with Linux's numbers, let an image's entrypoint give
// its directories to a user and become that user. No other server has any.
var entrypointCapabilities = map[string]int{"CHOWN": 0, "DAC_OVERRIDE": 1, "FOWNER": 3, "SETGID": 6, "SETUID": 7}

func (l layout) needs(mechanism cluster.Mechanism) bool {
	return slices.Contains(l.spec.Needs, mechanism)
}

func (l layout) networkName() string { return "zabotage-" + string(l.run) }

func (l layout) containerName(node int) string { return fmt.Sprintf("%s-n%d", l.networkName(), node) }

func (l layout) dirs() []sidecar.Dir {
	var dirs []sidecar.Dir
	for _, dir := range slices.Compact([]string{path.Clean(l.server.profile.DataDir), path.Clean(l.server.profile.DataLogDir)}) {
		switch {
		case dir == ".": // no separate log
		case l.needs(cluster.DiskControl):
			dirs = append(dirs, sidecar.Dir{Path: dir, Volume: fmt.Sprint("/.zabotage/disk", len(dirs))})
		default:
			dirs = append(dirs, sidecar.Dir{Path: dir, Volume: dir})
		}
	}
	return dirs
}

func (l layout) containerConfig(node int) *container.Config {
	config := &container.Config{
		Image: l.image.Name, Hostname: fmt.Sprint("n", node), Labels: l.run.Labels(), User: "0:0",
		Entrypoint: l.image.Self, Cmd: []string{sidecar.PartSidecar},
		// The sidecar's input ends when the harness lets go of it, for whatever reason.
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
	}
	if l.image.Foreign { // ours have no check to switch off, and Podman sets a timer even for this
		config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	}
	if l.publish {
		config.ExposedPorts = nat.PortSet{l.publishedPort(): {}}
	}
	return config
}

func (l layout) hostConfig() *container.HostConfig {
	noInit := false
	host := &container.HostConfig{
		NetworkMode: container.NetworkMode(l.networkName()),
		// A server that looks up an address gets a quick refusal, and nothing leaves the machine.
		DNS:       []string{"127.0.0.1"},
		LogConfig: container.LogConfig{Type: "none"}, // the output is the sidecar's channel
		Init:      &noInit,
		CapDrop:   []string{"ALL"}, CapAdd: l.capabilities(),
		SecurityOpt: []string{"no-new-privileges"},
	}
	if l.publish {
		host.PortBindings = nat.PortMap{l.publishedPort(): {{HostIP: "127.0.0.1"}}}
	}
	for _, dir := range l.dirs() {
		host.Mounts = append(host.Mounts, mount.Mount{
			Type: mount.TypeVolume, Target: dir.Volume, VolumeOptions: &mount.VolumeOptions{Labels: l.run.Labels(), NoCopy: true},
		})
	}
	device := func(path string) {
		host.Devices = append(host.Devices, container.DeviceMapping{PathOnHost: path, PathInContainer: path, CgroupPermissions: "rw"})
	}
	if l.needs(cluster.PacketDelay) {
		device("/dev/net/tun")
		// A delayed peer's packets arrive on one device and are answered through another.
		host.Sysctls = map[string]string{"net.ipv4.conf.all.rp_filter": "2"}
	}
	if l.needs(cluster.DiskControl) {
		device("/dev/fuse")
		host.SecurityOpt = append(host.SecurityOpt, "apparmor=unconfined") // the default profile forbids every mount
	}
	return host
}

// capabilities are the sidecar's.
func (l layout) capabilities() []string {
	var needed []string
	add := func(when bool, names ...string) {
		if when {
			needed = append(needed, names...)
		}
	}
	add(l.needs(cluster.PacketFilter) || l.needs(cluster.ConnectionCut), "NET_ADMIN")
	add(l.needs(cluster.PacketDelay), "NET_ADMIN", "NET_RAW")
	add(l.needs(cluster.DiskControl), "SYS_ADMIN")
	add(l.needs(cluster.ConnectionCut) || l.needs(cluster.ClockControl) && !l.server.builtIn, "SYS_PTRACE")
	add(l.image.Foreign, append(slices.Collect(maps.Keys(entrypointCapabilities)), "KILL")...)
	slices.Sort(needed)
	return slices.Compact(needed)
}

func (l layout) setup(node int, peers []netip.Addr) (sidecar.Setup, error) {
	p, dirs := l.server.profile, l.dirs()
	setup := sidecar.Setup{
		Trace: l.spec.Trace != nil, Node: node, Peers: peers, Needs: slices.Compact(slices.Sorted(slices.Values(l.spec.Needs))), Seed: l.spec.Seed + uint64(node),
		Withheld: withheld, Quorum: l.spec.Nodes-l.spec.Observers > 1, ConfigFile: p.ConfigFile, IdleStart: cmp.Or(p.IdleStart, idleStart),
		Self: l.image.Self, Command: l.command(), User: l.image.User, OwnClock: l.server.builtIn,
		Env: []string{fmt.Sprint("ZOO_MY_ID=", node)},
		Files: map[string]string{
			p.ConfigFile:                      l.zooConfig(node, peers),
			path.Join(dirs[0].Volume, "myid"): fmt.Sprintln(node),
		},
		Dirs: dirs, LogGlob: p.Logs, SnapshotGlob: p.Snapshots, EpochFile: p.EpochFile, Ignore: p.IgnoreLog, Status: p.Status,
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		setup.Env = append(setup.Env, name+"="+p.Env[name])
	}
	if options := l.javaOptions(); options != "" {
		setup.Env = append(setup.Env, javaOptionsVariable+"="+options)
	}
	if l.image.Foreign {
		setup.Capabilities = slices.Collect(maps.Values(entrypointCapabilities))
	}
	if l.spec.Trace != nil {
		setup.Traced = p.LoggedEvents()
	}
	if p.ConfigTemplate == "" {
		return setup, nil
	}
	var err error
	setup.Files[p.ConfigFile], err = p.RenderConfig(node, peers, l.settings(node, peers))
	return setup, err
}

// javaOptionsVariable is read by every JVM, whatever script starts it.
const javaOptionsVariable = "JAVA_TOOL_OPTIONS"

// javaOptions adds to the image's or the profile's the settings that the server reads only from -D. It is empty if there are none.
func (l layout) javaOptions() string {
	p := l.server.profile
	settings := map[string]string{}
	maps.Copy(settings, p.Config)
	maps.Copy(settings, l.spec.Config)
	var options []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if slices.ContainsFunc(p.Properties, func(pattern string) bool {
			matched, _ := path.Match(pattern, key)
			return matched
		}) {
			options = append(options, "-D"+key+"="+settings[key])
		}
	}
	if options == nil {
		return ""
	}
	inherited := p.Env[javaOptionsVariable]
	for _, variable := range l.image.Env {
		if value, found := strings.CutPrefix(variable, javaOptionsVariable+"="); found {
			inherited = cmp.Or(inherited, value)
		}
	}
	return strings.TrimSpace(inherited + " " + shellescape.QuoteCommand(options)) // the JVM reads quotes as a shell does
}

func (l layout) command() []string {
	switch {
	case len(l.server.profile.Command) > 0:
		return l.server.profile.Command
	case l.image.Foreign:
		return l.image.Command
	}
	return append(slices.Clone(l.image.Command), l.server.profile.ConfigFile)
}
