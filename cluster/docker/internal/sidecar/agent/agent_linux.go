package agent

import (
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/clock"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/faultfs"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/netfault"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/supervisor"
	"github.com/zabotage/zabotage/cluster/internal/tripwire"
)

// agent answers the harness's calls. Its exported methods have the form that net/rpc asks for.
type agent struct {
	started    time.Time
	reports    chan<- sidecar.Report
	greeting   net.Listener
	stalls     stallMeter
	clientPort atomic.Int64

	// Setup makes the rest.
	setup    sidecar.Setup
	server   *supervisor.Supervisor
	roles    *roleWatcher
	triggers *triggers
	tracer   *tripwire.Tracer
	network  *netfault.Network
	clock    clock.Skewer
	disk     *faultfs.Disk
}

func newAgent(reports chan<- sidecar.Report) *agent {
	return &agent{started: time.Now(), reports: reports}
}

func (a *agent) now() time.Duration { return time.Since(a.started) }

func (a *agent) port() int { return int(a.clientPort.Load()) }

func (a *agent) report(r sidecar.Report) {
	r.At = a.now()
	a.reports <- r
}

func (a *agent) Hello(clientPort int, hello *sidecar.Hello) (err error) {
	a.clientPort.Store(int64(clientPort))
	hello.Protocol = sidecar.Protocol
	hello.Address, _, err = netfault.OwnAddress()
	return err
}

func (a *agent) Now(_ sidecar.None, now *time.Duration) error {
	*now = a.now()
	return nil
}

func (a *agent) Greet(text string, _ *sidecar.None) error {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(a.port()))
	if err != nil {
		return err
	}
	a.greeting = listener
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, text)
			// A reset leaves nothing on the port to stand in the server's way.
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.(*net.TCPConn).SetLinger(0)
			conn.Close()
		}
	}()
	return nil
}

func (a *agent) Act(action sidecar.Action, changed *bool) (err error) {
	if action == sidecar.Start {
		if err := a.rejoin(); err != nil {
			return err
		}
	}
	*changed, err = a.server.Act(action)
	return err
}

func (a *agent) Status(_ sidecar.None, report *sidecar.Report) error {
	status, version := a.roles.ask()
	*report = sidecar.Report{Status: &status, Version: version}
	return nil
}

func (a *agent) Logs(since int, part *sidecar.LogPart) error {
	*part = a.server.Log.Since(since)
	return nil
}

func (a *agent) Impair(damage sidecar.Impairment, _ *sidecar.None) error {
	return a.network.Impair(damage.ID, damage.From, damage.To, damage.Link)
}

func (a *agent) Heal(id int, packets *int64) (err error) {
	*packets, err = a.network.Heal(id)
	return err
}

func (a *agent) Cut(others []int, connections *[]string) (err error) {
	*connections, err = a.network.Cut(others)
	return err
}

func (a *agent) SetClock(skew cluster.Skew, _ *sidecar.None) error { return a.clock.Set(skew) }

func (a *agent) MeasureClock(_ sidecar.None, reading *sidecar.ClockReading) error {
	reading.Offset, reading.Seen = a.clock.Measure()
	return nil
}

func (a *agent) SetDisk(trouble cluster.DiskTrouble, calls *int64) error {
	*calls = a.disk.SetTrouble(trouble)
	return nil
}

func (a *agent) LosePower(fate cluster.Unsynced, writes *int) error {
	return a.server.WhileDown(func() (err error) {
		*writes, err = a.disk.LosePower(fate)
		return err
	})
}

func (a *agent) Wipe(_ sidecar.None, files *int) error {
	return a.server.WhileDown(func() (err error) {
		a.writeBack()
		a.roles.expectFirstBoot()
		*files, err = wipe(a.setup.Dirs)
		return err
	})
}

func (a *agent) Corrupt(damage cluster.Corruption, description *string) error {
	return a.server.WhileDown(func() (err error) {
		a.writeBack() // or a later loss of power could undo the damage
		*description, err = corrupt(a.setup, damage)
		return err
	})
}

func (a *agent) writeBack() {
	if a.disk != nil {
		a.disk.WriteBack()
	}
}

func (a *agent) Arm(trigger sidecar.Trigger, _ *sidecar.None) error { return a.triggers.arm(trigger) }

func (a *agent) Disarm(id int, fired *bool) error {
	*fired = a.triggers.disarm(id)
	return nil
}
