package host

import (
	"context"
	"errors"
	"net"
	"slices"
)

// port is the listeners for one purpose, which a change of membership can move.
type port struct {
	purpose string
	handle  func(*net.TCPConn)
	// open closes the listener of each address.
	open map[string]context.CancelFunc
}

func newPort(purpose string, handle func(*net.TCPConn)) *port {
	return &port{purpose: purpose, handle: handle, open: map[string]context.CancelFunc{}}
}

// listenOn makes a port listen on the addresses and no others. Connections that it has taken go on.
func (h *host) listenOn(ctx context.Context, p *port, addresses ...string) (err error) {
	for address, stop := range p.open {
		if !slices.Contains(addresses, address) {
			stop()
			delete(p.open, address)
		}
	}
	for _, address := range addresses {
		if address == "" || p.open[address] != nil {
			continue
		}
		listening, stop := context.WithCancel(ctx)
		if failure := h.accept(listening, p.purpose, address, p.handle); failure != nil {
			stop()
			err = errors.Join(err, failure)
			continue
		}
		p.open[address] = stop
	}
	return err
}
