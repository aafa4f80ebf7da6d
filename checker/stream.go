package checker

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker/internal/checks"
	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/timing"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Stream judges a history as its records come. It keeps the tree, the open questions and a window
// of recent evidence, unless a Check without Start makes it keep everything. It is not safe for concurrent use.
type Stream struct {
	header history.Header
	opts   Options
	pace   pace
	// whole is the history, for the checks that need it, and grows says that it is the stream's to build.
	whole *history.History
	grows bool

	replayer *replayer
	run      *checks.Run
	builtIn  []*builtIn
	all      observers
	// fresh counts the replies since the last round, which was at lastRound and left size behind.
	fresh, size int
	lastRound   time.Duration
	end         history.Record
	// outline has the faults, by which known failures are told.
	outline history.History
}

// pace says when the search runs, and how much is kept however settled it is. It goes by
// the records alone, so that a run and a later check of its file come to the same report.
type pace struct {
	// A round is due after batch replies, or after some time on the history's clock.
	// It waits for thrift times as many as it kept, since it replays those again.
	batch, thrift int
	every         time.Duration
	// window is in answered ops, and backlog in what a check gathers before it sums up.
	window, backlog int
	// hindsight is how far the checks keep behind the search.
	hindsight time.Duration
}

var usualPace = pace{batch: 16_000, thrift: 2, every: 5 * time.Second, window: 2_000, backlog: 20_000, hindsight: 2 * time.Second}

// NewStream starts to judge a history.
func NewStream(header history.Header, opts Options) *Stream {
	return newStream(header, opts, usualPace)
}

func newStream(header history.Header, opts Options, pace pace) *Stream {
	s := &Stream{header: header, opts: opts, pace: pace, whole: &history.History{Header: header}}
	if s.grows = slices.ContainsFunc(opts.Checks, needsWhole); header.Simulated {
		s.pace.every *= 2 // nobody is waiting, and rounds cost as much as the servers do
	}
	others := startObservers(&s.header, slices.Concat(builtInObservers, opts.Checks, limitsOf(&s.header), []Check{
		{Name: serversCheck, Start: func(h *history.Header) Observer { return &incidents{servers: h.Nodes} }},
		{Name: coverageCheck, Start: func(h *history.Header) Observer { return newCoverage(h, opts) }},
	}))
	s.replayer = newReplayer(&s.header, opts.Tree, others[0].observer.(*timed).check.(*timing.Expiry))
	s.run = checks.NewRun(s.replayer.tree)
	s.run.Initial = s.replayer.mortal
	replay := checks.NewReplay(s.run)
	for path := range s.run.Initial {
		replay.Drop(&history.Op{Request: zk.Request{Path: path, Data: opts.Tree.Nodes[path].Data}}) // no op of this history wrote it
	}
	if s.replayer.search != nil {
		s.replayer.search.Dropped, s.replayer.search.Hindsight = replay.Drop, pace.hindsight
	}
	s.start(linearizabilityCheck, replay, true)
	s.start(linearizabilityCheck, checks.NewRealTime(s.run), true)
	s.start(linearizabilityCheck, checks.NewSecondOpinion(s.run, pace.backlog), false)
	s.start(durabilityCheck, checks.NewDurability(s.run, pace.backlog), false)
	s.start(watchesCheck, checks.NewWatches(s.run), true)
	s.start(readsCheck, checks.NewConnections(s.run), true)
	s.start(sessionsCheck, checks.NewSessions(s.run), true)
	s.all = append(s.all, others...)
	return s
}

func needsWhole(c Check) bool { return c.Start == nil }

func (s *Stream) start(name string, check checks.Check, byZxid bool) {
	b := &builtIn{Check: check, byZxid: byZxid}
	b.running = &running{Check: Check{Name: name, Start: func(*history.Header) Observer { return b }}, observer: b}
	s.builtIn, s.all = append(s.builtIn, b), append(s.all, b.running)
}

// Add takes the next record.
func (s *Stream) Add(r history.Record) {
	if s.grows {
		s.whole.Append(r)
	}
	s.replayer.observe(r)
	s.run.Observe(r)
	s.all.observe(r)
	switch r.Type {
	case history.ReplyRecord:
		s.fresh++
	case history.FaultRecord, history.FaultEndRecord:
		s.outline.Append(r)
	}
	// A round costs as much as is kept, so the more that is, the more must be new.
	const cheap, mostRepeats = 20_000, 32
	if s.end = r; r.Type == history.EndRecord {
		s.round(true)
	} else if s.fresh >= max(s.pace.batch, s.pace.thrift*s.size) || r.At-s.lastRound >= s.pace.every && s.size <= cheap+mostRepeats*s.fresh {
		s.round(false)
	}
}

// round finds the order for what has come, has the checks read it, and lets go of what they no longer need.
func (s *Stream) round(ended bool) {
	if why := s.run.Unusable(); why != "" {
		s.replayer.stop(why)
	}
	order := s.replayer.extend(ended)
	for _, b := range s.builtIn {
		b.settle(order, s.replayer.stopped)
	}
	for _, b := range s.builtIn {
		b.sumUp()
	}
	s.all.settle(s.replayer.evidence(s.whole, order))
	if s.fresh, s.lastRound, s.size = 0, s.end.At, 0; ended || order == nil {
		return
	}
	from := model.EndOfTime
	s.eachHolder(func(h checks.Holder) { from = min(from, h.Needs()) })
	if s.replayer.letGo(s.pace.window, from) {
		s.eachHolder(func(h checks.Holder) { h.LetGo(order) })
	}
	if s.replayer.search != nil {
		s.size = s.replayer.search.Size()
	}
}

func (s *Stream) eachHolder(visit func(checks.Holder)) {
	for _, b := range s.builtIn {
		if h, holds := b.Check.(checks.Holder); holds && b.running.observer != nil {
			b.running.try(func() { visit(h) })
		}
	}
}

// Violations returns what has been proved so far, first cause first. Most come
// to light some seconds after their records. It does not change the final report.
func (s *Stream) Violations() []Violation {
	j := judgement{report: Report{NotJudged: map[string]int{}}}
	for _, o := range s.all {
		if !needsWhole(o.Check) {
			j.add(o.Name, o.finding(nil))
		}
	}
	markKnown(j.violations, s.header.Known, s.outline.Faults)
	return rank(j.violations)
}

// Finish gives the verdict. Call it once, after the EndRecord.
func (s *Stream) Finish() Report {
	if s.end.Type != history.EndRecord {
		s.Add(history.Record{Type: history.EndRecord, At: s.end.At})
	}
	run := s.run
	j := judgement{report: Report{
		Operations: Operations{OK: run.OK, Failed: run.Failed, Unknown: run.Sent - run.OK - run.Failed},
		Writes:     Writes{Acknowledged: run.Acknowledged, Lost: run.Lost},
		NotJudged:  map[string]int{}, Departures: slices.Clone(s.header.Departures),
	}}
	var evidence *Evidence
	switch {
	case !slices.ContainsFunc(s.opts.Checks, needsWhole):
	case s.replayer.search == nil:
		evidence = s.replayer.evidence(s.whole, nil)
	default:
		evidence = wholeEvidence(s.whole, s.opts.Tree)
	}
	for _, o := range s.all {
		j.add(o.Name, o.finding(evidence))
	}
	markKnown(j.violations, s.header.Known, s.outline.Faults)
	return j.conclude()
}
