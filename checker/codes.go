package checker

import (
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Codes of ZooKeeper's that neither zabd nor the client has a use for.
const (
	errUnknownSession          zk.Code = -12
	errEphemeralOnLocalSession zk.Code = -120
)

// opcode is what the model knows of one kind of request.
type opcode struct {
	// refusals are the codes that some state of the tree would explain.
	refusals []zk.Code
	// optional is set if a server may lack the request, as ZooKeeper 3.4 does.
	optional bool
}

var (
	refusalsOfRead   = []zk.Code{zk.ErrNoNode, zk.ErrNoAuth}
	refusalsOfSet    = []zk.Code{zk.ErrNoNode, zk.ErrNoAuth, zk.ErrBadVersion}
	refusalsOfCreate = []zk.Code{zk.ErrNoNode, zk.ErrNoAuth, zk.ErrNodeExists, zk.ErrNoChildrenForEphemerals}
	refusalsOfDelete = []zk.Code{zk.ErrNoNode, zk.ErrNoAuth, zk.ErrBadVersion, zk.ErrNotEmpty}

	opcodes = map[zk.Op]opcode{
		zk.OpCreate: {refusalsOfCreate, false}, zk.OpCreate2: {refusalsOfCreate, true},
		zk.OpCreateContainer: {refusalsOfCreate, true}, zk.OpCreateTTL: {refusalsOfCreate, true},
		zk.OpDelete: {refusalsOfDelete, false}, zk.OpSetData: {refusalsOfSet, false},
		zk.OpSetACL: {refusalsOfSet, false}, zk.OpCheck: {refusalsOfSet, false},
		zk.OpMulti: {slices.Concat(refusalsOfCreate, refusalsOfDelete), false},

		zk.OpExists: {refusalsOfRead, false}, zk.OpGetData: {refusalsOfRead, false}, zk.OpGetACL: {refusalsOfRead, false},
		zk.OpGetChildren: {refusalsOfRead, false}, zk.OpGetChildren2: {refusalsOfRead, false},
		zk.OpGetAllChildrenNumber: {refusalsOfRead, true}, zk.OpGetEphemerals: {nil, true}, zk.OpMultiRead: {nil, true},

		zk.OpCheckWatches: {[]zk.Code{zk.ErrNoWatcher}, true}, zk.OpRemoveWatches: {[]zk.Code{zk.ErrNoWatcher}, true},
		zk.OpAddWatch: {nil, true}, zk.OpSetWatches: {}, zk.OpSetWatches2: {nil, true},
		zk.OpSync: {}, zk.OpPing: {}, zk.OpAuth: {}, zk.OpCloseSession: {},
	}
)

// judgeCode holds the code that a request, or one step of it, was answered with to those that
// can apply. It reports one that cannot. Of one that no check will weigh further, it says why not.
func (a *accountant) judgeCode(x exchange, r *zk.Request, code zk.Code) (notJudged string, fits bool) {
	known, ok := opcodes[r.Op]
	switch {
	case !ok || r.Op == zk.OpCheck && r == &x.Request:
		return unknownOpcode, true
	case code == zk.OK || saysExpired(code):
		return "", true
	case r.Op == zk.OpMulti && model.DependsOnTree(code) && a.header.Claimed(history.ExactZxids):
		// ZooKeeper puts a multi's verdict in its steps, and other servers may put it here.
	case slices.Contains(known.refusals, code):
		if r.Op.IsWrite() && !a.plain(x, r) {
			return perhapsBadForm, true
		}
		return "", true
	default:
		if notJudged = a.excuse(x, r, code); notJudged != "" {
			return notJudged, true
		}
	}
	a.accuse(wrongError, x, "with %v, which nothing in the request or the tree can explain", code)
	return "", false
}

// excuse says how a refusal can be right without the tree having anything to do with it.
func (a *accountant) excuse(x exchange, r *zk.Request, code zk.Code) string {
	writes := r.Op.IsWrite() || r.Op == zk.OpCheck
	switch code {
	case zk.ErrInvalidACL:
		return reasonIf((r.Op.IsCreate() || r.Op == zk.OpSetACL || r.Op == zk.OpMulti) && !a.plain(x, r), perhapsBadForm)
	case zk.ErrBadArguments, zk.ErrMarshalling:
		return reasonIf(!a.plain(x, r), perhapsBadForm)
	case zk.ErrAuthFailed:
		return reasonIf(r.Op == zk.OpAuth && !a.plain(x, r), bySettings)
	case zk.ErrUnimplemented:
		optional := func(r zk.Request) bool { return opcodes[r.Op].optional }
		return reasonIf(optional(*r) || slices.ContainsFunc(r.Ops, optional) || !a.plain(x, r), notImplemented)
	case zk.ErrSessionMoved:
		return reasonIf(r.Op != zk.OpAuth, movedAway)
	case zk.ErrThrottled, zk.ErrSessionClosedRequireAuth:
		return bySettings
	case zk.ErrQuotaExceeded:
		return reasonIf(r.Op.IsCreate() || r.Op == zk.OpSetData, bySettings)
	case zk.ErrNotReadOnly:
		return reasonIf((writes || r.Op == zk.OpSync) && x.conn.Client.App != "", bySettings) // our client never asks for such a session
	case errEphemeralOnLocalSession:
		return reasonIf(r.Mode.IsEphemeral() || r.Op == zk.OpMulti, bySettings)
	}
	return ""
}

func reasonIf(applies bool, reason string) string {
	if applies {
		return reason
	}
	return ""
}

func saysExpired(code zk.Code) bool { return code == zk.ErrSessionExpired || code == errUnknownSession }

// plain reports whether every server must find a request well formed.
func (a *accountant) plain(x exchange, r *zk.Request) bool {
	ordinary := model.WellFormed(r.Path) && model.TopOf(r.Path) != model.SystemName
	switch r.Op {
	case zk.OpPing, zk.OpCloseSession:
		return true
	case zk.OpAuth:
		return r.Path == "digest" && len(r.Data) > 0 && r.Data[0] != ':' // as recorded, that is one without a user
	case zk.OpSetWatches, zk.OpSetWatches2:
		return x.conn.Client.App == "" // an application may send a list that is null, which the history does not show
	case zk.OpMulti, zk.OpMultiRead:
		return !slices.ContainsFunc(r.Ops, func(step zk.Request) bool { return !belongsIn(r.Op, step.Op) || !a.plain(x, &step) })
	case zk.OpGetEphemerals:
		return strings.HasPrefix(r.Path, "/")
	case zk.OpCheckWatches, zk.OpRemoveWatches:
		return ordinary && r.Kind >= zk.WatchChildren && r.Kind <= zk.WatchAny
	case zk.OpAddWatch:
		return ordinary && (r.Kind == zk.WatchPersistent || r.Kind == zk.WatchRecursive)
	case zk.OpDelete:
		return ordinary
	case zk.OpSetACL:
		return ordinary && a.plainACL(x, r.ACL)
	}
	if !r.Op.IsCreate() {
		return ordinary || r.Path == "/"
	}
	if r.Mode.IsSequential() {
		ordinary = model.WellFormed(r.Path+"0") && model.TopOf(r.Path) != model.SystemName
	}
	_, fits := model.Lifetime(r, false)
	return ordinary && fits && (r.Mode == zk.Container) == (r.Op == zk.OpCreateContainer) && a.plainACL(x, r.ACL)
}

func belongsIn(multi, step zk.Op) bool {
	if multi == zk.OpMultiRead {
		return step == zk.OpGetData || step == zk.OpGetChildren
	}
	return step.IsCreate() || step == zk.OpDelete || step == zk.OpSetData || step == zk.OpCheck
}

func (a *accountant) plainACL(x exchange, acl []zk.ACL) bool {
	return len(acl) > 0 && !slices.ContainsFunc(acl, func(entry zk.ACL) bool {
		switch entry.Scheme {
		case "world":
			return entry.ID != "anyone"
		case "digest":
			_, hash, _ := strings.Cut(entry.ID, ":")
			return hash == "" || strings.Contains(hash, ":")
		case "auth":
			credential, identified := a.identified[x.conn.ID]
			return !identified || credential > x.ID
		}
		return true
	})
}
