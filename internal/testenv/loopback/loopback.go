// Package loopback runs an ensemble of zabd or Apache ZooKeeper as processes on
// 127.0.0.1, for tests and benchmarks. Nodes are numbered from 1.
package loopback

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/zabotage/zabotage/internal/rawclient"
)

// ApacheJar is where Debian's package zookeeper puts the server. Its manifest names the other jars.
const ApacheJar = "/usr/share/java/zookeeper.jar"

const (
	pollInterval = 5 * time.Millisecond
	// startLimit allows for a JVM on a crowded machine.
	startLimit = 3 * time.Minute
)

// Server is a command that takes the path of zoo.cfg as its last argument.
type Server struct {
	Command []string
	// Env is added to this process's environment.
	Env []string
}

// Apache is Debian's Apache ZooKeeper.
func Apache(jvmFlags ...string) Server {
	return Server{Command: slices.Concat([]string{"java"}, jvmFlags, []string{"-cp", ApacheJar, "org.apache.zookeeper.server.quorum.QuorumPeerMain"})}
}

// Options describe an ensemble.
type Options struct {
	Server Server
	// Dir gets a folder for each node.
	Dir string
	// Nodes counts all servers, and one is standalone. The last Observers do not vote.
	Nodes, Observers int
	// Config is added to each zoo.cfg. A value of FreePort stands for a port of the node's own.
	Config map[string]string
}

// FreePort is a value for Options.Config. Ensemble.Address finds the port that was chosen.
const FreePort = "<free port>"

// Ensemble is a set of servers. It is for one goroutine.
type Ensemble struct {
	server Server
	nodes  []*node
	ports  reservations
}

type node struct {
	dir     string
	ports   map[string]int // by key
	process *os.Process
	// exited is closed once state is set.
	exited chan struct{}
	state  *os.ProcessState
}

// Start starts an ensemble, and waits until every node serves.
func Start(ctx context.Context, opts Options) (*Ensemble, error) {
	e := &Ensemble{server: opts.Server}
	err := e.configure(opts)
	for _, id := range e.IDs() {
		if err == nil {
			err = e.Launch(id)
		}
	}
	if err == nil {
		_, err = e.AwaitLeader(ctx)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (e *Ensemble) configure(opts Options) error {
	keys := map[string]string{
		"tickTime": "2000", "initLimit": "10", "syncLimit": "5", "maxClientCnxns": "0", "admin.enableServer": "false",
		"4lw.commands.whitelist": "*", "clientPortAddress": "127.0.0.1", "clientPort": FreePort,
	}
	for id := 1; id <= opts.Nodes; id++ {
		n := &node{dir: filepath.Join(opts.Dir, "node"+strconv.Itoa(id)), ports: map[string]int{"quorumPort": e.ports.take()}}
		e.nodes = append(e.nodes, n)
		role := "participant"
		if id > opts.Nodes-opts.Observers {
			role = "observer"
		}
		if opts.Nodes > 1 {
			keys["server."+strconv.Itoa(id)] = fmt.Sprintf("127.0.0.1:%d:%d:%s", n.ports["quorumPort"], e.ports.take(), role)
		}
	}
	maps.Copy(keys, opts.Config)
	for i, n := range e.nodes {
		var text strings.Builder
		fmt.Fprintf(&text, "dataDir=%s\n", e.DataDir(i+1))
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			value := keys[key]
			if value == FreePort {
				n.ports[key] = e.ports.take()
				value = strconv.Itoa(n.ports[key])
			}
			fmt.Fprintf(&text, "%s=%s\n", key, value)
		}
		if err := errors.Join(e.Wipe(i+1), os.WriteFile(e.ConfigFile(i+1), []byte(text.String()), 0o600)); err != nil {
			return err
		}
	}
	return e.ports.err
}

// IDs lists the nodes.
func (e *Ensemble) IDs() []int {
	ids := make([]int, len(e.nodes))
	for i := range ids {
		ids[i] = i + 1
	}
	return ids
}

// Address is where a node listens for key: "clientPort", "quorumPort", or one that was given as FreePort.
func (e *Ensemble) Address(id int, key string) string {
	return "127.0.0.1:" + strconv.Itoa(e.nodes[id-1].ports[key])
}

// Addresses are the client ports, in node order.
func (e *Ensemble) Addresses() []string {
	var addresses []string
	for _, id := range e.IDs() {
		addresses = append(addresses, e.Address(id, "clientPort"))
	}
	return addresses
}

// DataDir is a node's dataDir.
func (e *Ensemble) DataDir(id int) string { return filepath.Join(e.nodes[id-1].dir, "data") }

// ConfigFile is a node's zoo.cfg.
func (e *Ensemble) ConfigFile(id int) string { return filepath.Join(e.nodes[id-1].dir, "zoo.cfg") }

func (n *node) logFile() string { return filepath.Join(n.dir, "server.log") }

// Log is all that a node has printed, across its restarts.
func (e *Ensemble) Log(id int) string {
	text, _ := os.ReadFile(e.nodes[id-1].logFile()) // missing until the first start
	return string(text)
}

// PID is the id of a running node's process.
func (e *Ensemble) PID(id int) int { return e.nodes[id-1].process.Pid }

// Wipe empties a stopped node's dataDir, except for myid.
func (e *Ensemble) Wipe(id int) error {
	dir := e.DataDir(id)
	return errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "myid"), fmt.Appendln(nil, id), 0o600))
}

// Use has later launches run another server, and returns the one before.
func (e *Ensemble) Use(server Server) (previous Server) {
	previous, e.server = e.server, server
	return previous
}

// Launch starts a node unless it is running, and does not wait for it to serve.
func (e *Ensemble) Launch(id int) error {
	n := e.nodes[id-1]
	if n.process != nil {
		return nil
	}
	log, err := os.OpenFile(n.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(e.server.Command[0], slices.Concat(e.server.Command[1:], []string{e.ConfigFile(id)})...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = append(os.Environ(), e.server.Env...), log, log, diesWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	n.process, n.exited = cmd.Process, make(chan struct{})
	go func() {
		_ = cmd.Wait() // the state says how it ended
		n.state = cmd.ProcessState
		close(n.exited)
	}()
	return nil
}

// Stop sends a node a signal, or none if that is zero, and waits for its end.
// It returns the exit code, which is -1 after a kill or if the node was not running.
func (e *Ensemble) Stop(id int, signal syscall.Signal) int {
	n := e.nodes[id-1]
	if n.process == nil {
		return -1
	}
	_ = n.process.Signal(signal) // fails only if it has ended
	<-n.exited
	n.process = nil
	return n.state.ExitCode()
}

// Kill is kill -9.
func (e *Ensemble) Kill(id int) { e.Stop(id, syscall.SIGKILL) }

// Close kills the nodes, and leaves their files.
func (e *Ensemble) Close() {
	for _, id := range e.IDs() {
		e.Kill(id)
	}
	e.ports.release()
}

// AwaitServing waits until a node serves, and returns its mode as srvr names it.
func (e *Ensemble) AwaitServing(ctx context.Context, id int) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for n := e.nodes[id-1]; ; {
		if mode := e.mode(ctx, id); mode != "" {
			return mode, nil
		}
		select {
		case <-time.After(pollInterval):
		case <-n.exited:
			return "", fmt.Errorf("node %d ended (%v), having logged:\n%s", id, n.state, e.Log(id))
		case <-ctx.Done():
			return "", fmt.Errorf("node %d does not serve: %w", id, ctx.Err())
		}
	}
}

// mode gives up early, because Apache can leave a word unanswered while it starts.
func (e *Ensemble) mode(ctx context.Context, id int) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	answer, _ := rawclient.Word(ctx, e.Address(id, "clientPort"), "srvr") // no answer is no mode
	return rawclient.ParseSrvr(answer).Mode
}

// AwaitLeader waits until every running node serves, and returns the one that leads.
func (e *Ensemble) AwaitLeader(ctx context.Context) (int, error) {
	for {
		var leaders []int
		for i, n := range e.nodes {
			if n.process == nil {
				continue
			}
			mode, err := e.AwaitServing(ctx, i+1)
			if err != nil {
				return 0, err
			}
			if mode == "leader" || mode == "standalone" {
				leaders = append(leaders, i+1)
			}
		}
		if len(leaders) == 1 {
			return leaders[0], nil
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}
