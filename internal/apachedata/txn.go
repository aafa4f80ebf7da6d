package apachedata

import (
	"bytes"
	"time"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

// The types of transaction that are no client's opcode.
const (
	opCreateSession   zk.Op = -10
	opDeleteContainer zk.Op = 20
)

type header struct {
	session zk.SessionID
	zxid    zk.Zxid
	millis  int64
	op      zk.Op
}

func readHeader(f *wire.Fields) header {
	session, _ := zk.SessionID(f.Long()), f.Int()
	return header{session, zk.Zxid(f.Long()), f.Long(), zk.Op(f.Int())}
}

// apply reports whether the transaction could be read. From 3.6 a digest follows it, which is not needed.
func (r *recovery) apply(h header, f *wire.Fields) bool {
	switch h.op {
	case opCreateSession:
		r.Sessions[h.session] = time.Duration(f.Int()) * time.Millisecond
	case zk.OpCloseSession:
		r.applyClose(h, f)
	case zk.OpMulti:
		return r.applyMulti(h, f)
	default:
		return r.applyStep(h, f)
	}
	return !f.Failed()
}

// digestSize is that of a version and a hash.
const digestSize = 12

// applyClose deletes the ephemerals that the transaction lists, if it does, as well as those that the tree has.
func (r *recovery) applyClose(h header, f *wire.Fields) {
	// 3.5 lists none, nor does a later server with closeSessionTxn.enabled=false, whose digest could pass for a list.
	var paths []string
	for range f.Count(4) {
		paths = append(paths, string(f.Buffer()))
	}
	if f.Failed() || f.Left() != 0 && f.Left() != digestSize {
		paths, *f = nil, wire.Fields{}
	}
	for _, path := range paths {
		r.delete(path, h.zxid)
	}
	r.closeSession(h.session, h.zxid)
}

func (r *recovery) applyMulti(h header, f *wire.Fields) bool {
	type step struct {
		op   zk.Op
		body []byte
	}
	steps, refused := make([]step, f.Count(8)), false
	for i := range steps {
		steps[i] = step{zk.Op(f.Int()), f.Buffer()}
		refused = refused || steps[i].op == zk.OpError
	}
	if refused || f.Failed() {
		return !f.Failed()
	}
	for _, s := range steps {
		if h.op = s.op; !r.applyStep(h, wire.FieldsOf(s.body)) {
			return false
		}
	}
	return true
}

func (r *recovery) applyStep(h header, f *wire.Fields) bool {
	switch h.op {
	case zk.OpCreate, zk.OpCreate2, zk.OpCreateContainer, zk.OpCreateTTL:
		r.applyCreate(h, f)
	case zk.OpDelete, opDeleteContainer:
		r.delete(string(f.Buffer()), h.zxid)
	case zk.OpSetData, zk.OpReconfig:
		n, data, version := r.Root.Find(string(f.Buffer())), f.Buffer(), f.Int()
		if n != nil {
			n.Data, n.Version, n.Mzxid, n.Mtime = bytes.Clone(data), version, h.zxid, h.millis
		}
	case zk.OpSetACL:
		n, acl, version := r.Root.Find(string(f.Buffer())), readACL(f), f.Int()
		if n != nil {
			n.ACL, n.Aversion = acl, version
		}
	case zk.OpCheck, zk.OpError:
	default:
		return false
	}
	return !f.Failed()
}

func (r *recovery) applyCreate(h header, f *wire.Fields) {
	path := string(f.Buffer())
	n := &Node{
		Data: bytes.Clone(f.Buffer()), ACL: readACL(f), Container: h.op == zk.OpCreateContainer,
		Czxid: h.zxid, Mzxid: h.zxid, Pzxid: h.zxid, Ctime: h.millis, Mtime: h.millis,
	}
	if (h.op == zk.OpCreate || h.op == zk.OpCreate2) && f.Bool() {
		n.Owner = h.session
	}
	creates := f.Int()
	if h.op == zk.OpCreateTTL {
		n.TTLMillis = f.Long()
	}
	r.create(path, n, creates)
}
