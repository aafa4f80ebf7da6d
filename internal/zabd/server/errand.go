package server

import (
	"time"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

type errandKind uint8

// The numbers are part of the format between peers.
const (
	// To the leader.
	errandWrite  errandKind = iota + 1 // credentials are the caller's identities, and body the request
	errandOpen                         // credentials are the session's secret
	errandResume                       // likewise
	errandSync
	errandTouch

	// From the leader.
	errandBarrier // the connection's oldest sync or resume is done once zxid is applied
	errandEvict   // the connection may not act for its session

	// Since peer protocol 2: see audit.go.
	errandAudit   // to the leader: begin one
	errandProbe   // from it: report the digest at zxid
	errandDigest  // to it: body is the digest at zxid
	errandVerdict // from it: body is the verdict on that
)

// errand is a message between the server that has a client and the leader, which may be that same server.
type errand struct {
	kind              errandKind
	conn              ConnID
	session           zk.SessionID
	timeout           time.Duration
	zxid              zk.Zxid
	boot              uint64 // of the server that asks for a barrier or a verdict
	credentials, body []byte
}

func (e *errand) encode(dst []byte) []byte {
	dst = codec.AppendUints(dst, uint64(e.kind), uint64(e.conn), uint64(e.session), uint64(e.timeout), uint64(e.zxid), e.boot)
	return codec.AppendBytes(codec.AppendBytes(dst, e.credentials), e.body)
}

func (e *errand) number() uint64 { return (&codec.Reader{Rest: e.body}).Uint() }

func readErrand(f *codec.Reader) errand {
	return errand{
		kind: errandKind(f.Uint()), conn: ConnID(f.Uint()), session: zk.SessionID(f.Uint()),
		timeout: time.Duration(f.Uint()), zxid: zk.Zxid(f.Uint()), boot: f.Uint(),
		credentials: f.Bytes(), body: f.Bytes(),
	}
}

func (n *Node) toLeader(e *errand) {
	if n.sequencer != nil {
		n.sequencer.take(n.config.ID, e)
		return
	}
	n.errands = e.encode(n.errands)
	if len(n.errands) >= n.config.ChunkBytes {
		n.sendErrands()
	}
}

func (n *Node) sendErrands() {
	if len(n.errands) > 0 {
		n.zab.Tell(n.leaderID, n.errands)
		n.errands = n.errands[:0]
	}
}

func (n *Node) takeErrands(peer int, payload []byte) {
	for batch := (codec.Reader{Rest: payload}); len(batch.Rest) > 0 && !n.failed; {
		switch e := readErrand(&batch); {
		case batch.Failed:
			n.env.Log.Error("ignored a malformed message from a peer", "peer", peer)
		case n.sequencer != nil:
			n.sequencer.take(peer, &e)
		default:
			n.fromLeader(&e)
		}
	}
}

func (n *Node) fromLeader(e *errand) {
	switch c := n.conns[e.conn]; {
	case e.kind == errandProbe:
		n.oweDigest(e.zxid)
	case e.kind == errandVerdict && e.boot == n.boot:
		n.takeVerdict(e)
	case c == nil:
	case e.kind == errandBarrier && e.boot == n.boot:
		n.barriers = append(n.barriers, barrier{conn: c, zxid: e.zxid})
	case e.kind == errandEvict:
		n.closeConn(c)
	}
}
