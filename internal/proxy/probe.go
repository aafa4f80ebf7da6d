package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

// probeTime is how long one server has to answer the harness.
const probeTime = 2 * time.Second

// Expired asks the ensemble whether a session has ended, in the only way that the protocol has:
// by resuming it. If it has not, that renews it. The client is told nothing.
func (p *Proxy) Expired(ctx context.Context, s Session, as history.Client) (bool, error) {
	return p.resume(ctx, s, as, func(*rawclient.Conn, int) bool { return false })
}

// End closes a session that the client has left behind, and reports whether it is known to have ended.
func (p *Proxy) End(ctx context.Context, s Session, as history.Client) (bool, error) {
	return p.resume(ctx, s, as, func(c *rawclient.Conn, conn int) bool {
		request := zk.Request{Op: zk.OpCloseSession}
		op := p.recorder.Sent(conn, &request)
		reply, err := c.Do(request)
		if err == nil {
			p.recorder.Replied(op, &reply)
		}
		return err == nil
	})
}

// resume tries the servers in turn until one answers.
func (p *Proxy) resume(ctx context.Context, s Session, as history.Client, end func(*rawclient.Conn, int) bool) (ended bool, err error) {
	hello := wire.ConnectRequest{Session: s.ID, Password: s.Password, TimeoutMillis: int32(s.Timeout.Milliseconds())}
	for i, address := range p.servers {
		asking, cancel := context.WithTimeout(ctx, probeTime)
		record := history.Conn{Client: as, Node: i + 1, Session: s.ID, Resumed: true, Dialled: p.recorder.Now()}
		var c *rawclient.Conn
		switch c, err = rawclient.Dial(asking, address, hello); {
		case errors.Is(err, rawclient.ErrExpired):
			record.Expired, ended, err = true, true, nil
			p.recorder.Disconnected(p.recorder.Connected(record))
		case err == nil:
			context.AfterFunc(asking, func() { c.Close() })
			record.Timeout = s.Timeout
			conn := p.recorder.Connected(record)
			ended = end(c, conn)
			p.recorder.Disconnected(conn)
		}
		if cancel(); err == nil {
			break
		}
	}
	if ended {
		p.forget(s.ID)
	}
	return ended, err
}
