package store

import (
	"fmt"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

// The checks in this file are in ZooKeeper's order, since the first to fail is the client's answer.

// maxTTL is the longest TTL, in milliseconds.
const maxTTL = 1<<40 - 1

// Refuse appends a transaction that changes nothing and answers with code, which is not OK.
func (p *Pending) Refuse(dst []byte, session zk.SessionID, op zk.Op, code zk.Code) []byte {
	return appendHeader(dst, op, session, code)
}

// Prepare appends the transaction for a write, or for its refusal. A
// closeSession also serves to expire a session. now is in Unix milliseconds.
func (p *Pending) Prepare(dst []byte, zxid zk.Zxid, now int64, c Caller, r *zk.Request) []byte {
	p.zxid, p.now, p.aclBudget = zxid, now, p.store.options.MaxACLBytes
	txn, code := appendHeader(dst, r.Op, c.Session, zk.OK), zk.OK
	if r.Op.IsCreate() {
		code = p.checkMode(r.Op, r)
	}
	switch {
	case code != zk.OK:
	case !r.Op.IsWrite():
		code = zk.ErrUnimplemented
	case !p.isOpen(c.Session):
		code = zk.ErrSessionExpired
	case r.Op == zk.OpCloseSession:
		p.closeSession(c.Session)
	case r.Op == zk.OpMulti:
		txn, code = p.multi(codec.AppendInts(txn, now), c, r.Ops)
	default:
		txn, code = p.step(codec.AppendInts(txn, now), c, r)
	}
	if code != zk.OK {
		return p.Refuse(dst, c.Session, r.Op, code)
	}
	return txn
}

func (p *Pending) multi(dst []byte, c Caller, ops []zk.Request) ([]byte, zk.Code) {
	for i := range ops {
		if !allowedInMulti(&ops[i]) {
			return dst, zk.ErrMarshalling
		}
	}
	p.inMulti = true
	defer func() {
		clear(p.undo)
		p.inMulti, p.undo = false, p.undo[:0]
	}()
	txn := dst
	for i := range ops {
		var code zk.Code
		if txn, code = p.step(txn, c, &ops[i]); code != zk.OK {
			p.rollBack()
			return appendFailure(dst, len(ops), i, code), zk.OK
		}
	}
	return txn, zk.OK
}

func allowedInMulti(r *zk.Request) bool {
	return r.Op.IsCreate() && validMode(r.Mode) || r.Op == zk.OpDelete || r.Op == zk.OpSetData || r.Op == zk.OpCheck
}

func appendFailure(dst []byte, steps, culprit int, code zk.Code) []byte {
	for i := range steps {
		result := code
		if i < culprit {
			result = zk.OK
		} else if i > culprit {
			result = zk.ErrRuntimeInconsistency
		}
		dst = codec.AppendInts(dst, stepFailed, int64(result))
	}
	return dst
}

// step appends one operation and records its effect, or does neither.
func (p *Pending) step(dst []byte, c Caller, r *zk.Request) ([]byte, zk.Code) {
	switch r.Op {
	case zk.OpDelete:
		return p.delete(dst, c, r)
	case zk.OpSetData:
		return p.setData(dst, c, r)
	case zk.OpSetACL:
		return p.setACL(dst, c, r)
	case zk.OpCheck:
		return p.check(dst, c, r)
	}
	return p.create(dst, c, r)
}

// access returns the node at path, if it exists and grants c one of perms.
func (p *Pending) access(c Caller, path string, perms zk.Perm) (shadow, zk.Code) {
	n := p.peek(path)
	switch {
	case !n.exists:
		return n, zk.ErrNoNode
	case !p.store.allows(c, n.acl, perms):
		return n, zk.ErrNoAuth
	}
	return n, zk.OK
}

func matches(wanted, version int32) bool { return wanted == zk.AnyVersion || wanted == version }

func validMode(mode zk.CreateMode) bool {
	return mode >= zk.Persistent && mode <= zk.PersistentSequentialTTL
}

func hasTTL(mode zk.CreateMode) bool {
	return mode == zk.PersistentTTL || mode == zk.PersistentSequentialTTL
}

// createOp is the opcode that decides a new node's kind. Inside a multi the mode can overrule the one sent.
func (p *Pending) createOp(r *zk.Request) zk.Op {
	switch {
	case !p.inMulti || hasTTL(r.Mode):
		return r.Op
	case r.Mode == zk.Container:
		return zk.OpCreateContainer
	case r.Op == zk.OpCreateTTL:
		return zk.OpCreate
	}
	return r.Op
}

func (p *Pending) checkMode(op zk.Op, r *zk.Request) zk.Code {
	switch {
	case !validMode(r.Mode):
		return zk.ErrBadArguments
	case hasTTL(r.Mode) && !p.store.options.ExtendedTypes:
		return zk.ErrUnimplemented
	case hasTTL(r.Mode) != (op == zk.OpCreateTTL), op == zk.OpCreateTTL && (r.TTL < 1 || r.TTL > maxTTL):
		return zk.ErrBadArguments
	}
	return zk.OK
}

func (p *Pending) create(dst []byte, c Caller, r *zk.Request) ([]byte, zk.Code) {
	op := p.createOp(r)
	if code := p.checkMode(op, r); code != zk.OK {
		return dst, code
	}
	if !splittable(r.Path) {
		return dst, zk.ErrBadArguments
	}
	acl, ok := p.store.options.resolveACL(c, r.ACL, &p.aclBudget)
	if !ok {
		return dst, zk.ErrInvalidACL
	}
	parentPath, _ := splitPath(r.Path)
	parent, code := p.access(c, parentPath, zk.PermCreate)
	if code != zk.OK {
		return dst, code
	}
	path := r.Path
	if r.Mode.IsSequential() {
		path = fmt.Sprintf("%s%010d", path, parent.creates)
	}
	switch {
	case !validPath(path):
		return dst, zk.ErrBadArguments
	case p.peek(path).exists:
		return dst, zk.ErrNodeExists
	case parent.kind == ephemeral:
		return dst, zk.ErrNoChildrenForEphemerals
	case p.store.exceedsQuota(path, 1, len(r.Data)):
		return dst, zk.ErrQuotaExceeded
	}
	n := shadow{exists: true, acl: acl, mtime: p.now, dataLength: int32(len(r.Data))}
	n.kind, n.owner = lifetime(op, r, c.Session)
	parent.creates++
	parent.children++
	p.put(parentPath, parent)
	p.put(path, n)

	step := int64(stepCreateWithStat)
	if op == zk.OpCreate {
		step = stepCreate
	}
	dst = appendData(codec.AppendField(codec.AppendInts(dst, step), path), r.Data)
	return codec.AppendInts(p.appendACLField(dst, acl), int64(n.kind), n.owner), zk.OK
}

func lifetime(op zk.Op, r *zk.Request, session zk.SessionID) (k kind, owner int64) {
	switch {
	case op == zk.OpCreateContainer:
		return container, 0
	case op == zk.OpCreateTTL:
		return expiring, r.TTL
	case r.Mode.IsEphemeral():
		return ephemeral, int64(session)
	}
	return persistent, 0
}

func (p *Pending) appendACLField(dst []byte, acl []zk.ACL) []byte {
	p.scratch = appendACL(p.scratch[:0], acl)
	return codec.AppendField(dst, p.scratch)
}

func (p *Pending) delete(dst []byte, c Caller, r *zk.Request) ([]byte, zk.Code) {
	if !splittable(r.Path) || isSystemPath(r.Path) {
		return dst, zk.ErrBadArguments
	}
	parentPath, _ := splitPath(r.Path)
	if _, code := p.access(c, parentPath, zk.PermDelete); code != zk.OK {
		return dst, code
	}
	switch n := p.peek(r.Path); {
	case !n.exists:
		return dst, zk.ErrNoNode
	case !matches(r.Version, n.version):
		return dst, zk.ErrBadVersion
	case n.children > 0:
		return dst, zk.ErrNotEmpty
	}
	p.remove(r.Path)
	return codec.AppendField(codec.AppendInts(dst, stepDelete), r.Path), zk.OK
}

func (p *Pending) setData(dst []byte, c Caller, r *zk.Request) ([]byte, zk.Code) {
	if !validPath(r.Path) {
		return dst, zk.ErrBadArguments
	}
	n, code := p.access(c, r.Path, zk.PermWrite)
	switch {
	case code != zk.OK:
		return dst, code
	case r.Path == configPath: // each server shows its own configuration there
		return dst, zk.ErrBadArguments
	case p.store.exceedsQuota(r.Path, 0, len(r.Data)-int(n.dataLength)):
		return dst, zk.ErrQuotaExceeded
	case !matches(r.Version, n.version):
		return dst, zk.ErrBadVersion
	}
	n.version, n.mtime, n.dataLength = nextVersion(n.version), p.now, int32(len(r.Data))
	p.put(r.Path, n)
	return appendData(codec.AppendField(codec.AppendInts(dst, stepSetData), r.Path), r.Data), zk.OK
}

func (p *Pending) setACL(dst []byte, c Caller, r *zk.Request) ([]byte, zk.Code) {
	if !validPath(r.Path) {
		return dst, zk.ErrBadArguments
	}
	acl, ok := p.store.options.resolveACL(c, r.ACL, &p.aclBudget)
	if !ok {
		return dst, zk.ErrInvalidACL
	}
	n, code := p.access(c, r.Path, zk.PermAdmin)
	if code != zk.OK {
		return dst, code
	}
	if !matches(r.Version, n.aversion) {
		return dst, zk.ErrBadVersion
	}
	n.acl, n.aversion = acl, nextVersion(n.aversion)
	p.put(r.Path, n)
	return p.appendACLField(codec.AppendField(codec.AppendInts(dst, stepSetACL), r.Path), acl), zk.OK
}

func (p *Pending) check(dst []byte, c Caller, r *zk.Request) ([]byte, zk.Code) {
	if !validPath(r.Path) {
		return dst, zk.ErrBadArguments
	}
	n, code := p.access(c, r.Path, zk.PermRead)
	if code != zk.OK {
		return dst, code
	}
	if !matches(r.Version, n.version) {
		return dst, zk.ErrBadVersion
	}
	return codec.AppendInts(dst, stepCheck), zk.OK
}
