package proxy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

func TestAResumeThatGetsAnotherSessionIsRecordedAsSuch(t *testing.T) {
	recorder := history.NewRecorder(history.RecorderOptions{Keep: true, Now: func() time.Duration { return 0 }})
	p := &Proxy{recorder: recorder, sessions: map[zk.SessionID]Session{}}
	for _, granted := range []zk.SessionID{7, 8} {
		tap := newTap(p, 1)
		tap.hello(piece{framed: true, bytes: wire.AppendConnectRequest(nil, wire.ConnectRequest{Session: 7})})
		tap.handshake(piece{framed: true, bytes: wire.AppendConnectReply(nil, wire.ConnectReply{Session: granted, TimeoutMillis: 1})})
	}
	h := recorder.History()
	require.Len(t, h.Rejections, 1)
	require.Equal(t, zk.SessionReplaced, h.Rejections[0].Kind)
	require.EqualValues(t, 7, h.Rejections[0].Session)
	require.Equal(t, []bool{true, false}, []bool{h.Conns[0].Resumed, h.Conns[1].Resumed})
}
