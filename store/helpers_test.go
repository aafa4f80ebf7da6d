package store_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

var (
	anyone = store.Caller{Session: 1, Identities: []zk.Identity{{Scheme: "ip", ID: "10.1.2.3"}}}
	alice  = store.Caller{Session: 2, Identities: []zk.Identity{{Scheme: "ip", ID: "::1"}, {Scheme: "digest", ID: aliceID}}}
	super  = store.Caller{Session: 3, Identities: []zk.Identity{{Scheme: "super"}}}

	aliceID     = store.Digest([]byte("alice:secret"))
	aliceOnly   = []zk.ACL{{Perms: zk.PermAll, Scheme: "digest", ID: aliceID}}
	allFeatures = store.Options{ExtendedTypes: true, EnforceQuota: true}
)

// leader applies each transaction as soon as it is prepared. Its clock reads 1000 times the zxid.
type leader struct {
	*store.Store
	t       testing.TB
	pending *store.Pending
}

// newLeader has sessions 1 to 3 open, so the next zxid is 4.
func newLeader(t testing.TB, options store.Options) *leader {
	s := store.New(options)
	l := &leader{s, t, s.NewPending()}
	for id := range zk.SessionID(3) {
		l.apply(l.pending.OpenSession(nil, l.Zxid()+1, store.Session{ID: id + 1, Timeout: time.Second, Secret: [32]byte{byte(id)}}))
	}
	return l
}

func (l *leader) apply(txn []byte) (result store.Result) {
	if err := l.Apply(l.Zxid()+1, txn, &result); err != nil {
		l.t.Fatal(err)
	}
	l.pending.Applied(l.Zxid())
	return result
}

func (l *leader) write(c store.Caller, r zk.Request) store.Result {
	return l.apply(l.pending.Prepare(nil, l.Zxid()+1, 1000*int64(l.Zxid()+1), c, &r))
}

func (l *leader) do(c store.Caller, r zk.Request) (reply zk.Reply) {
	if r.Op.IsWrite() {
		return l.write(c, r).Reply
	}
	l.Read(c, &r, &reply)
	return reply
}

// must makes requests as alice, and returns the last reply.
func (l *leader) must(requests ...zk.Request) (reply zk.Reply) {
	l.t.Helper()
	for _, r := range requests {
		if reply = l.do(alice, r); reply.Err != zk.OK {
			l.t.Fatalf("%v %s: %v", r.Op, r.Path, reply.Err)
		}
	}
	return reply
}

func create(path string) zk.Request { return createAs(zk.OpCreate, zk.Persistent, path) }

func createAs(op zk.Op, mode zk.CreateMode, path string) zk.Request {
	return zk.Request{Op: op, Mode: mode, Path: path, ACL: zk.OpenACL()}
}

func createTTL(path string, ttl int64) zk.Request {
	r := createAs(zk.OpCreateTTL, zk.PersistentTTL, path)
	r.TTL = ttl
	return r
}

func withACL(r zk.Request, acl ...zk.ACL) zk.Request { r.ACL = acl; return r }
func withData(r zk.Request, data string) zk.Request  { r.Data = []byte(data); return r }
func withVersion(r zk.Request, v int32) zk.Request   { r.Version = v; return r }

func on(op zk.Op, path string) zk.Request {
	return zk.Request{Op: op, Path: path, Version: zk.AnyVersion}
}

func setData(path, data string) zk.Request { return withData(on(zk.OpSetData, path), data) }
func multi(ops ...zk.Request) zk.Request   { return zk.Request{Op: zk.OpMulti, Ops: ops} }

func encode(t testing.TB, v *store.View) []byte {
	snapshot, err := io.ReadAll(v.Reader())
	require.NoError(t, err)
	return snapshot
}

func load(snapshot []byte, options store.Options) (*store.Store, error) {
	loader := store.NewLoader(options)
	if _, err := loader.Write(snapshot); err != nil {
		return nil, err
	}
	return loader.Finish()
}
