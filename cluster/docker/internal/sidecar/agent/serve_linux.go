package agent

import (
	"encoding/gob"
	"errors"
	"io"
	"net"
	"net/rpc"
	"os"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/netfault"
)

// reportBacklog is far more than can happen while the harness is busy.
const reportBacklog = 4096

// Run serves the harness until it goes. As the container's first
// process, it takes the server and the mounts with it when it returns.
func Run() error {
	if os.Getpid() != 1 {
		return errors.New("the sidecar changes packet filters and mounts, so it runs only as a container's first process")
	}
	// Otherwise the server could open the channel through /proc/1/fd.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	session, err := yamux.Server(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}, sidecar.MuxConfig())
	if err != nil {
		return err
	}
	calls, err := session.Accept()
	if err != nil {
		return err
	}
	reportStream, err := session.Accept()
	if err != nil {
		return err
	}

	reports := make(chan sidecar.Report, reportBacklog)
	a, service := newAgent(reports), rpc.NewServer()
	if err := service.RegisterName(sidecar.Service, a); err != nil {
		return err
	}
	go service.ServeConn(calls)
	go func() {
		for encoder := gob.NewEncoder(reportStream); encoder.Encode(<-reports) == nil; {
			continue
		}
	}()
	for {
		stream, err := session.Accept()
		if err != nil {
			return nil
		}
		go tunnel(stream, a.port())
	}
}

func tunnel(stream net.Conn, port int) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: netfault.TunnelSource.AsSlice()}}
	server, err := dialer.Dial("tcp", loopback(port))
	if err != nil {
		stream.Close()
		return
	}
	sidecar.Splice(stream, server)
}
