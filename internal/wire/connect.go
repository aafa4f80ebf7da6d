package wire

import (
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

const protocolVersion = 0

// ConnectRequest is a connection's first frame.
type ConnectRequest struct {
	LastZxid      zk.Zxid
	TimeoutMillis int32
	// Session is zero to open a new one.
	Session  zk.SessionID
	Password []byte
	// HasReadOnly says whether the frame has the ReadOnly byte, which older clients omit.
	HasReadOnly, ReadOnly bool
}

// ConnectReply answers a ConnectRequest. A zero timeout and session mean Expired.
type ConnectReply struct {
	TimeoutMillis int32
	Session       zk.SessionID
	Password      []byte
	// HasReadOnly must be as in the request.
	HasReadOnly, ReadOnly bool
}

// AppendConnectRequest appends r as a frame.
func AppendConnectRequest(dst []byte, r ConnectRequest) []byte {
	dst, start := codec.BeginFrame(dst)
	dst = appendLong(appendInt(dst, protocolVersion), r.LastZxid)
	dst = appendBuffer(appendLong(appendInt(dst, r.TimeoutMillis), r.Session), r.Password)
	if r.HasReadOnly {
		dst = appendBool(dst, r.ReadOnly)
	}
	return codec.EndFrame(dst, start)
}

// DecodeConnectRequest reads a client's first frame.
func DecodeConnectRequest(frame []byte) (ConnectRequest, error) {
	d := decoder{rest: frame}
	d.int() // the protocol version, which ZooKeeper does not check
	r := ConnectRequest{
		LastZxid: zk.Zxid(d.long()), TimeoutMillis: d.int(), Session: zk.SessionID(d.long()), Password: d.buffer(),
	}
	if len(d.rest) > 0 {
		r.HasReadOnly, r.ReadOnly = true, d.bool()
	}
	return r, d.err()
}

// AppendConnectReply appends r as a frame.
func AppendConnectReply(dst []byte, r ConnectReply) []byte {
	dst, start := codec.BeginFrame(dst)
	dst = appendInt(appendInt(dst, protocolVersion), r.TimeoutMillis)
	dst = appendBuffer(appendLong(dst, r.Session), r.Password)
	if r.HasReadOnly {
		dst = appendBool(dst, r.ReadOnly)
	}
	return codec.EndFrame(dst, start)
}

// DecodeConnectReply reads a server's first frame.
func DecodeConnectReply(frame []byte) (ConnectReply, error) {
	d := decoder{rest: frame}
	d.int()
	r := ConnectReply{TimeoutMillis: d.int(), Session: zk.SessionID(d.long()), Password: d.buffer()}
	if len(d.rest) > 0 {
		r.HasReadOnly, r.ReadOnly = true, d.bool()
	}
	return r, d.err()
}
