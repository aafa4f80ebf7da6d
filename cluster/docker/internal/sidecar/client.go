package sidecar

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"strings"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/zabotage/zabotage/cluster"
)

// Method is a call that a sidecar answers.
type Method[In, Out any] string

// The calls.
const (
	CallHello Method[None, Hello] = "Hello"
	// CallNow reads the sidecar's clock.
	CallNow Method[None, time.Duration] = "Now"
	// CallGreet has the client port answer with the given text, until CallSetup.
	CallGreet        Method[string, None]               = "Greet"
	CallSetup        Method[Setup, None]                = "Setup"
	CallAct          Method[Action, bool]               = "Act"
	CallStatus       Method[None, Report]               = "Status"
	CallLogs         Method[None, []cluster.LogLine]    = "Logs"
	CallImpair       Method[Impairment, None]           = "Impair"
	CallHeal         Method[int, int64]                 = "Heal"
	CallCut          Method[[]int, []string]            = "Cut"
	CallSetClock     Method[cluster.Skew, None]         = "SetClock"
	CallMeasureClock Method[None, ClockReading]         = "MeasureClock"
	CallSetDisk      Method[cluster.DiskTrouble, int64] = "SetDisk"
	CallLosePower    Method[cluster.Unsynced, int]      = "LosePower"
	CallWipe         Method[None, int]                  = "Wipe"
	CallCorrupt      Method[cluster.Corruption, string] = "Corrupt"
	CallArm          Method[Trigger, None]              = "Arm"
	// CallDisarm reports whether the trigger had fired, once its reflex has taken effect.
	CallDisarm Method[int, bool] = "Disarm"
)

const serviceName = "Sidecar"

// ErrGone is wrapped by the error for a call that the sidecar never answered.
var ErrGone = errors.New("the channel broke")

// Client is the harness's end of the channel to one sidecar.
type Client struct {
	session *yamux.Session
	calls   *rpc.Client
	reports *gob.Decoder
}

func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	// A stalled machine must not look like a lost sidecar. The engine closes the stream of one that is.
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = time.Hour
	config.StreamOpenTimeout = 0
	return config
}

// Connect speaks to the sidecar at the other end of a stream.
func Connect(stream io.ReadWriteCloser) (*Client, error) {
	session, err := yamux.Client(stream, muxConfig())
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

// Do makes the call. If ctx ends first, the call may still take effect.
func (m Method[In, Out]) Do(ctx context.Context, c *Client, in In) (Out, error) {
	var none Out
	if err := ctx.Err(); err != nil {
		return none, err
	}
	out := new(Out)
	call := c.calls.Go(serviceName+"."+string(m), in, out, nil)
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
func (c *Client) Next() (Report, error) {
	var report Report
	err := c.reports.Decode(&report)
	return report, err
}

// Tunnel opens a connection to the server's client port.
func (c *Client) Tunnel() (net.Conn, error) { return c.session.Open() }

// Close ends the sidecar, and so its container.
func (c *Client) Close() error { return c.session.Close() }
