package docker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
	"github.com/zabotage/zabotage/cluster/docker/internal/image"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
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
	{cluster.ConnectionCut, "cut", "The engine's kernel needs CONFIG_INET_DIAG_DESTROY, and modprobe tcp_diag."},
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
	findings := []Finding{{Name: "engine", Detail: fmt.Sprintf("Docker %s on linux/%s, at %s", e.Version, e.Arch, e.Host)}}

	var all []cluster.Mechanism
	for _, probe := range mechanismProbes {
		all = append(all, probe.mechanism)
	}
	// Mostly everything works, and one container proves it.
	detail, err := tryNode(ctx, server, opts, all...)
	allWork := err == nil
	if !allWork {
		detail, err = tryNode(ctx, server, opts)
	}
	if findings = append(findings, Finding{Name: "server", Detail: detail, Problem: err}); err != nil {
		return findings, ctx.Err()
	}
	for _, probe := range mechanismProbes {
		finding := Finding{Name: string(probe.mechanism), Detail: probe.uses, Remedy: probe.remedy}
		if !allWork {
			_, finding.Problem = tryNode(ctx, server, opts, probe.mechanism)
		}
		findings = append(findings, finding)
	}
	if server.builtIn {
		findings = append(findings, tryOutsideClock(ctx, server, opts), findApache())
	}
	return findings, ctx.Err()
}

// serveTimeout is how long a lone server may take to serve.
const serveTimeout = time.Minute

// tryNode starts one node, whose sidecar proves the mechanisms, and waits for it to serve.
func tryNode(ctx context.Context, server server, opts Options, needs ...cluster.Mechanism) (detail string, err error) {
	e, err := start(ctx, cluster.Spec{Nodes: 1, Needs: needs}, server, opts)
	if err != nil {
		return "", err
	}
	defer func() {
		if closeErr := e.Close(ctx); err == nil {
			err = closeErr
		}
	}()
	waiting, cancel := context.WithTimeout(ctx, serveTimeout)
	defer cancel()
	for status := e.Status(waiting, 1); !status.Serving(); status = e.Status(waiting, 1) {
		if status.Role == cluster.Down || e.scheduler.Sleep(waiting, 50*time.Millisecond) != nil {
			lines, _ := e.Logs(ctx, 1)
			if len(lines) == 0 {
				return "", fmt.Errorf("the server is %s, and has logged nothing", status.Role)
			}
			return "", fmt.Errorf("the server is %s, and last logged: %s", status.Role, lines[len(lines)-1].Text)
		}
	}
	path := "a port on 127.0.0.1"
	if e.nodes[0].tunnelled {
		path = "a tunnel through the Docker API"
	}
	return fmt.Sprintf("%s %s, reached by %s", e.Server().Name, e.Server().Version, path), nil
}

// tryOutsideClock treats the built-in server as it would any other binary.
func tryOutsideClock(ctx context.Context, builtIn server, opts Options) Finding {
	plain := server{profile: builtIn.profile, build: func(ctx context.Context, b *image.Builder) (image.Node, error) {
		node, err := builtIn.build(ctx, b)
		node.Command = append(slices.Clone(node.Self), sidecar.PartEntrypoint)
		return node, err
	}}
	_, err := tryNode(ctx, plain, opts, cluster.ClockControl)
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
