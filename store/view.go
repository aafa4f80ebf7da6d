package store

import (
	"io"
	"slices"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/zk"
)

// A snapshot is a series of records, each a 4-byte length and that many bytes: a
// header, the sessions by id, and the nodes with parents and older siblings first.
// Servers in the same state write the same bytes.
const snapshotVersion = 1

// View is the state at one zxid, untouched by later transactions. It is safe for concurrent use.
type View struct {
	zxid     zk.Zxid
	pages    pages
	nodes    int
	sessions []Session
}

// Freeze returns the present state. It copies no node: the store copies a page of them when it next changes one.
func (s *Store) Freeze() *View {
	users := 0
	for _, acl := range s.acls {
		users += acl.users
	}
	must.Hold(users == s.tree.count && s.tree.index.count == s.tree.count-1, "each node has one ACL, and each but the root is in the index")
	return &View{zxid: s.zxid, pages: s.tree.freeze(), nodes: s.tree.count, sessions: slices.Clone(s.sessions.list)}
}

// Zxid is that of the last transaction in the view.
func (v *View) Zxid() zk.Zxid { return v.zxid }

// Reader returns the view as a snapshot for a Loader, encoding it as it is read.
func (v *View) Reader() io.Reader {
	return &viewReader{view: v, next: root, acls: map[*sharedACL]int64{}}
}

type viewReader struct {
	view     *View
	started  bool
	sessions []Session // still to be written
	next     slot
	depth    int
	// acls numbers the lists already written.
	acls map[*sharedACL]int64
	// unread is the end of record.
	record, unread []byte
}

func (r *viewReader) Read(p []byte) (int, error) {
	n := 0
	for n < len(p) {
		if len(r.unread) == 0 {
			if r.next == none {
				break
			}
			record, start := codec.BeginFrame(r.record[:0])
			r.record = codec.EndFrame(r.appendRecord(record), start)
			r.unread = r.record
		}
		copied := copy(p[n:], r.unread)
		n, r.unread = n+copied, r.unread[copied:]
	}
	if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return n, nil
}

func (r *viewReader) appendRecord(dst []byte) []byte {
	v := r.view
	switch {
	case !r.started:
		r.started, r.sessions = true, sortedSessions(v.sessions)
		return codec.AppendInts(dst, snapshotVersion, int64(v.zxid), int64(len(v.sessions)), int64(v.nodes))
	case len(r.sessions) > 0:
		dst, r.sessions = appendSession(dst, &r.sessions[0]), r.sessions[1:]
		return dst
	}
	dst = r.appendNode(dst, v.pages.at(r.next))
	next, descent := v.pages.following(r.next, root)
	r.next, r.depth = next, r.depth+descent
	return dst
}

func (r *viewReader) appendNode(dst []byte, n *node) []byte {
	dst = appendData(codec.AppendField(codec.AppendInts(dst, int64(r.depth)), n.name()), n.data())
	dst = codec.AppendInts(dst, int64(n.kind), n.owner,
		int64(n.czxid), int64(n.mzxid-n.czxid), int64(n.pzxid-n.czxid), n.ctime, n.mtime-n.ctime,
		int64(n.version), int64(n.aversion), int64(n.creates))
	if number, written := r.acls[n.acl]; written {
		return codec.AppendInts(dst, number)
	}
	number := int64(len(r.acls))
	r.acls[n.acl] = number
	return codec.AppendField(codec.AppendInts(dst, number), n.acl.encoded)
}
