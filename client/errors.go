package client

import (
	"errors"
	"fmt"

	"github.com/zabotage/zabotage/zk"
)

// The errors that the client makes itself. A request that fails with one of them was never sent.
var (
	ErrClosed   = errors.New("client is closed")
	ErrTooLarge = errors.New("request is larger than Options.MaxRequest")
)

var (
	errReconnect = errors.New("asked to reconnect")
	errSilent    = errors.New("the server was silent for two thirds of the session timeout")
	errRefused   = errors.New("the server refused the handshake: it has no leader, lags behind this session, is full or expects TLS")
	errUndecided = fmt.Errorf("the server could not tell what came of it (outcome unknown, as after %w)", zk.ErrConnectionLoss)
	errRelative  = fmt.Errorf("%w: a path must start with /", zk.ErrBadArguments)
)

// Error is a failed request. Use errors.Is to compare it with a zk.Code, ErrClosed or a context's error.
//
// If it matches zk.ErrConnectionLoss, the request was sent and may have taken effect,
// or may still do so. In every other case it has not, and will not.
type Error struct {
	// Op and Path are those of the request or, in a refused multi, of the step at fault.
	Op   zk.Op
	Path string
	// Step is the index of that step.
	Step int
	Err  error
}

func (e *Error) Error() string {
	if e.Path == "" {
		return fmt.Sprintf("%v: %v", e.Op, e.Err)
	}
	return fmt.Sprintf("%v %s: %v", e.Op, e.Path, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// refusal is the error in a reply, or nil. A multi carries its verdict in its steps.
func refusal(r *zk.Request, reply *zk.Reply) error {
	if reply.Err != zk.OK {
		return &Error{Op: r.Op, Path: r.Path, Err: reply.Err}
	}
	if r.Op != zk.OpMulti {
		return nil
	}
	for i := range reply.Results {
		if code := reply.Results[i].Err; code != zk.OK {
			return &Error{Op: r.Ops[i].Op, Path: r.Ops[i].Path, Step: i, Err: code}
		}
	}
	return nil
}
