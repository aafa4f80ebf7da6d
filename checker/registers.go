package checker

import (
	"slices"
	"strings"
	"time"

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
	accesses []keyAccess
	tangled  bool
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

// keys finds the history's keys, in order of creation.
func (x *index) keys() []*key {
	byPath := map[string]*key{}
	var keys []*key
	find := func(path string) *key {
		if byPath[path] == nil {
			byPath[path] = &key{path: path}
		}
		return byPath[path]
	}
	// A read behind a write on its connection is linearizable, if timed from that write's sending.
	barriers := make([]keyAccess, len(x.Conns))
	strict := x.Header.Claimed(history.StrictSync)
	for i := range x.Ops {
		op := &x.Ops[i]
		switch r := &op.Request; {
		case r.Op == zk.OpGetData && op.Outcome == history.OK && barriers[op.Conn].op != nil:
			if k, barrier := byPath[r.Path], barriers[op.Conn]; k != nil && len(k.accesses) > 0 {
				k.accesses = append(k.accesses, keyAccess{op, barrier.call, barrier.synced})
				barriers[op.Conn].op = nil // later reads would only overlap this one
			}
			continue
		case r.Op == zk.OpSync && strict && op.Outcome == history.OK:
			barriers[op.Conn] = keyAccess{op, op.Call, true}
		case r.Op == zk.OpSetData:
			if op.Outcome != history.Failed || op.Reply.Err == zk.ErrBadVersion {
				k := find(r.Path)
				if k.accesses = append(k.accesses, keyAccess{op: op, call: op.Call}); len(k.accesses) == 1 {
					keys = append(keys, k)
				}
			}
		case op.Outcome == history.Failed:
		case r.Op.IsCreate() && r.Mode == zk.Persistent && r.Op != zk.OpCreateContainer:
			// Of several creates, one that succeeded is the only one that can have.
			if k := find(r.Path); k.creation == nil || k.creation.Outcome != history.OK && op.Outcome == history.OK {
				k.creation = op
			} else if k.creation.Outcome == op.Outcome {
				k.tangled = true
			}
		case r.Op.IsWrite():
			eachPart(op, func(part *zk.Request, _ *zk.Reply) {
				if part.Op != zk.OpCheck {
					find(part.Path).tangled = true
				}
			})
		}
		if op.Request.Op.IsWrite() && speaksOfTree(op) {
			barriers[op.Conn] = keyAccess{op: op, call: op.Call}
		}
	}
	return slices.DeleteFunc(keys, func(k *key) bool { return k.tangled || k.creation == nil || couldBeSequential(k.path) })
}

// sequenceDigits is the length of the number that ends a sequential node's name.
const sequenceDigits = 10

func couldBeSequential(path string) bool {
	return len(path)-len(strings.TrimRight(path, "0123456789")) >= sequenceDigits
}

// plain turns a key's history into that of a plain register, by naming each
// version by its data. It leaves out refusals. texts holds each value.
func (k *key) plain() (ops []register.Op, sources []*history.Op, texts []string) {
	texts = []string{string(k.creation.Request.Data)}
	values := map[string]int32{texts[0]: 0}
	value := func(data []byte) int32 {
		v, known := values[string(data)]
		if !known {
			v, texts = int32(len(texts)), append(texts, string(data))
			values[texts[v]] = v
		}
		return v
	}
	atVersion := map[int32]int32{0: 0}
	for _, a := range k.accesses {
		if a.op.Outcome == history.OK {
			atVersion[a.op.Reply.Stat.Version] = value(a.data())
		}
	}
	for _, a := range k.accesses {
		r := &a.op.Request
		op := register.Op{Call: int64(a.call), Return: a.returned(), Value: value(a.data())}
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
