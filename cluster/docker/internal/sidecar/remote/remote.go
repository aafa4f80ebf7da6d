// Package remote is the harness's end of the channel to a sidecar.
package remote

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"strings"

	"github.com/hashicorp/yamux"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// ErrGone is wrapped by the error for a call that the sidecar never answered.
var ErrGone = errors.New("the channel broke")

// Client is the harness's end of the channel to one sidecar.
type Client struct {
	session *yamux.Session
	calls   *rpc.Client
	reports *gob.Decoder
}

// Connect speaks to the sidecar at the other end of a stream.
func Connect(stream io.ReadWriteCloser) (*Client, error) {
	session, err := yamux.Client(stream, sidecar.MuxConfig())
	if err != nil {
		return nil, err
	}
	calls, err := session.Open()
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	reports, err := session.Open()
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return &Client{session: session, calls: rpc.NewClient(calls), reports: gob.NewDecoder(reports)}, nil
}

// Call makes the call. If ctx ends first, the call may still take effect.
func Call[In, Out any](ctx context.Context, c *Client, m sidecar.Method[In, Out], in In) (Out, error) {
	var none Out
	if err := ctx.Err(); err != nil {
		return none, err
	}
	out := new(Out)
	call := c.calls.Go(sidecar.Service+"."+string(m), in, out, nil)
	select {
	case <-call.Done:
		return *out, restore(call.Error)
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// restore gives back its identity to an error that crossed the channel as text.
func restore(err error) error {
	if err == nil {
		return nil
	}
	var remote rpc.ServerError
	if !errors.As(err, &remote) {
		return fmt.Errorf("%w: %w", ErrGone, err)
	}
	if before, after, found := strings.Cut(string(remote), cluster.ErrUnsupported.Error()); found {
		return fmt.Errorf("%s%w%s", before, cluster.ErrUnsupported, after)
	}
	return err
}

// Next waits for a report. It fails once the sidecar is gone.
func (c *Client) Next() (sidecar.Report, error) {
	var report sidecar.Report
	err := c.reports.Decode(&report)
	return report, err
}

// Tunnel opens a connection to the server's client port.
func (c *Client) Tunnel() (net.Conn, error) { return c.session.Open() }

// Close ends the sidecar, and so its container.
func (c *Client) Close() error { return c.session.Close() }
