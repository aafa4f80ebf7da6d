package server

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"time"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

const passwordLength = 16

// greet takes a connection's first frame.
func (n *Node) greet(c *conn, frame []byte) {
	request, err := wire.DecodeConnectRequest(frame)
	switch {
	case err != nil:
		n.closeAbusive(c, "malformed handshake")
		return
	case !n.serving():
		n.closeConn(c)
		return
	case request.LastZxid > n.tree.Zxid():
		// The client has seen more than this node. It tries another, so its reads never go back.
		n.reach(MarkClientAhead)
		n.closeConn(c)
		return
	}
	least, greatest := n.config.SessionTimeouts()
	c.timeout = min(max(time.Duration(request.TimeoutMillis)*time.Millisecond, least), greatest)
	kind := errandResume
	c.state, c.session = resuming, request.Session
	request.Password = bytes.Clone(request.Password)
	if request.Session == 0 {
		kind = errandOpen
		c.state, c.session = opening, zk.SessionID(uint64(n.config.ID)<<56|n.random()>>8)
		request.Password = make([]byte, passwordLength)
		n.fillRandom(request.Password)
	}
	c.handshake = request
	// Logs and snapshots hold only the hash, which cannot resume a session.
	secret := sha256.Sum256(request.Password)
	n.toLeader(&errand{kind: kind, conn: c.id, boot: n.boot, session: c.session, timeout: c.timeout, credentials: secret[:]})
}

// finishResume answers a handshake that has passed its barrier.
func (n *Node) finishResume(c *conn) {
	secret := sha256.Sum256(c.handshake.Password)
	session, live := n.tree.Session(c.session)
	if !live || subtle.ConstantTimeCompare(session.Secret[:], secret[:]) != 1 {
		n.reach(MarkResumeRefused)
		n.frame = wire.AppendConnectReply(n.frame[:0], wire.ConnectReply{
			Password: make([]byte, passwordLength), HasReadOnly: c.handshake.HasReadOnly,
		})
		n.send(c, n.frame)
		n.closeConn(c)
		return
	}
	n.reach(MarkSessionResumed)
	if older := n.bySession[c.session]; older != nil {
		n.closeConn(older)
	}
	n.establish(c)
}

func (n *Node) establish(c *conn) {
	n.frame = wire.AppendConnectReply(n.frame[:0], wire.ConnectReply{
		TimeoutMillis: int32(c.timeout.Milliseconds()), Session: c.session,
		Password: c.handshake.Password, HasReadOnly: c.handshake.HasReadOnly,
	})
	c.state, c.handshake = established, wire.ConnectRequest{}
	n.bySession[c.session] = c
	n.touch(c)
	n.send(c, n.frame)
	n.makeReady(c)
}
