package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
	"github.com/zabotage/zabotage/cluster/docker/internal/image"
)

// Finding is the outcome of one of Doctor's probes.
type Finding struct {
	Name string
	// Detail says what works, or what would.
	Detail string
	// Problem is nil if it works. Otherwise Remedy, if any, says how to get it.
	Problem error
	Remedy  string
	// Optional says that only runs against other servers need it.
	Optional bool
}

type mechanismProbe struct {
	mechanism    cluster.Mechanism
	uses, remedy string
}

const outsideClockRemedy = "It takes an x86-64 engine whose kernel lets a process write to another's memory (no proc_mem.force_override=never or =ptrace, and kernel.yama.ptrace_scope below 3)."

var mechanismProbes = []mechanismProbe{
	{cluster.PacketFilter, "partition, loss", "The engine's kernel needs nftables: modprobe -a nf_tables nft_reject_ipv4 nft_numgen."},
	{cluster.PacketDelay, "delay", "The engine's machine needs /dev/net/tun: modprobe tun."},
	{cluster.ConnectionCut, "cut", "The engine needs Linux 5.6 or later and to let a container have SYS_PTRACE, or else CONFIG_INET_DIAG_DESTROY and modprobe tcp_diag."},
	{cluster.ClockControl, "clock", outsideClockRemedy},
	{cluster.DiskControl, "power-loss, disk-slow, disk-full, disk-error", "The engine's machine needs /dev/fuse (modprobe fuse), and must let a container have SYS_ADMIN with apparmor=unconfined."},
	{cluster.Triggers, "faults that wait for an event", "Raise fs.inotify.max_user_instances on the engine's machine."},
}

// Doctor tries the engine, opts.Server and each mechanism, in containers of its own.
// It stops at a problem that would hide the rest. Its error is for a bad opts.Server, or the end of ctx.
func Doctor(ctx context.Context, opts Options) ([]Finding, error) {
	server, err := resolveServer(opts.Server)
	if err != nil {
		return nil, err
	}
	e, err := engine.Connect(ctx)
	if err != nil {
		return []Finding{{Name: "engine", Problem: err}}, ctx.Err()
	}
	e.Close()
	findings := []Finding{{Name: "engine", Detail: fmt.Sprintf("%s %s on linux/%s, at %s", e.Product, e.Version, e.Arch, e.Host)}}

	var all []cluster.Mechanism
	for _, probe := range mechanismProbes {
		all = append(all, probe.mechanism)
	}
	// Only an ensemble shows whether a server reads the configuration that it is given.
	const nodes = 2
	// Mostly everything works, and one start proves it.
	tried, err := tryNodes(ctx, server, opts, nodes, all...)
	allWork := err == nil
	if !allWork && !errors.As(err, new(unfit)) {
		tried, err = tryNodes(ctx, server, opts, nodes)
	}
	if err != nil {
		return append(findings, Finding{Name: "server", Problem: err}), ctx.Err()
	}
	findings = append(findings, Finding{Name: "server", Detail: tried.reachedBy()})
	for _, probe := range mechanismProbes {
		finding := Finding{Name: string(probe.mechanism), Detail: probe.uses, Remedy: probe.remedy}
		if !allWork {
			_, finding.Problem = tryNodes(ctx, server, opts, 1, probe.mechanism)
		}
		findings = append(findings, finding)
	}
	if server.builtIn {
		findings = append(findings, tryOutsideClock(ctx, server, opts), findApache())
	}
	return findings, ctx.Err()
}

// serveTimeout is how long a server that is busy may take to serve.
const serveTimeout = time.Minute

// unfit is a failure that no mechanism is to blame for.
type unfit struct{ error }

// verdictless is a monitor that only waits for the cluster to fail.
type verdictless struct{ cancel context.CancelCauseFunc }

func (verdictless) RoleChanged(time.Duration, int, cluster.Status) {}
func (verdictless) Exited(time.Duration, int, string)              {}
func (verdictless) InvariantBroken(time.Duration, string, string)  {}
func (m verdictless) Failed(cause error)                           { m.cancel(unfit{cause}) }

// tryNodes starts an ensemble, whose sidecars prove the mechanisms, and waits for it to serve under one leader.
// It returns the ensemble closed.
func tryNodes(ctx context.Context, server server, opts Options, nodes int, needs ...cluster.Mechanism) (tried *ensemble, err error) {
	waiting, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	e, err := start(ctx, cluster.Spec{Nodes: nodes, Needs: needs, Monitor: verdictless{fail}, Config: map[string]string{"tickTime": "500"}}, server, opts)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, e.Close(ctx)) }()
	for deadline := time.Now().Add(serveTimeout); ; {
		var roles []cluster.Role
		for _, n := range e.nodes {
			roles = append(roles, n.status(waiting).Role)
		}
		down := slices.Index(roles, cluster.Down)
		if slices.Equal(slices.Sorted(slices.Values(roles)), append(slices.Repeat([]cluster.Role{cluster.Follower}, nodes-1), cluster.Leader)) {
			break
		}
		if e.scheduler.Sleep(waiting, 50*time.Millisecond) != nil {
			return nil, context.Cause(waiting)
		}
		if down >= 0 || time.Now().After(deadline) {
			lines, _ := e.Logs(ctx, max(down, 0)+1)
			if len(lines) == 0 {
				return nil, fmt.Errorf("the servers are %v, and have logged nothing", roles)
			}
			return nil, fmt.Errorf("the servers are %v, and last logged: %s", roles, lines[len(lines)-1].Text)
		}
	}
	return e, nil
}

func (e *ensemble) reachedBy() string {
	path := "a port on 127.0.0.1"
	if e.nodes[0].tunnelled {
		path = "a tunnel through the Docker API"
	}
	return fmt.Sprintf("%s %s, reached by %s", e.Server().Name, e.Server().Version, path)
}

// tryOutsideClock treats the built-in server as it would any other binary.
func tryOutsideClock(ctx context.Context, builtIn server, opts Options) Finding {
	plain := server{profile: builtIn.profile, build: func(ctx context.Context, b *image.Builder) (image.Node, error) {
		node, err := builtIn.build(ctx, b)
		node.Command = node.Plain()
		return node, err
	}}
	_, err := tryNodes(ctx, plain, opts, 1, cluster.ClockControl)
	return Finding{Name: "outside-clock", Detail: "clock, on any server but the built-in one", Problem: err, Remedy: outsideClockRemedy, Optional: true}
}

func findApache() Finding {
	apache, err := image.FindApache("")
	finding := Finding{Name: "apache", Detail: "--server apache", Problem: err, Optional: true}
	if err == nil {
		finding.Detail = fmt.Sprintf("%s, with the Java in %s", apache.Jars[0], apache.JavaHome)
	}
	return finding
}
