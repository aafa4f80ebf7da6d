package wire

import (
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

// AppendReply appends r as a frame. r.Op chooses the body, and a failure has none,
// but for SASL's, whose token Java's client reads in any case.
func AppendReply(dst []byte, xid int32, r *zk.Reply) []byte {
	dst, start := codec.BeginFrame(dst)
	dst = appendInt(appendLong(appendInt(dst, xid), r.Zxid), r.Err)
	if r.Err == zk.OK || r.Op == zk.OpSASL {
		dst = appendReplyBody(dst, r)
	}
	return codec.EndFrame(dst, start)
}

func appendReplyBody(dst []byte, r *zk.Reply) []byte {
	switch r.Op {
	case zk.OpCreate, zk.OpSync:
		dst = appendString(dst, r.Path)
	case zk.OpCreate2, zk.OpCreateContainer, zk.OpCreateTTL:
		dst = appendStat(appendString(dst, r.Path), &r.Stat)
	case zk.OpExists, zk.OpSetData, zk.OpSetACL:
		dst = appendStat(dst, &r.Stat)
	case zk.OpGetData, zk.OpReconfig:
		dst = appendStat(appendBuffer(dst, r.Data), &r.Stat)
	case zk.OpGetACL:
		dst = appendStat(appendACL(dst, r.ACL), &r.Stat)
	case zk.OpGetChildren, zk.OpGetEphemerals:
		dst = appendStrings(dst, r.Children)
	case zk.OpGetChildren2:
		dst = appendStat(appendStrings(dst, r.Children), &r.Stat)
	case zk.OpGetAllChildrenNumber:
		dst = appendInt(dst, r.Count)
	case zk.OpAddWatch:
		dst = appendInt(dst, zk.OK)
	case zk.OpSASL:
		dst = appendBuffer(dst, r.Data)
	case zk.OpWhoAmI:
		dst = appendInt(dst, len(r.Identities))
		for _, identity := range r.Identities {
			dst = appendString(appendString(dst, identity.Scheme), identity.ID)
		}
	case zk.OpMulti, zk.OpMultiRead:
		dst = appendResults(dst, r.Results)
	}
	return dst
}

func appendResults(dst []byte, results []zk.Reply) []byte {
	for i := range results {
		if step := &results[i]; step.Op == zk.OpError || step.Err != zk.OK {
			dst = appendInt(appendStep(dst, zk.OpError, step.Err), step.Err)
		} else {
			dst = appendReplyBody(appendStep(dst, step.Op, zk.OK), step)
		}
	}
	return appendLastStep(dst)
}

// ReplyXid reads the xid of a reply or event, and reports whether the frame is long enough to have one.
func ReplyXid(frame []byte) (xid int32, ok bool) {
	d := decoder{rest: frame}
	xid = d.int()
	return xid, !d.bad
}

// DecodeReply overwrites r with the reply in frame, which answers a request of opcode op.
func DecodeReply(frame []byte, op zk.Op, r *zk.Reply) error {
	d := decoder{rest: frame}
	d.int()
	*r = zk.Reply{Op: op, Zxid: zk.Zxid(d.long()), Err: zk.Code(d.int())}
	if r.Err == zk.OK {
		d.replyBody(r)
	}
	return d.err()
}

func (d *decoder) replyBody(r *zk.Reply) {
	switch r.Op {
	case zk.OpCreate, zk.OpSync:
		r.Path = d.string()
	case zk.OpCreate2, zk.OpCreateContainer, zk.OpCreateTTL:
		r.Path = d.string()
		d.stat(&r.Stat)
	case zk.OpExists, zk.OpSetData, zk.OpSetACL:
		d.stat(&r.Stat)
	case zk.OpGetData, zk.OpReconfig:
		r.Data = d.buffer()
		d.stat(&r.Stat)
	case zk.OpGetACL:
		r.ACL = d.acl()
		d.stat(&r.Stat)
	case zk.OpGetChildren, zk.OpGetEphemerals:
		r.Children = d.strings()
	case zk.OpGetChildren2:
		r.Children = d.strings()
		d.stat(&r.Stat)
	case zk.OpGetAllChildrenNumber:
		r.Count = d.int()
	case zk.OpSASL:
		r.Data = d.buffer()
	case zk.OpWhoAmI:
		for range d.count(8) {
			r.Identities = append(r.Identities, zk.Identity{Scheme: d.string(), ID: d.string()})
		}
	case zk.OpMulti, zk.OpMultiRead:
		d.results(r)
	}
}

func (d *decoder) results(r *zk.Reply) {
	for op, ok := d.step(); ok; op, ok = d.step() {
		r.Results = append(r.Results, zk.Reply{Op: op})
		switch step := &r.Results[len(r.Results)-1]; {
		case op == zk.OpError:
			step.Err = zk.Code(d.int())
		case mayContain(r.Op, op):
			d.replyBody(step)
		default:
			d.fail()
		}
	}
}

// AppendEvent appends e as a frame.
func AppendEvent(dst []byte, e zk.Event) []byte {
	dst, start := codec.BeginFrame(dst)
	dst = appendInt(appendLong(appendInt(dst, XidEvent), e.Zxid), zk.OK)
	dst = appendString(appendInt(appendInt(dst, e.Type), e.State), e.Path)
	return codec.EndFrame(dst, start)
}

// DecodeEvent reads a frame whose xid is XidEvent.
func DecodeEvent(frame []byte) (zk.Event, error) {
	d := decoder{rest: frame}
	d.int()
	zxid := zk.Zxid(d.long())
	if zk.Code(d.int()) != zk.OK {
		d.fail() // an event cannot fail
	}
	e := zk.Event{Zxid: zxid, Type: zk.EventType(d.int()), State: zk.State(d.int()), Path: d.string()}
	return e, d.err()
}
