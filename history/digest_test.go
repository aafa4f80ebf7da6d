package history

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

func TestDataOutsideTheWorkloadsIsRecordedAsDigests(t *testing.T) {
	secret, other := []byte("the password is hunter2"), []byte("the password is hunter3")
	record := func() (*History, string) {
		var file bytes.Buffer
		r := NewRecorder(RecorderOptions{
			Header: Header{Nodes: 1, Workloads: []Workload{{Kind: "set", Root: "/set"}}},
			Now:    func() time.Duration { return 1 }, File: &file, Keep: true, Digests: true,
		})
		conn := r.Connected(Conn{Node: 1})
		do := func(request zk.Request, reply zk.Reply) {
			reply.Op = request.Op
			r.Replied(r.Sent(conn, &request), &reply)
		}
		do(zk.Request{Op: zk.OpCreate, Path: "/settings", Data: secret}, zk.Reply{})
		do(zk.Request{Op: zk.OpGetData, Path: "/settings"}, zk.Reply{Data: secret})
		do(zk.Request{Op: zk.OpMulti, Ops: []zk.Request{
			{Op: zk.OpSetData, Path: "/db", Data: other}, {Op: zk.OpSetData, Path: "/set/a", Data: []byte("ours")},
		}}, zk.Reply{})
		do(zk.Request{Op: zk.OpMultiRead, Ops: []zk.Request{{Op: zk.OpGetData, Path: "/set/a"}, {Op: zk.OpGetData, Path: "/db"}}},
			zk.Reply{Results: []zk.Reply{{Op: zk.OpGetData, Data: []byte("ours")}, {Op: zk.OpGetData, Data: other}}})
		require.NoError(t, r.Close(true))
		return r.History(), file.String()
	}
	h, file := record()
	assert.NotContains(t, file, "hunter")
	assert.Equal(t, "the password is hunter2", string(secret), "the caller's data is left alone")

	written := h.Ops[0].Request.Data
	assert.Len(t, written, len(secret))
	assert.Equal(t, written, h.Ops[1].Reply.Data)
	assert.NotEqual(t, written, h.Ops[2].Request.Ops[0].Data)
	assert.Equal(t, h.Ops[2].Request.Ops[0].Data, h.Ops[3].Reply.Results[1].Data)
	assert.Equal(t, "ours", string(h.Ops[2].Request.Ops[1].Data))
	assert.Equal(t, "ours", string(h.Ops[3].Reply.Results[0].Data))

	again, _ := record()
	assert.NotEqual(t, written, again.Ops[0].Request.Data, "a digest cannot be guessed from another run's")
}
