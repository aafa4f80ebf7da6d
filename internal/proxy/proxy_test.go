package proxy

import (
	"bytes"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

var replica = history.Client{ID: 7, Workload: history.Harness, App: "shop", Replica: 1}

// start returns a proxy, and what closes it and gives its history as read from a file.
func start(t *testing.T, server string) (*Proxy, func() *history.History) {
	var file bytes.Buffer
	began := time.Now()
	recorder := history.NewRecorder(history.RecorderOptions{
		Header: history.Header{Nodes: 1}, Now: func() time.Duration { return time.Since(began) }, File: &file,
	})
	p, err := Start([]string{server}, replica, recorder)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p, func() *history.History {
		p.Close()
		require.NoError(t, recorder.Close(true))
		h, err := history.Read(&file)
		require.NoError(t, err)
		return h
	}
}

func FuzzBytesPassUnchanged(f *testing.F) {
	hello := wire.AppendConnectRequest(nil, rawclient.NewSession(time.Second))
	granted := wire.AppendConnectReply(nil, wire.ConnectReply{TimeoutMillis: 1000, Session: 1, Password: make([]byte, 16)})
	add := func(request zk.Request, reply zk.Reply) {
		reply.Op = request.Op
		f.Add(wire.AppendRequest(slices.Clone(hello), 1, &request), wire.AppendReply(slices.Clone(granted), 1, &reply))
	}
	add(rawclient.Create("/a", []byte("data")), zk.Reply{Path: "/a"})
	add(zk.Request{Op: zk.OpSASL, Data: []byte("token")}, zk.Reply{Data: []byte("challenge")})
	add(zk.Request{Op: 999}, zk.Reply{Err: zk.ErrUnimplemented})
	add(zk.Request{Op: zk.OpMulti, Ops: []zk.Request{rawclient.Set("/a", nil)}}, zk.Reply{Results: []zk.Reply{{Op: zk.OpSetData}}})
	f.Add(hello, wire.AppendEvent(slices.Clone(granted), zk.Event{Type: zk.NodeDeleted, Path: "/a"}))
	f.Add(hello, wire.AppendConnectReply(nil, wire.ConnectReply{}))
	f.Add([]byte("ruok"), []byte("imok"))
	f.Add([]byte("\x16\x03\x01\x02\x00 TLS"), []byte("\x15\x03"))
	f.Add(append(slices.Clone(hello), 0, 0, 0, 9, 1, 2), append(slices.Clone(granted), 0, 0, 0, 0, 0xff))

	f.Fuzz(func(t *testing.T, fromClient, fromServer []byte) {
		if len(fromClient) == 0 {
			t.Skip("no server is dialled")
		}
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		p, finish := start(t, listener.Addr().String())
		client, err := net.Dial("tcp", p.Addresses()[0])
		require.NoError(t, err)
		defer client.Close()
		go func() {
			_, _ = client.Write(fromClient)
			// Requests wait for the handshake's answer, so the client can be made to hang up before or after they are recorded.
			if len(fromClient)%2 == 0 {
				time.Sleep(time.Millisecond)
			}
			_ = client.(*net.TCPConn).CloseWrite()
		}()
		server, err := listener.Accept()
		require.NoError(t, err)
		received := make(chan []byte)
		go func() {
			// Its first frame is sent at once, and the others once the requests are in.
			first := min(len(granted), len(fromServer))
			if !bytes.HasPrefix(fromServer, granted[:wire.LengthSize]) || first < len(granted) {
				first = len(fromServer)
			}
			_, _ = server.Write(fromServer[:first])
			all, _ := io.ReadAll(server)
			_, _ = server.Write(fromServer[first:])
			server.Close()
			received <- all
		}()
		answer, err := io.ReadAll(client)
		require.NoError(t, err)
		assert.Equal(t, string(fromServer), string(answer))
		assert.Equal(t, string(fromClient), string(<-received))
		finish()
	})
}

func TestFaultsMeetARealServer(t *testing.T) {
	e := ensemble.Zabd(t, loopback.Options{Nodes: 1, Config: map[string]string{"minSessionTimeout": "500", "maxSessionTimeout": "600000"}})
	server := e.Addresses()[0]
	dial := func(t *testing.T, address string, hello wire.ConnectRequest) *rawclient.Conn {
		c, err := rawclient.Dial(t.Context(), address, hello)
		require.NoError(t, err)
		t.Cleanup(func() { c.Close() })
		return c
	}
	long := rawclient.NewSession(10 * time.Minute)
	direct := dial(t, server, long)
	exists := func(path string) bool {
		_, err := direct.Do(zk.Request{Op: zk.OpExists, Path: path})
		return err == nil
	}

	t.Run("what passes is recorded, without credentials", func(t *testing.T) {
		p, finish := start(t, server)
		c := dial(t, p.Addresses()[0], long)
		for _, request := range []zk.Request{
			{Op: zk.OpAuth, Path: "digest", Data: []byte("alice:hunter2")}, {Op: zk.OpAddWatch, Path: "/seen", Kind: zk.WatchPersistent},
			rawclient.Create("/seen", []byte("x")),
		} {
			_, err := c.Do(request)
			require.NoError(t, err)
		}
		_, err := c.Do(zk.Request{Op: 999})
		require.ErrorIs(t, err, zk.ErrUnimplemented)
		h := finish()
		require.Len(t, h.Ops, 4)
		assert.Equal(t, replica, h.Conns[0].Client)
		assert.Equal(t, 10*time.Minute, h.Conns[0].Timeout)
		assert.NotContains(t, string(h.Ops[0].Request.Data), "hunter2")
		assert.Equal(t, "/seen", h.Ops[2].Reply.Path)
		assert.Equal(t, zk.Op(999), h.Ops[3].Request.Op)
		require.Len(t, h.Events, 1)
		assert.Equal(t, zk.NodeCreated, h.Events[0].Type)
	})

	t.Run("a lost reply is of a write that committed", func(t *testing.T) {
		p, finish := start(t, server)
		c := dial(t, p.Addresses()[0], long)
		remove := p.Place(Obstacle{Lose: func(zk.SessionID, *zk.Request, *zk.Reply) bool { return true }})
		_, err := c.Do(rawclient.Set("/missing", nil))
		require.ErrorIs(t, err, zk.ErrNoNode, "a refusal is let through")
		_, err = c.Do(rawclient.Create("/lost", nil))
		require.Error(t, err)
		assert.True(t, exists("/lost"))
		assert.Equal(t, 1, remove())
		assert.Equal(t, history.Unknown, finish().Ops[1].Outcome)
	})

	t.Run("what is withheld arrives after healing", func(t *testing.T) {
		p, _ := start(t, server)
		c := dial(t, p.Addresses()[0], long)
		remove := p.Place(Obstacle{Withhold: ToServer})
		require.NoError(t, c.Send(wire.AppendRequest(nil, 1, new(rawclient.Create("/held", nil)))))
		require.Eventually(t, func() (met bool) {
			p.locked(func() {
				for o := range p.obstacles {
					met = o.met > 0
				}
			})
			return met
		}, time.Minute, time.Millisecond)
		assert.False(t, exists("/held"))
		remove()
		require.NoError(t, c.Reply(zk.OpCreate, new(zk.Reply)))
		assert.True(t, exists("/held"))
	})

	t.Run("a delay applies each way, and a cut leaves the session", func(t *testing.T) {
		p, _ := start(t, server)
		c := dial(t, p.Addresses()[0], long)
		remove, began := p.Place(Obstacle{Delay: 50 * time.Millisecond}), time.Now()
		_, err := c.Do(zk.Request{Op: zk.OpExists, Path: "/"})
		require.NoError(t, err)
		assert.GreaterOrEqual(t, time.Since(began), 100*time.Millisecond)
		assert.Equal(t, 2, remove())
		assert.Equal(t, 1, p.Cut())
		_, err = c.Receive()
		require.Error(t, err)
		dial(t, p.Addresses()[0], c.Resume)
	})

	t.Run("the harness can ask after a session, and end it", func(t *testing.T) {
		p, _ := start(t, server)
		c := dial(t, p.Addresses()[0], long)
		_, err := c.Do(zk.Request{Op: zk.OpCreate, Path: "/mine", ACL: zk.OpenACL(), Mode: zk.Ephemeral})
		require.NoError(t, err)
		session, harness := p.Sessions()[0], history.Client{Workload: history.Harness}
		expired, err := p.Expired(t.Context(), session, harness)
		require.NoError(t, err)
		assert.False(t, expired)
		ended, err := p.End(t.Context(), session, harness)
		require.NoError(t, err)
		assert.True(t, ended)
		assert.False(t, exists("/mine"))
		assert.Empty(t, p.Sessions())
		expired, err = p.Expired(t.Context(), session, harness)
		require.NoError(t, err)
		assert.True(t, expired)
	})
}
