package clock

import (
	"cmp"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/processes"
)

const (
	// checkEvery is how long a new process may see the true time.
	checkEvery = 20 * time.Millisecond
	// attempts bounds the wait for a moment at which no thread is reading a clock.
	attempts = 200
)

// Server is the processes whose clock a Patcher skews.
type Server interface {
	// Group is their process group, or zero if there are none.
	Group() int
	// Frozen calls do while none of them runs, if there are any.
	Frozen(do func(group int))
	// Paused reports whether they are stopped for the time being.
	Paused() bool
}

// Patcher skews a server's clock from outside, by rewriting its vDSO: the code,
// lent by the kernel to each process, through which programs read the time.
//
// The monotonic clock moves only for Go programs. Others, the JVM among them,
// hand the kernel deadlines on that clock, and would oversleep or spin.
type Patcher struct {
	server Server

	mu    sync.Mutex
	model model
	// wallSince is model.Since on the wall clock.
	wallSince time.Duration
	// postponed says that a paused server has yet to get the model.
	postponed bool
}

// NewPatcher first proves itself on a command that runs Witness.
func NewPatcher(server Server, witness *exec.Cmd) (*Patcher, error) {
	if runtime.GOARCH != "amd64" {
		return nil, fmt.Errorf("a clock can be skewed from outside only on x86-64, and this is %s", runtime.GOARCH)
	}
	if err := probe(witness); err != nil {
		return nil, err
	}
	p := &Patcher{server: server}
	go p.keep()
	return p, nil
}

// probe skews a witness, and hears what time it then sees.
func probe(witness *exec.Cmd) error {
	ask, err := witness.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := witness.StdoutPipe()
	if err != nil {
		return err
	}
	witness.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := witness.Start(); err != nil {
		return err
	}
	defer func() {
		_ = witness.Process.Kill()
		_ = witness.Wait()
	}()
	var before, after int64
	if _, err := fmt.Fscanln(answers, &before); err != nil {
		return err
	}
	p := &Patcher{server: lone(witness.Process.Pid)}
	if err := p.Set(cluster.Skew{Offset: time.Hour}); err != nil {
		return err
	}
	ask.Close()
	if _, err := fmt.Fscanln(answers, &after); err != nil || time.Duration(after-before) < time.Hour {
		return errors.Join(errors.New("a process did not notice that its vDSO was patched"), err)
	}
	return nil
}

// Witness prints the time, and again when its input ends.
func Witness() {
	fmt.Println(time.Now().UnixNano())
	_, _ = io.Copy(io.Discard, os.Stdin)
	fmt.Println(time.Now().UnixNano())
}

// lone is a process group that nobody else signals.
type lone int

func (l lone) Group() int { return int(l) }

func (lone) Paused() bool { return false }

func (l lone) Frozen(do func(group int)) {
	_ = syscall.Kill(-int(l), syscall.SIGSTOP)
	if processes.AwaitStopped(int(l)) {
		do(int(l))
	}
	_ = syscall.Kill(-int(l), syscall.SIGCONT)
}

// Set returns once the running server sees the skew.
func (p *Patcher) Set(skew cluster.Skew) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.model, p.wallSince = p.model.with(skew, trueMonotonic()), time.Duration(time.Now().UnixNano())
	return p.apply()
}

// keep patches each new process, since a restart or an exec brings a fresh vDSO.
func (p *Patcher) keep() {
	for range time.Tick(checkEvery) {
		p.mu.Lock()
		if p.skewed() || p.postponed {
			_ = p.apply() // Measure will show a failure
		}
		p.mu.Unlock()
	}
}

func (p *Patcher) skewed() bool { return p.model.Wall != 0 || p.model.DriftPPM != 0 }

func (p *Patcher) wall() term {
	return term{Since: p.wallSince, Shift: p.model.Wall, DriftPPM: p.model.DriftPPM}
}

// stale returns the vDSOs in a process group that do not follow the model. The caller closes them.
func (p *Patcher) stale(group int) (found []*vdso) {
	if group == 0 {
		return nil
	}
	for _, process := range processes.Members(group) {
		v, err := openVDSO(process)
		if err != nil {
			continue // it is ending, or between two programs
		}
		if old, patched := v.installed(); patched && old.Wall != p.wall() || !patched && p.skewed() {
			found = append(found, v)
		} else {
			v.close()
		}
	}
	return found
}

var errBusy = errors.New("the server was reading its clock at every attempt to skew it")

func (p *Patcher) apply() (err error) {
	p.postponed = false
	for range attempts {
		stale := p.stale(p.server.Group())
		if len(stale) == 0 {
			return nil
		}
		for _, v := range stale {
			v.close()
		}
		err = errBusy
		p.server.Frozen(func(group int) { err = p.patch(group) })
		if errors.Is(err, errBusy) && p.server.Paused() {
			p.postponed = true // it stopped in mid-reading
			return nil
		}
		if err != nil && !errors.Is(err, errBusy) && p.server.Group() != 0 {
			return fmt.Errorf("patch the vDSO: %w", err)
		}
		time.Sleep(time.Millisecond)
	}
	return errBusy
}

// patch brings a stopped process group up to date.
func (p *Patcher) patch(group int) (err error) {
	for _, v := range p.stale(group) {
		if v.inUse() {
			err = cmp.Or(err, errBusy)
		} else {
			err = cmp.Or(v.install(p.termsFor(v)), err)
		}
		v.close()
	}
	return err
}

func (p *Patcher) termsFor(v *vdso) terms {
	next := terms{Wall: p.wall()}
	if _, err := buildinfo.ReadFile(fmt.Sprintf("/proc/%d/exe", v.process.PID)); err != nil {
		return next
	}
	// The process's monotonic clock carries on from where it stands, or from later.
	old, _ := v.installed()
	before := model{Since: old.Monotonic.Since, Wall: old.Wall.Shift, Monotonic: old.Monotonic.Shift, DriftPPM: old.Monotonic.DriftPPM}
	after := before.with(cluster.Skew{Offset: p.model.Wall, DriftPPM: p.model.DriftPPM}, trueMonotonic())
	next.Monotonic = term{Since: after.Since, Shift: after.Monotonic, DriftPPM: after.DriftPPM}
	return next
}

// Measure reads the terms back from the running server's memory.
func (p *Patcher) Measure() (time.Duration, bool) {
	group := p.server.Group()
	if group == 0 {
		return 0, false
	}
	process, err := procfs.NewProc(group)
	if err != nil {
		return 0, false
	}
	v, err := openVDSO(process)
	if err != nil {
		return 0, false
	}
	defer v.close()
	in, _ := v.installed()
	drift := model{Since: in.Wall.Since, DriftPPM: in.Wall.DriftPPM}.drift(time.Duration(time.Now().UnixNano()))
	return in.Wall.Shift + drift, true
}
