package workloads

import (
	"context"
	"time"

	"github.com/zabotage/zabotage/history"
)

// This file is the faults that clients inflict on themselves.

// useShortSessions lets sessions expire within a short run.
func (w *Worker) useShortSessions() {
	w.Options.SessionTimeout = time.Duration(3+w.Rand.IntN(6)) * w.Tick
}

// riskExpiry draws a silence that the session may or may not survive, and notes that it is on purpose.
func (w *Worker) riskExpiry() time.Duration {
	w.Note(history.Note{Kind: history.Froze})
	return max(w.session.Session().Timeout-w.Tick, 0) + w.upTo(3*w.Tick)
}

// freeze stops the worker, pings included, until about when its session expires.
func (w *Worker) freeze(ctx context.Context) {
	silence := w.riskExpiry()
	w.gate.shut(silence)
	w.Sleep(ctx, silence)
}

// dropSoon breaks the connection in about a round trip, so that the next request is likely to go unanswered.
func (w *Worker) dropSoon() {
	w.gate.AfterFunc(w.upTo(time.Millisecond<<w.Rand.IntN(4)), w.session.Reconnect)
}
