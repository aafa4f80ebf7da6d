package checker

import "github.com/zabotage/zabotage/history"

// Stream judges a history as its records come. It is not safe for concurrent use.
type Stream struct {
	opts    Options
	history history.History
}

// NewStream starts to judge a history.
func NewStream(header history.Header, opts Options) *Stream {
	return &Stream{opts: opts, history: history.History{Header: header}}
}

// Add takes the next record.
func (s *Stream) Add(r history.Record) { s.history.Append(r) }

// Violations returns what has been proved so far, first cause first. It does not change the final report.
func (s *Stream) Violations() []Violation { return Judge(&s.history, s.opts).Violations }

// Finish gives the verdict. Call it once, after the EndRecord.
func (s *Stream) Finish() Report { return Judge(&s.history, s.opts) }
