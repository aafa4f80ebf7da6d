package wire

import (
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

// AppendRequest appends r as a frame. An unknown opcode gets an empty body.
func AppendRequest(dst []byte, xid int32, r *zk.Request) []byte {
	dst, start := codec.BeginFrame(dst)
	dst = appendInt(appendInt(dst, xid), r.Op)
	return codec.EndFrame(appendRequestBody(dst, r), start)
}

func appendRequestBody(dst []byte, r *zk.Request) []byte {
	switch r.Op {
	case zk.OpCreate, zk.OpCreate2, zk.OpCreateContainer, zk.OpCreateTTL:
		dst = appendInt(appendACL(appendBuffer(appendString(dst, r.Path), r.Data), r.ACL), r.Mode)
		if r.Op == zk.OpCreateTTL {
			dst = appendLong(dst, r.TTL)
		}
	case zk.OpDelete, zk.OpCheck:
		dst = appendInt(appendString(dst, r.Path), r.Version)
	case zk.OpExists, zk.OpGetData, zk.OpGetChildren, zk.OpGetChildren2:
		dst = appendBool(appendString(dst, r.Path), r.Watch)
	case zk.OpSetData:
		dst = appendInt(appendBuffer(appendString(dst, r.Path), r.Data), r.Version)
	case zk.OpSetACL:
		dst = appendInt(appendACL(appendString(dst, r.Path), r.ACL), r.Version)
	case zk.OpGetACL, zk.OpSync, zk.OpGetEphemerals, zk.OpGetAllChildrenNumber:
		dst = appendString(dst, r.Path)
	case zk.OpCheckWatches, zk.OpRemoveWatches:
		dst = appendInt(appendString(dst, r.Path), r.Kind)
	case zk.OpAddWatch:
		dst = appendInt(appendString(dst, r.Path), r.Kind-zk.WatchPersistent)
	case zk.OpAuth:
		dst = appendBuffer(appendString(appendInt(dst, 0), r.Path), r.Data)
	case zk.OpSASL:
		dst = appendBuffer(dst, r.Data)
	case zk.OpReconfig:
		dst = appendReconfig(dst, r.Reconfig)
	case zk.OpSetWatches, zk.OpSetWatches2:
		dst = appendWatchSet(dst, r)
	case zk.OpMulti, zk.OpMultiRead:
		for i := range r.Ops {
			dst = appendRequestBody(appendStep(dst, r.Ops[i].Op, -1), &r.Ops[i])
		}
		dst = appendLastStep(dst)
	}
	return dst
}

// noChange is what a nil Reconfig stands for.
var noChange = zk.Reconfig{FromVersion: zk.AnyConfig}

func appendReconfig(dst []byte, r *zk.Reconfig) []byte {
	if r == nil {
		r = &noChange
	}
	for _, list := range []string{r.Joining, r.Leaving, r.Members} {
		if list == "" {
			dst = appendInt(dst, null)
		} else {
			dst = appendString(dst, list)
		}
	}
	return appendLong(dst, r.FromVersion)
}

func appendWatchSet(dst []byte, r *zk.Request) []byte {
	var w zk.WatchSet
	if r.Watches != nil {
		w = *r.Watches
	}
	dst = appendStrings(appendStrings(appendStrings(appendLong(dst, w.Since), w.Data), w.Exist), w.Children)
	if r.Op == zk.OpSetWatches2 {
		dst = appendStrings(appendStrings(dst, w.Persistent), w.Recursive)
	}
	return dst
}

// RequestHeader reads a request's xid and opcode, and reports whether the frame is long enough to have them.
func RequestHeader(frame []byte) (xid int32, op zk.Op, ok bool) {
	d := decoder{rest: frame}
	xid, op = d.int(), zk.Op(d.int())
	return xid, op, !d.bad
}

// DecodeRequest overwrites r with the request in frame. It returns OK,
// ErrUnimplemented for an unknown opcode, or ErrMarshalling; after either error
// only r.Op is set. The ACLs in r may be shared, and must not be modified.
func DecodeRequest(frame []byte, r *zk.Request) zk.Code {
	d := decoder{rest: frame}
	d.int()
	*r = zk.Request{Op: zk.Op(d.int())}
	known := d.requestBody(r)
	switch {
	case d.bad:
		*r = zk.Request{Op: r.Op}
		return zk.ErrMarshalling
	case !known:
		return zk.ErrUnimplemented
	}
	return zk.OK
}

// requestBody refuses a null path where ZooKeeper answers MarshallingError.
// Elsewhere it reads one as empty, which earns ZooKeeper's answer later.
func (d *decoder) requestBody(r *zk.Request) (known bool) {
	switch r.Op {
	case zk.OpCreate, zk.OpCreate2, zk.OpCreateContainer, zk.OpCreateTTL:
		r.Path, r.Data, r.ACL, r.Mode = d.presentString(), d.buffer(), d.sharedACL(), zk.CreateMode(d.int())
		if r.Op == zk.OpCreateTTL {
			r.TTL = d.long()
		}
	case zk.OpDelete:
		r.Path, r.Version = d.presentString(), d.int()
	case zk.OpCheck:
		r.Path, r.Version = d.string(), d.int()
	case zk.OpExists, zk.OpGetData, zk.OpGetChildren, zk.OpGetChildren2:
		r.Path, r.Watch = d.presentString(), d.bool()
	case zk.OpSetData:
		r.Path, r.Data, r.Version = d.string(), d.buffer(), d.int()
	case zk.OpSetACL:
		r.Path, r.ACL, r.Version = d.string(), d.sharedACL(), d.int()
	case zk.OpGetACL, zk.OpGetAllChildrenNumber:
		r.Path = d.presentString()
	case zk.OpSync, zk.OpGetEphemerals:
		r.Path = d.string()
	case zk.OpCheckWatches, zk.OpRemoveWatches:
		r.Path, r.Kind = d.string(), d.watchKind(0, zk.WatchChildren)
	case zk.OpAddWatch:
		r.Path, r.Kind = d.presentString(), d.watchKind(zk.WatchPersistent, zk.WatchPersistent)
	case zk.OpAuth:
		d.int() // a type, always 0
		r.Path, r.Data = d.string(), d.buffer()
	case zk.OpSASL:
		r.Data = d.buffer()
	case zk.OpSetWatches, zk.OpSetWatches2:
		r.Watches = d.watchSet(r.Op)
	case zk.OpMulti, zk.OpMultiRead:
		d.requestSteps(r)
	case zk.OpReconfig:
		if change := (zk.Reconfig{Joining: d.string(), Leaving: d.string(), Members: d.string(), FromVersion: zk.Zxid(d.long())}); change != noChange {
			r.Reconfig = &change
		}
	case zk.OpPing, zk.OpWhoAmI, zk.OpCloseSession:
	default:
		return false
	}
	return true
}

// watchKind reads a number that is offset less than the kind it stands for.
func (d *decoder) watchKind(offset, least zk.WatchKind) zk.WatchKind {
	kind := zk.WatchKind(d.int()) + offset
	if kind < least || kind > zk.WatchRecursive {
		d.fail()
	}
	return kind
}

func (d *decoder) watchSet(op zk.Op) *zk.WatchSet {
	w := &zk.WatchSet{Since: zk.Zxid(d.long()), Data: d.presentStrings(), Exist: d.presentStrings(), Children: d.presentStrings()}
	if op == zk.OpSetWatches2 {
		w.Persistent, w.Recursive = d.presentStrings(), d.presentStrings()
	}
	return w
}

func (d *decoder) requestSteps(r *zk.Request) {
	for op, ok := d.step(); ok; op, ok = d.step() {
		if !mayContain(r.Op, op) {
			d.fail()
			return
		}
		r.Ops = append(r.Ops, zk.Request{Op: op})
		d.requestBody(&r.Ops[len(r.Ops)-1])
	}
}

func mayContain(multi, step zk.Op) bool {
	if multi == zk.OpMultiRead {
		return step == zk.OpGetData || step == zk.OpGetChildren
	}
	return step.IsCreate() || step == zk.OpDelete || step == zk.OpSetData || step == zk.OpCheck
}
