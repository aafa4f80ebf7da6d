package checker

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// The reasons for which a frame is not judged. Each follows a count.
const (
	leftOpen       = "replies by which a server left the outcome open"
	noZxid         = "replies without a zxid"
	outsideModel   = "replies about /zookeeper, or other paths outside the model"
	unknownOpcode  = "replies to requests that the model lacks"
	perhapsBadForm = "refusals of requests that may be malformed"
	notImplemented = "refusals of requests that the server does not implement"
	bySettings     = "refusals that depend on the server's settings or load"
	movedAway      = "refusals because the session had moved"
	opaqueACL      = "writes of an ACL that names addresses or certificates"
	watchProbe     = "answers to checking or removing a watch, without independent-watches"
	tooLarge       = "frames larger than the client takes"
	noNewSession   = "refusals to open a session"
	notResumed     = "resumes that the server declined, as its profile declares"
	epochReused    = "leaders of an epoch that came again after data was destroyed"
)

// accountant sees to it that no frame passes in silence. Each is a violation, or is counted as not
// judged, or is of a kind that the replay and the check of watches compare with the model.
type accountant struct {
	header    *history.Header
	found     findings
	notJudged map[string]int
	// identified holds the first digest credential of each open connection.
	identified                  map[int]int
	replies, events, handshakes int
	sessionFacts
}

func startAccountant(header *history.Header) Observer {
	return &accountant{header: header, notJudged: map[string]int{}, identified: map[int]int{}, sessionFacts: newSessionFacts()}
}

func (a *accountant) Observe(r history.Record) {
	switch r.Type {
	case history.ConnectRecord:
		a.handshakes++
		a.handshake(r.Conn)
	case history.DisconnectRecord:
		delete(a.identified, r.Conn.ID)
		delete(a.moved, r.Conn.ID)
	case history.SendRecord:
		if request := &r.Op.Request; request.Op == zk.OpAuth && request.Path == "digest" {
			if _, known := a.identified[r.Conn.ID]; !known {
				a.identified[r.Conn.ID] = r.ID
			}
		}
	case history.ReplyRecord:
		a.replies++
		a.reply(exchange{r.Op, r.Conn})
	case history.EventRecord:
		a.events++
		a.event(r)
	case history.RejectionRecord:
		a.rejection(r.Rejection)
	case history.FaultRecord:
		a.faulted, a.dataDestroyed = true, a.dataDestroyed || r.Fault.OutsideModel
	case history.RoleRecord:
		a.role(r.Role)
	}
}

func (a *accountant) Finding() Finding {
	f := Finding{Violations: slices.Clone(a.found.list), NotJudged: maps.Clone(a.notJudged), Covered: fmt.Sprintf(
		"%s, %s and %s", plural(a.handshakes, "handshake"), plural(a.replies, "answer"), plural(a.events, "event"))}
	for i := range f.Violations {
		f.Violations[i].Check = checkOf(f.Violations[i].Rule)
	}
	return f
}

// exchange is an answered op, and its connection.
type exchange struct {
	*history.Op
	conn *history.Conn
}

// accuse reports a reply. The format says how it answered.
func (a *accountant) accuse(rule string, x exchange, format string, args ...any) {
	a.found.add(rule, func() Violation {
		request := x.Request.Op.String()
		if x.Request.Path != "" && x.Request.Op != zk.OpAuth {
			request += " of " + x.Request.Path
		}
		return Violation{At: x.Return, Path: x.Request.Path, Nodes: []int{x.conn.Node}, Ops: []int{x.ID},
			Message: fmt.Sprintf("Node %d answered a request (%s) %s.", x.conn.Node, request, fmt.Sprintf(format, args...))}
	})
}

func (a *accountant) reply(x exchange) {
	a.followSession(x)
	r, reply := &x.Request, &x.Reply
	if x.Outcome == history.Unknown {
		a.notJudged[leftOpen]++
		return
	}
	if flaw := flawOf(r, reply); flaw != "" {
		a.accuse(malformedFrame, x, "%s", flaw)
		return
	}
	reason, fits := a.judgeCode(x, r, reply.Err)
	for i := 0; i < len(reply.Results) && reason == "" && fits; i++ {
		reason, fits = a.judgeCode(x, &r.Ops[i], reply.Results[i].Err)
		if r.Op == zk.OpMulti && reply.Results[i].Err != zk.OK {
			break // the rest were not tried
		}
	}
	if fits && reason == "" && model.SpeaksOfTree(x.Op) {
		reason = a.beyondReplay(x)
	}
	if reason != "" {
		a.notJudged[reason]++
	}
}

// beyondReplay says why the replay passes over a reply that depends on the tree, if it does.
func (a *accountant) beyondReplay(x exchange) (reason string) {
	switch r := &x.Request; {
	case x.Reply.Zxid <= 0 && a.header.Claimed(history.ExactZxids):
		a.accuse(malformedFrame, x, "without a zxid")
		return ""
	case x.Reply.Zxid <= 0:
		return noZxid
	case r.Op == zk.OpCheckWatches || r.Op == zk.OpRemoveWatches:
		if !a.header.Claimed(history.IndependentModes) {
			return watchProbe
		}
	case r.Op == zk.OpGetAllChildrenNumber && r.Path == "/":
		return outsideModel
	case !model.IsRead(r.Op) && !r.Op.IsWrite():
		return ""
	}
	model.EachPart(x.Op, func(r *zk.Request, reply *zk.Reply) {
		switch stat := model.StatOf(r, reply); {
		case r.Op == zk.OpCloseSession || r.Op == zk.OpGetEphemerals:
		case !modelled(a.header, r.Path):
			reason = outsideModel
		case stat != nil && stat.Czxid == stat.Mzxid && stat.Ctime != stat.Mtime:
			a.accuse(wrongStat, x, "with two different times for the transaction that created %s", r.Path)
		case x.Outcome == history.OK && slices.ContainsFunc(r.ACL, opaque):
			reason = opaqueACL
		}
	})
	return reason
}

// opaque reports whether an entry names an identity that histories do not record.
func opaque(entry zk.ACL) bool {
	return entry.Scheme != "world" && entry.Scheme != "digest" && entry.Scheme != "auth"
}

// modelled reports whether the model of the tree covers a path.
func modelled(header *history.Header, path string) bool {
	top := model.TopOf(path)
	if path == "" || len(path) > model.LongestPath || top == model.SystemName && strings.HasPrefix(path, "/") {
		return false
	}
	return !header.Claimed(history.SharedTree) || slices.ContainsFunc(header.Workloads, func(w history.Workload) bool { return model.TopOf(w.Root) == top })
}

// flawOf says in what way a reply does not have the form that its request calls for, whatever the tree holds.
func flawOf(r *zk.Request, reply *zk.Reply) string {
	switch {
	case reply.Err != zk.OK:
	case (r.Op == zk.OpSync || r.Op.IsCreate()) && reply.Path != r.Path && (!r.Mode.IsSequential() || !strings.HasPrefix(reply.Path, r.Path)):
		return fmt.Sprintf("for another path, %.40q", reply.Path)
	case reply.Op.IsCreate() && reply.Op != zk.OpCreate && reply.Stat == zk.Stat{}:
		return "with an empty Stat"
	case r.Op == zk.OpGetEphemerals && len(slices.Compact(slices.Sorted(slices.Values(reply.Children)))) < len(reply.Children):
		return "with one node twice"
	case len(reply.Results) != len(r.Ops):
		return fmt.Sprintf("with %s for %s", plural(len(reply.Results), "result"), plural(len(r.Ops), "step"))
	case r.Op == zk.OpMulti && slices.ContainsFunc(reply.Results, func(step zk.Reply) bool { return step.Op == zk.OpError || step.Err != zk.OK }):
		return flawOfFailure(reply.Results)
	}
	for i := 0; i < len(reply.Results) && reply.Err == zk.OK; i++ {
		step, result := &r.Ops[i], &reply.Results[i]
		if result.Op == zk.OpError && result.Err != zk.OK {
			continue // the steps of a multiRead fail alone
		}
		if result.Op != step.Op && (!step.Op.IsCreate() || !result.Op.IsCreate()) {
			return fmt.Sprintf("with a result of type %v for step %d, which is of type %v", result.Op, i+1, step.Op)
		}
		if flaw := flawOf(step, result); flaw != "" {
			return flaw
		}
	}
	return ""
}

// flawOfFailure holds a failed multi to its one form: OK up to the step at fault, and RuntimeInconsistency after it.
func flawOfFailure(results []zk.Reply) string {
	culprit := slices.IndexFunc(results, func(step zk.Reply) bool { return step.Err != zk.OK })
	if culprit < 0 || results[culprit].Err == zk.ErrRuntimeInconsistency {
		return "as failed, though no step of it failed"
	}
	for i := range results {
		if results[i].Op != zk.OpError || i > culprit && results[i].Err != zk.ErrRuntimeInconsistency {
			return fmt.Sprintf("as if step %d had been carried out, though step %d failed", i+1, culprit+1)
		}
	}
	return ""
}

// event looks at an event's form. Whether it was owed is for the check of watches.
func (a *accountant) event(r history.Record) {
	e := r.Event
	if e.Type >= zk.NodeCreated && e.Type <= zk.NodeChildrenChanged && e.State == zk.SyncConnected && (e.Path == "/" || model.WellFormed(e.Path)) {
		return
	}
	a.found.add(malformedFrame, func() Violation {
		return Violation{At: e.At, Nodes: []int{r.Conn.Node}, Events: []int{r.ID}, Message: fmt.Sprintf(
			"Node %d sent an event that no watch can fire: %v for %.80q, in state %v.", r.Conn.Node, e.Type, e.Path, e.State)}
	})
}

func (a *accountant) rejection(r *history.Rejection) {
	v := Violation{Rule: malformedFrame, At: r.At, Nodes: []int{r.Node}}
	switch {
	case r.Kind == zk.FrameTooLarge:
		a.notJudged[tooLarge]++
		return
	case r.Kind == zk.SessionWithheld:
		a.notJudged[noNewSession]++
		return
	case r.Kind == zk.SessionReplaced && a.header.Departs(history.NoResume):
		a.notJudged[notResumed]++
		return
	case r.Kind == zk.SessionReplaced:
		v.Rule, v.Message = sessionReplaced, fmt.Sprintf(
			"Node %d answered a resume of session %v with another session.\nA client that does not compare them goes on as if it still had its ephemeral nodes.", r.Node, r.Session)
	case len(r.Frame) > 0:
		v.Message = fmt.Sprintf("Node %d sent a frame that its client could not accept (%s).\nIt began % .48x.", r.Node, r.Detail, r.Frame)
	default:
		v.Message = fmt.Sprintf("Node %d sent a frame that its client could not accept (%s).", r.Node, r.Detail)
	}
	a.found.addNow(v)
}
