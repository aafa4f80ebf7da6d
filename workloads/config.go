package workloads

import (
	"cmp"
	"context"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/client/recipes"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

var configKind = Kind{
	Name:        "config",
	Description: "publishers change one value, and subscribers follow it across reconnects and new sessions",
	Clients:     5, Rate: 20, Needs: recipesNeed,
	Unit: history.Unit{Name: "value delivered", Note: noteValue},
	Prepare: func(root string) []zk.Request {
		return []zk.Request{client.CreateRequest(root+configNode, nil, client.CreateOptions{})}
	},
	New: stateless(runConfig),
	Checks: []checker.Check{
		noteCheck("config", []checker.Rule{configWentBack, configInvented, configStale}, []string{"config"}, "values", judgeConfig),
	},
}

const configNode = "/value"

// In both notes Number is the zxid that wrote the value, and Values[0] is its data.
const (
	noteValue     = "value"      // the subscription delivered a value
	noteLastValue = "last-value" // what the subscriber was left with at the end of the run
)

var (
	configWentBack = checker.Rule{Name: "config-went-back", Promise: "A subscriber never gets an older value after a newer one, and no value comes back once replaced."}
	configInvented = checker.Rule{Name: "config-invented", Promise: "Every value that a subscriber gets was the node's, in the state that it read."}
	configStale    = checker.Rule{Name: "config-stale", Promise: "Once faults are healed and publishing stops, every subscriber reaches the last value."}
)

func runConfig(ctx context.Context, w *Worker) {
	w.useShortSessions()
	if w.Index%3 != 0 {
		(&subscriber{Worker: w}).run(ctx)
		return
	}
	for w.Next(ctx) {
		if w.oneIn(15) {
			w.dropSoon()
		}
		_ = recipes.Publish(ctx, w.session, w.Root+configNode, w.Payload()) // the history has the outcome
	}
	w.Settle()
}

type subscriber struct {
	*Worker
	owner        *client.Client // the session that subscription was made on
	subscription *recipes.Subscription
	value        recipes.Value
}

func (s *subscriber) run(ctx context.Context) {
	for s.Next(ctx) {
		_ = s.receive(ctx) // Next replaces a session that has ended
		if s.oneIn(40) {
			s.session.Detach() // the next session starts afresh, maybe on a server that lags
		}
	}
	if _, ok := s.Settle(); !ok {
		return
	}
	ctx = s.crew.overtime
	var last zk.Stat
	err := s.insist(ctx, func() (err error) {
		if err = s.session.Barrier(ctx, s.Root); err == nil {
			_, last, err = s.session.Get(ctx, s.Root+configNode, nil)
		}
		return err
	})
	for err == nil && s.value.Zxid < last.Mzxid && s.revive(ctx) == nil {
		if s.receive(ctx) != nil {
			s.Sleep(ctx, s.Tick)
		}
	}
	if s.running.life.Err() == nil {
		s.note(noteLastValue)
	}
}

func (s *subscriber) receive(ctx context.Context) error {
	if s.owner != s.session {
		s.owner, s.subscription = s.session, recipes.Subscribe(s.session, s.Root+configNode)
	}
	value, err := s.subscription.Next(ctx)
	if err == nil {
		s.value = value
		s.note(noteValue)
	}
	return err
}

func (s *subscriber) note(kind string) {
	s.Note(history.Note{Kind: kind, Path: s.Root + configNode, Number: int64(s.value.Zxid), Values: []string{string(s.value.Data)}})
}

// subscriptions is what the subscribers of one workload have been given.
type subscriptions struct {
	*noteCase
	newest map[int]claim
	// writtenAt holds the zxids of recent values, and earlier those of as many before them.
	writtenAt, earlier map[string]int64
	leftWith           []claim
}

// rememberedValues is far more than are published in the time for which a client would repeat a write.
const rememberedValues = 20_000

func judgeConfig(c *noteCase) noteJudge {
	s := &subscriptions{noteCase: c, newest: map[int]claim{}, writtenAt: map[string]int64{}}
	return noteJudge{ended: s.judgeLast, note: func(note claim) {
		switch note.Kind {
		case noteValue:
			s.judgeValue(note)
		case noteLastValue:
			s.leftWith = append(s.leftWith, note)
		}
	}}
}

func (s *subscriptions) judgeValue(note claim) {
	s.covered++
	who, data, zxid := note.Client.ID, note.Values[0], zk.Zxid(note.Number)
	before, again := s.newest[who]
	at := cmp.Or(s.writtenAt[data], s.earlier[data])
	switch actual, _ := s.Node(s.root+configNode, zxid); {
	case again && note.Number < before.Number:
		s.flag(configWentBack, note, "subscriber %d got %q after the newer %q", who, data, before.Values[0])
	case at != 0 && at != note.Number:
		s.flag(configWentBack, note, "the value %q was published once, but written at zxid %v and again at %v", data, zk.Zxid(at), zxid)
	case at != 0 || string(actual.Data) == data && actual.Stat.Mzxid <= zxid:
	case actual.Stat.Mzxid > zxid:
		s.tooOld(note)
	default:
		s.flag(configInvented, note, "subscriber %d got %q as of zxid %v, when the value was %q", who, data, zxid, actual.Data)
	}
	if s.newest[who], s.writtenAt[data] = note, note.Number; len(s.writtenAt) > rememberedValues {
		s.writtenAt, s.earlier = map[string]int64{}, s.writtenAt
	}
}

func (s *subscriptions) judgeLast() {
	last, _ := s.Node(s.root+configNode, s.Last())
	for _, note := range s.leftWith {
		if note.Values[0] != string(last.Data) {
			s.late(configStale, note, "subscriber %d was left with %q, but the last value is %q", note.Client.ID, note.Values[0], last.Data)
		}
	}
}
