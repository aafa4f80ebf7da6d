package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"
)

const (
	// acceptPause is the rest after a failed accept, which mostly means that descriptors have run out.
	acceptPause = 100 * time.Millisecond
	// lookupPause is the rest before this server's own name is looked up again.
	lookupPause = 500 * time.Millisecond
)

// listen calls serve, in a goroutine, with a listener that is closed when ctx ends.
// A host name that does not lead to this machine yet, as a new pod's, is waited for.
func (h *host) listen(ctx context.Context, purpose, address string, serve func(net.Listener)) error {
	listener, err := h.bind(ctx, "tcp", address)
	if err != nil && !awaitsDNS(address, err) {
		return fmt.Errorf("cannot listen for %s: %w", purpose, err)
	}
	if err != nil {
		h.log.Warn("this server's host name does not resolve to it yet, and will be tried again", "for", purpose, "error", err)
	}
	h.tasks.Go(func() {
		listener, err := listener, err
		for awaitsDNS(address, err) && ctx.Err() == nil {
			sleep(ctx, lookupPause)
			listener, err = h.bind(ctx, "tcp", address)
		}
		if err == nil {
			h.log.Info("listening", "for", purpose, "address", listener.Addr().String())
			h.tasks.Go(func() { serve(listener) })
			<-ctx.Done()
			listener.Close()
		} else if ctx.Err() == nil {
			h.loop.inbox.post(func() { h.loop.Fail(fmt.Errorf("cannot listen for %s: %w", purpose, err)) })
		}
	})
	return nil
}

// awaitsDNS reports whether a name is unknown, or still has the address of an earlier machine.
func awaitsDNS(address string, err error) bool {
	_, unknown := errors.AsType[*net.DNSError](err)
	_, notNumeric := netip.ParseAddrPort(address)
	return unknown || notNumeric != nil && errors.Is(err, syscall.EADDRNOTAVAIL)
}

// accept calls handle, in one goroutine, for each connection to address.
func (h *host) accept(ctx context.Context, purpose, address string, handle func(*net.TCPConn)) error {
	return h.listen(ctx, purpose, address, func(listener net.Listener) {
		for ctx.Err() == nil {
			conn, err := listener.Accept()
			if err == nil {
				handle(conn.(*net.TCPConn))
			} else if ctx.Err() == nil {
				h.loop.complaints.warn("cannot accept a connection", "error", err)
				sleep(ctx, acceptPause)
			}
		}
	})
}
