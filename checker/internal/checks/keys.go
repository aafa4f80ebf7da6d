package checks

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/register"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/history/jepsen"
	"github.com/zabotage/zabotage/zk"
)

// key is a node that is created once and then only written and read, with nothing
// to tie it to other nodes. Its history can be judged alone, and without zxids.
type key struct {
	path     string
	creation *history.Op
	// start is the state before the accesses: that of the creation or, once restarted, of a later write.
	start     keyState
	restarted bool
	accesses  []keyAccess
	// firstWrite is the ID of the first write to it, plus one.
	firstWrite int
	// others are the creates and other writes that have yet to be taken into account.
	others          []*history.Op
	tangled, active bool
}

// keyAccess is a write to a key, or a read that must be fresh as of call.
type keyAccess struct {
	op   *history.Op
	call time.Duration
	// synced marks a read that owes its freshness to a sync.
	synced bool
}

func (a *keyAccess) returned() int64 {
	if a.op.Outcome == history.Unknown {
		return jepsen.Never
	}
	return int64(a.op.Return)
}

// keys finds a history's keys.
type keys struct {
	strict  bool
	initial map[string]bool
	byPath  map[string]*key
	// active are those that were used since they were last taken, and waiting counts those uses.
	active  []*key
	waiting int
	// A read behind a write on its connection is linearizable, if timed from that write's sending.
	barriers map[int]keyAccess
}

func newKeys(header *history.Header, initial map[string]bool) *keys {
	return &keys{initial: initial, strict: header.Claimed(history.StrictSync), byPath: map[string]*key{}, barriers: map[int]keyAccess{}}
}

func keysOf(h *history.History) []*key {
	all := newKeys(&h.Header, nil)
	for r := range h.Records() {
		all.observe(r)
	}
	return all.take()
}

// use returns a path's key, or nil if it is none.
func (s *keys) use(path string) *key {
	k := s.byPath[path]
	if k == nil && !model.CouldBeSequential(path) {
		_, older := s.initial[path]
		k = &key{path: path, tangled: older}
		s.byPath[path] = k
	}
	if k == nil || k.tangled {
		return nil
	}
	if s.waiting++; !k.active {
		k.active, s.active = true, append(s.active, k)
	}
	return k
}

func (s *keys) observe(r history.Record) {
	switch op := r.Op; {
	case r.Type == history.DisconnectRecord:
		delete(s.barriers, r.Conn.ID)
	case r.Type == history.SendRecord && op.Request.Op.IsWrite():
		s.sent(op)
	case r.Type != history.ReplyRecord:
	case op.Request.Op == zk.OpGetData && op.Outcome == history.OK:
		barrier := s.barriers[op.Conn]
		if barrier.op == nil || barrier.op.ID > op.ID {
			return
		}
		if k := s.byPath[op.Request.Path]; k != nil && k.firstWrite > 0 && k.firstWrite <= op.ID {
			s.barriers[op.Conn] = keyAccess{} // later reads would only overlap this one
			if k = s.use(k.path); k != nil {
				k.accesses = append(k.accesses, keyAccess{op, barrier.call, barrier.synced})
			}
		}
	case op.Request.Op == zk.OpSync && s.strict && op.Outcome == history.OK:
		s.barriers[op.Conn] = keyAccess{op, op.Call, true}
	case op.Request.Op.IsWrite() && model.SpeaksOfTree(op):
		s.barriers[op.Conn] = keyAccess{op: op, call: op.Call}
	}
}

func (s *keys) sent(op *history.Op) {
	model.EachPart(op, func(r *zk.Request, _ *zk.Reply) {
		if r.Op == zk.OpCheck || r.Op == zk.OpCloseSession || r.Op.IsCreate() && r.Mode.IsSequential() {
			return
		}
		switch k := s.use(r.Path); {
		case k == nil:
		case op.Request.Op == zk.OpSetData:
			if k.accesses = append(k.accesses, keyAccess{op: op, call: op.Call}); k.firstWrite == 0 {
				k.firstWrite = op.ID + 1
			}
		default:
			k.others = append(k.others, op)
		}
	})
}

// take returns the keys that have something new to judge.
func (s *keys) take() (taken []*key) {
	for _, k := range s.active {
		k.active = false
		k.resolve()
		if len(k.accesses) > 0 {
			taken = append(taken, k)
		}
	}
	s.active, s.waiting = nil, 0
	slices.SortStableFunc(taken, func(a, b *key) int { return a.firstWrite - b.firstWrite })
	return taken
}

// resolve finds out whether a node is a key, and which of its accesses count.
func (k *key) resolve() {
	for _, op := range k.others {
		switch r := &op.Request; {
		case op.Outcome == history.Failed:
		case !r.Op.IsCreate() || r.Mode != zk.Persistent || r.Op == zk.OpCreateContainer || k.restarted && op.Outcome == history.OK:
			k.tangled = true
		case k.creation == nil || k.creation.Outcome != history.OK && op.Outcome == history.OK:
			k.creation = op // of several creates, one that succeeded is the only one that can have
		case k.creation.Outcome == op.Outcome:
			k.tangled = true
		}
	}
	// A create that was in flight when it was taken for the creation may have failed since.
	k.others, k.tangled = nil, k.tangled || k.creation == nil && len(k.accesses) > 0 || k.creation != nil && k.creation.Outcome == history.Failed
	if k.tangled {
		k.creation, k.start, k.accesses = nil, keyState{}, nil
		return
	}
	if !k.restarted {
		k.start = keyState{writer: k.creation}
	}
	k.accesses = slices.DeleteFunc(k.accesses, func(a keyAccess) bool {
		return a.op.Outcome == history.Failed && a.op.Reply.Err != zk.ErrBadVersion || k.restarted && k.precedesStart(a)
	})
	slices.SortFunc(k.accesses, func(a, b keyAccess) int { return a.op.ID - b.op.ID })
}

// precedesStart reports whether an access may be from before the write that the key was restarted at.
func (k *key) precedesStart(a keyAccess) bool {
	switch version := a.op.Reply.Stat.Version; {
	case a.op.Outcome == history.Unknown:
		return a.op.Request.Version != zk.AnyVersion && a.op.Request.Version < k.start.version
	case a.call > k.start.writer.Return:
		return false
	default:
		return a.op.Outcome == history.Failed || version < k.start.version || version == k.start.version && a.op.Request.Op == zk.OpSetData
	}
}

// restart lets go of the answered accesses. What follows is judged from the write of the highest version.
func (k *key) restart() {
	var unanswered []keyAccess
	for _, a := range k.accesses {
		switch version := a.op.Reply.Stat.Version; {
		case a.op.Outcome == history.Unknown:
			unanswered = append(unanswered, a)
		case a.op.Outcome == history.OK && a.op.Request.Op == zk.OpSetData && version > k.start.version:
			k.start, k.restarted = keyState{a.op, version}, true
		}
	}
	k.accesses = unanswered
}

// Register is one key's history, as that of a plain register. Its values index Texts.
type Register struct {
	Path  string
	Ops   []register.Op
	Texts []string
}

// Registers returns a history's keys, each starting with the write that created it.
func Registers(h *history.History) (registers []Register) {
	for _, k := range keysOf(h) {
		ops, _, texts := k.plain()
		creation := keyAccess{op: k.creation}
		ops = slices.Insert(ops, 0, jepsen.Op{Kind: jepsen.WriteOp, Call: int64(k.creation.Call), Return: creation.returned()})
		registers = append(registers, Register{k.path, ops, texts})
	}
	return registers
}

// plain turns a key's history into that of a plain register, by naming each
// version by its data. It leaves out refusals. texts holds each value.
func (k *key) plain() (ops []register.Op, sources []*history.Op, texts []string) {
	texts = []string{string(k.start.writer.Request.Data)}
	values := make(map[string]int32, len(k.accesses)/2)
	values[texts[0]] = 0
	value := func(data []byte) int32 {
		v, known := values[string(data)]
		if !known {
			v, texts = int32(len(texts)), append(texts, string(data))
			values[texts[v]] = v
		}
		return v
	}
	atVersion, held := make(map[int32]int32, len(k.accesses)/2), make([]int32, len(k.accesses))
	atVersion[k.start.version] = 0
	for i, a := range k.accesses {
		if a.op.Outcome == history.OK {
			held[i] = value(a.data())
			atVersion[a.op.Reply.Stat.Version] = held[i]
		}
	}
	ops, sources = make([]register.Op, 0, len(held)), make([]*history.Op, 0, len(held))
	for i, a := range k.accesses {
		if a.op.Outcome != history.OK {
			held[i] = value(a.data())
		}
		r := &a.op.Request
		op := register.Op{Call: int64(a.call), Return: a.returned(), Value: held[i]}
		if a.op.Outcome == history.Failed {
			continue
		}
		if r.Op == zk.OpSetData {
			op.Kind = jepsen.WriteOp
			if from, known := atVersion[r.Version]; known && r.Version != zk.AnyVersion {
				op.Kind, op.From = jepsen.SwapOp, from
			}
		}
		ops, sources = append(ops, op), append(sources, a.op)
	}
	return ops, sources, texts
}

func (a *keyAccess) data() []byte {
	if a.op.Request.Op == zk.OpGetData {
		return a.op.Reply.Data
	}
	return a.op.Request.Data
}
