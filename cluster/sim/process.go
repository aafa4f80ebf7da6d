package sim

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zabd/streams"
	"github.com/zabotage/zabotage/sched"
)

// process is one life of a server, from its start to its death.
//
// A dead process is not unwound. Whatever of its code is under way runs to its
// end, with every effect ignored and every file-system call refused.
type process struct {
	*machine
	// node and board are nil until it has booted, and once it is dead.
	node   *server.Node
	board  *streams.Board
	status cluster.Status

	paused, stopping, dead bool
	// thawed wakes the jobs that met a pause, and settled whoever waits for a job's end.
	thawed  []sched.Signal
	settled sched.Signal

	// inputs wait for the next turn, and spare is the slice that they use after it.
	inputs, spare []input
	inTurn        bool
	busyUntil     time.Duration
	timer         *sched.Timer
	// due is when the timer fires.
	due time.Duration

	jobs, snapshotJobs int
	connections        uint16
	// renamedEpoch is set until the directory is synced.
	renamedEpoch bool
	// peers is indexed by server id.
	peers []peer
	// fuses are the reflexes that wait for a few more steps.
	fuses []*trigger
	// inspected is the inspector's last connection here, and expectsInspector is set while another is opening.
	inspected        *tenure
	expectsInspector bool

	// The rest is what the invariants know of it.
	chores     chores
	filing     filing
	allegiance allegiance
	lastMark   server.Mark
	// looking says that its last status had neither a leader nor an office.
	looking bool
	// changedAt is when it last proposed a change of membership, by its own clock.
	changedAt time.Duration
	// upsetAt is when it last booted, woke or had its clock set, and slowAt when its disk was last slow.
	upsetAt, slowAt time.Duration
	// writingSince is when the log's job began, if one is under way.
	writingSince  time.Duration
	strandedLooks int
}

// input is something that a node must be told in a turn.
type input interface{ tell(*server.Node) }

const never = time.Duration(1<<63 - 1)

func newProcess(m *machine) *process {
	v := m.cluster.scheduler
	p := &process{
		machine: m, settled: v.NewSignal(), due: never, peers: make([]peer, len(m.cluster.network.hosts)),
	}
	p.timer = v.NewTimer(p.turn)
	return p
}

func (p *process) listening() bool { return p.host.listener == p }

func (p *process) boot() {
	log := slog.New(&logHandler{process: p})
	board := streams.NewBoard(streams.Options{MaxFrame: p.config.MaxFrame, OutputBytes: p.config.OutputBytes, Log: log, Complain: log.Warn})
	environment := server.Environment{
		Driver: &driver{board, p}, Observer: (*observer)(p), Topology: (*topology)(p), FS: p.mount(), Entropy: p.dice, Log: log,
	}
	node, err := server.Open(p.config, environment, p.clock.read(p.cluster.now()))
	if err != nil {
		p.exit(err.Error())
	}
	if p.dead {
		return
	}
	board.Node, p.node, p.board, p.host.listener = node, node, board, p
	p.upsetAt = p.cluster.now()
	// Where the membership can change, the node says whom it wants.
	p.seek(func(int) bool { return !p.config.Reconfig })
	p.turnBy(p.cluster.now())
}

// background runs work as a task, in which file-system calls take time.
func (p *process) background(work func()) {
	p.jobs++
	p.cluster.scheduler.Go(func() {
		defer func() {
			p.jobs--
			p.settled.Raise()
		}()
		defer p.exitOnPanic()
		work()
	})
}

// post queues an input, for a turn that starts once the node is no longer busy.
func (p *process) post(in input) {
	if !p.dead {
		p.inputs = append(p.inputs, in)
		p.turnBy(max(p.cluster.now(), p.busyUntil))
	}
}

func (p *process) turnBy(at time.Duration) {
	if at < p.due && !p.inTurn && !p.dead {
		p.due = at
		p.timer.Reset(at - p.cluster.now())
	}
}

func (p *process) turn() {
	p.due = never
	if p.paused || p.stopping || p.node == nil {
		return
	}
	defer p.exitOnPanic()
	now := p.cluster.now()
	inputs := p.inputs
	p.inputs, p.inTurn = p.spare[:0], true
	reading := p.clock.read(now)
	p.chores.beginTurn(p.node, reading.Monotonic, p.config.Tick)
	p.node.Advance(reading)
	p.board.Begin()
	for _, in := range inputs {
		if !p.dead {
			in.tell(p.node)
		}
	}
	if p.dead {
		return
	}
	board, wake := p.board, p.node.Flush()
	board.Settle()
	p.cluster.promises.checkDisk(p)
	p.spare, p.inTurn = inputs, false
	p.busyUntil = now + 1 + p.dice.upTo(p.cluster.options.TurnTime)
	if len(p.inputs) > 0 || board.HasNews() {
		p.turnBy(p.busyUntil)
	} else {
		p.turnBy(max(p.busyUntil, p.clock.when(now, wake)))
	}
}

func (p *process) pause() bool {
	changed := !p.paused
	p.paused = true
	p.cluster.progress.disturbed()
	return changed
}

// resume delivers what has gathered in any order, and maybe after the node has
// seen the time, as a real server's threads race when they wake.
func (p *process) resume() bool {
	if !p.paused {
		return false
	}
	p.paused, p.upsetAt = false, p.cluster.now()
	p.cluster.progress.disturbed()
	for _, signal := range p.thawed {
		signal.Raise()
	}
	p.thawed = nil
	p.dice.Shuffle(len(p.inputs), func(i, j int) { p.inputs[i], p.inputs[j] = p.inputs[j], p.inputs[i] })
	first := p.dice.IntN(len(p.inputs) + 1)
	late := slices.Clone(p.inputs[first:])
	p.inputs = p.inputs[:first]
	p.cluster.scheduler.AfterFunc(1+p.dice.upTo(p.cluster.options.TurnTime), func() {
		for _, in := range late {
			p.post(in)
		}
	})
	p.turnBy(p.cluster.now())
	return true
}

// shutDown is the orderly part of a stop. It gives up when ctx ends.
func (p *process) shutDown(ctx context.Context) {
	p.stopping, p.host.listener = true, nil
	for _, s := range p.host.sockets {
		s.close()
	}
	if node := p.node; p.awaitJobs(ctx) {
		// A disk that fails now changes nothing: the process was asked to end.
		p.background(func() {
			if status := node.Status(); status.Role != server.Looking {
				p.chores.closedWith = status.Zxid
			}
			p.chores.closed = node.Close() == nil
		})
		p.awaitJobs(ctx)
	}
}

func (p *process) awaitJobs(ctx context.Context) bool {
	for p.jobs > 0 && !p.dead {
		if p.settled.Wait(ctx) != nil {
			return false
		}
	}
	return !p.dead
}

func (p *process) kill() {
	if p.dead {
		return
	}
	for path, taken := range map[string]bool{
		pathCrashInBoot:     p.node == nil,
		pathCrashInTurn:     p.inTurn,
		pathCrashInSnapshot: p.snapshotJobs > 0,
		pathCrashInDiskJob:  p.node != nil && p.jobs > p.snapshotJobs,
	} {
		if taken {
			p.cluster.reached[path]++
		}
	}
	p.cluster.promises.lastCensus(p)
	p.cluster.promises.drill(p)
	p.die()
}

func (p *process) die() {
	p.setStatus(cluster.Status{Role: cluster.Down})
	p.dead, p.process, p.host.listener = true, nil, nil
	p.timer.Stop()
	p.cluster.progress.disturbed()
	for _, s := range p.host.sockets {
		// A socket that is closed with unread data is reset, and drops what it had yet to send.
		if s.open() && p.dice.percent(50) {
			s.loseSomeUnsent()
		}
		s.close()
	}
	for _, signal := range p.thawed {
		signal.Raise()
	}
	p.settled.Raise()
	// Sockets and triggers may point here for long, and must not keep the server's tree and log alive.
	p.node, p.inputs, p.spare, p.board = nil, nil, nil, nil
}

// exit ends a process that was not told to.
func (p *process) exit(detail string) {
	if !p.dead {
		p.log.add(logEntry{at: p.cluster.now(), text: "exited: " + detail})
		p.die()
		p.cluster.monitor.Exited(p.cluster.now(), p.config.ID, detail)
	}
}

func (p *process) exitOnPanic() {
	if cause := recover(); cause != nil && !p.cluster.scheduler.Unwinding() {
		p.exit(fmt.Sprintf("panic: %v\n%s", cause, serverStack()))
	}
}

// serverStack describes a panic's stack without the addresses and directories
// of debug.Stack, which would make two runs of one seed differ.
func serverStack() string {
	const ownFrames = 3
	callers := make([]uintptr, 40)
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	var text strings.Builder
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		name := path.Base(frame.Function)
		if strings.HasPrefix(name, "sched.") {
			break
		}
		if !strings.HasPrefix(name, "runtime.") {
			fmt.Fprintf(&text, "\n%s (%s:%d)", name, path.Base(frame.File), frame.Line)
		}
	}
	return text.String()
}

func (p *process) setStatus(status cluster.Status) {
	if status != p.status && !p.dead {
		if p.status.Serving() {
			p.lastServed = p.cluster.now()
		}
		p.status = status
		p.cluster.monitor.RoleChanged(p.cluster.now(), p.config.ID, status)
	}
}
