package sidecar

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/clock"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/faultfs"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/netfault"
)

// agent answers the harness's calls. Its exported methods have the form that net/rpc asks for.
type agent struct {
	started  time.Time
	reports  chan<- Report
	greeting net.Listener

	// Setup makes the rest.
	setup    Setup
	log      *serverLog
	server   *supervisor
	roles    *roleWatcher
	triggers *triggers
	network  *netfault.Network
	clock    clock.Skewer
	disk     *faultfs.Disk
}

func newAgent(reports chan<- Report) *agent { return &agent{started: time.Now(), reports: reports} }

func (a *agent) now() time.Duration { return time.Since(a.started) }

func (a *agent) report(r Report) {
	r.At = a.now()
	a.reports <- r
}

func (a *agent) Hello(_ None, hello *Hello) (err error) {
	hello.Protocol = Protocol
	hello.Address, _, err = netfault.OwnAddress()
	return err
}

func (a *agent) Now(_ None, now *time.Duration) error {
	*now = a.now()
	return nil
}

func (a *agent) Greet(text string, _ *None) error {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(ClientPort))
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

func (a *agent) Act(action Action, changed *bool) (err error) {
	*changed, err = a.server.act(action)
	return err
}

func (a *agent) Status(_ None, report *Report) error {
	status, version := a.roles.ask()
	*report = Report{Status: &status, Version: version}
	return nil
}

func (a *agent) Logs(_ None, lines *[]cluster.LogLine) error {
	*lines = a.log.all()
	return nil
}

func (a *agent) Impair(damage Impairment, _ *None) error {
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

func (a *agent) SetClock(skew cluster.Skew, _ *None) error { return a.clock.Set(skew) }

func (a *agent) MeasureClock(_ None, reading *ClockReading) error {
	reading.Offset, reading.Seen = a.clock.Measure()
	return nil
}

func (a *agent) SetDisk(trouble cluster.DiskTrouble, calls *int64) error {
	*calls = a.disk.SetTrouble(trouble)
	return nil
}

func (a *agent) LosePower(fate cluster.Unsynced, writes *int) error {
	return a.server.whileDown(func() (err error) {
		*writes, err = a.disk.LosePower(fate)
		return err
	})
}

func (a *agent) Wipe(_ None, files *int) error {
	return a.server.whileDown(func() (err error) {
		a.writeBack()
		a.roles.expectFirstBoot()
		*files, err = wipe(a.setup.Dirs)
		return err
	})
}

func (a *agent) Corrupt(damage cluster.Corruption, description *string) error {
	glob := a.setup.LogGlob
	if damage.Snapshot {
		glob = a.setup.SnapshotGlob
	}
	return a.server.whileDown(func() (err error) {
		a.writeBack() // or a later loss of power could undo the damage
		*description, err = corrupt(a.setup.Dirs, glob, damage)
		return err
	})
}

func (a *agent) writeBack() {
	if a.disk != nil {
		a.disk.WriteBack()
	}
}

func (a *agent) Arm(trigger Trigger, _ *None) error { return a.triggers.arm(trigger) }

func (a *agent) Disarm(id int, fired *bool) error {
	*fired = a.triggers.disarm(id)
	return nil
}

var errRunning = errors.New("the server must be down for that")

func unsupported(mechanism cluster.Mechanism, cause error) error {
	return fmt.Errorf("%s %w: %w", mechanism, cluster.ErrUnsupported, cause)
}
