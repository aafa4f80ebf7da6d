package app

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/appcheck"
	"github.com/zabotage/zabotage/internal/proxy"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/zk"
)

// mostLosses keeps an application whose every write is of a new kind from never being answered.
// Ephemeral creates are counted apart, as they are what locks are made of.
const mostLosses = 8

// variable matches what differs between two paths of one kind: numbers, and ids in hexadecimal.
var variable = regexp.MustCompile(`[0-9a-fA-F-]*\d[0-9a-fA-F-]*`)

// trap loses the reply to the first write of each kind from each replica.
type trap struct {
	request string
	// opening loses one reply only, to an ephemeral sequential create. The other replicas start in peace, and show how they normally behave.
	opening bool

	mu     sync.Mutex
	sprung map[string]bool
	lost   map[bool][]string // by whether the write was ephemeral
}

func loseReplies(replicas []*replica, request string, opening bool) ending {
	t := &trap{request: request, opening: opening, sprung: map[string]bool{}, lost: map[bool][]string{}}
	var removers []func() int
	for _, r := range replicas {
		removers = append(removers, r.proxy.Place(proxy.Obstacle{Lose: func(s zk.SessionID, request *zk.Request, reply *zk.Reply) bool {
			return t.springs(r, s, request, reply)
		}}))
	}
	return func() (bool, string, error) {
		for _, remove := range removers {
			remove()
		}
		lost := slices.Concat(t.lost[true], t.lost[false])
		if len(lost) == 0 {
			return false, "no such write committed", nil
		}
		return true, "lost the reply to " + strings.Join(lost, "; "), nil
	}
}

func (t *trap) matches(step zk.Request) bool {
	if t.opening && step.Mode != zk.EphemeralSequential {
		return false
	}
	return step.Op.IsWrite() && (t.request == "" || t.request == step.Op.String() || t.request == "create" && step.Op.IsCreate())
}

func (t *trap) springs(r *replica, session zk.SessionID, request *zk.Request, reply *zk.Reply) bool {
	steps, results := []zk.Request{*request}, []zk.Reply{*reply}
	if request.Op == zk.OpMulti {
		steps, results = request.Ops, reply.Results
	}
	i := slices.IndexFunc(steps, t.matches)
	if t.request == "multi" && request.Op == zk.OpMulti && !t.opening {
		i = 0
	}
	if i < 0 || len(steps) == 0 || len(results) != len(steps) {
		return false
	}
	step, place := steps[i], steps[i].Path
	if step.Op != zk.OpSetData {
		place = path.Dir(place + "0")
	}
	kind, ephemeral := fmt.Sprint(r.client.Replica, request.Op, step.Op, step.Mode, variable.ReplaceAllString(place, "#")), step.Mode.IsEphemeral()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sprung[kind] || len(t.lost[ephemeral]) == mostLosses || t.opening && len(t.sprung) > 0 {
		return false
	}
	t.sprung[kind] = true
	t.lost[ephemeral] = append(t.lost[ephemeral], fmt.Sprintf("%v %s from replica %d", request.Op, cmp.Or(results[i].Path, step.Path), r.client.Replica))
	for i, step := range steps {
		if step.Op.IsWrite() {
			r.note(history.Note{Kind: appcheck.ReplyLost, Session: session, Zxid: reply.Zxid, Path: cmp.Or(results[i].Path, step.Path)})
		}
	}
	return true
}

// loseFirstReplies holds the replicas' start to the plan's first lose-reply for creates,
// since most applications join their election then, and never again unless their session ends.
func (f *Fleet) loseFirstReplies() (end func()) {
	var ends []func()
	for _, a := range f.apps {
		i := slices.IndexFunc(f.scenario.Script, func(s nemesis.Step) bool {
			return s.Kind == nemesis.LoseReply && s.App == a.Name && (s.Request == "" || s.Request == "create") && (s.Replica == "" || s.Replica == "all")
		})
		if i < 0 {
			continue
		}
		record := f.recordFault(f.scenario.Script[i].Fault, a.replicas, "at the start")
		spring := loseReplies(a.replicas, "create", true)
		ends = append(ends, func() {
			bit, evidence, _ := spring()
			f.recorder.FaultEnded(record, bit, evidence)
		})
	}
	return func() {
		for _, end := range ends {
			end()
		}
	}
}
