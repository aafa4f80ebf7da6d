package agent

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/netfault"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/processes"
	"github.com/zabotage/zabotage/internal/rawclient"
)

const lookAtStartEvery = 250 * time.Millisecond

// watchStart reports a server whose first start has come to rest short of what the harness needs.
// Only time in which it wants neither a processor nor a disk counts, so a slow machine is not held against it.
func (a *agent) watchStart() {
	for idle, looked := time.Duration(0), time.Now(); ; {
		time.Sleep(lookAtStartEvery)
		passed := min(time.Since(looked), answerTimeout+lookAtStartEvery)
		looked = time.Now()
		running, paused, changes := a.server.State()
		if changes > 1 || paused {
			return // it has ended, or met a fault
		} else if !running {
			continue
		}
		working := serverWorks()
		symptom, settled := a.startSymptom()
		switch {
		case symptom == "" && settled:
			return
		case settled:
			a.report(sidecar.Report{Unfit: symptom})
			return
		case symptom == "" || working:
		case idle+passed < a.setup.IdleStart:
			idle += passed
		default:
			a.report(sidecar.Report{Unfit: fmt.Sprintf("%s. It has been idle for %v; if it only waits that long to start, set idleStart in a profile", symptom, a.setup.IdleStart)})
			return
		}
	}
}

// serverWorks looks at every process but this one, as a wrapper's child may have left its group.
func serverWorks() bool {
	all, _ := procfs.AllProcs()
	return slices.ContainsFunc(all, func(p procfs.Proc) bool { return p.PID != 1 && strings.ContainsAny(processes.States(p), "RD") })
}

// startSymptom is what is wrong so far, if anything, and whether that is how it will stay.
func (a *agent) startSymptom() (symptom string, settled bool) {
	if a.setup.Status != nil {
		if status, _ := a.askServer(); status.Role != cluster.Unreachable {
			return "", true
		}
		return fmt.Sprintf("gives no answer on port %d, where its profile's status says to ask", a.setup.Status.Port), false
	}
	answer, err := sendSrvr(a.port())
	status, _ := statusOf(answer)
	var ports []uint64
	joined := false
	for _, socket := range netfault.Sockets() {
		remote, _ := netip.AddrFromSlice(socket.RemAddr)
		joined = joined || slices.Contains(a.setup.Peers, remote.Unmap())
		// The engine's name server listens in the container too.
		if socket.St == unix.BPF_TCP_LISTEN && socket.LocalAddr.String() != "127.0.0.11" {
			ports = append(ports, socket.LocalPort)
		}
	}
	unread := fmt.Sprintf("so it has not read the servers in %s: have it read that file, or name the one that it does read as configFile in a profile", a.setup.ConfigFile)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Sprintf("takes no clients on port %d (it listens on %v): have it stay in the foreground, and take clientPort from %s",
			a.port(), slices.Compact(slices.Sorted(slices.Values(ports))), a.setup.ConfigFile), false
	case !status.Serving() && !strings.Contains(answer, "not currently serving") && rawclient.ParseSrvr(answer).Mode == "":
		return fmt.Sprintf("listens, but answers the four-letter word srvr with %.80q: the harness learns its role that way, so allow srvr, or set status in a profile", answer), false
	case !a.setup.Quorum:
		return "", true
	case rawclient.ParseSrvr(answer).Mode == "standalone":
		return "runs standalone, " + unread, true
	case status.Role == cluster.Leader && !joined:
		return "leads with no connection to another node, " + unread, false
	case !status.Serving() && !slices.Contains(ports, sidecar.QuorumPort) && !slices.Contains(ports, sidecar.ElectionPort):
		return "does not listen for the other nodes, " + unread, false
	}
	return "", status.Serving()
}
