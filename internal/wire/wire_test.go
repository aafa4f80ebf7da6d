package wire_test

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

var (
	stat = zk.Stat{Czxid: 1, Mzxid: 2, Ctime: 3, Mtime: 4, Version: 5, Cversion: 6, Aversion: 7, EphemeralOwner: 8, DataLength: 9, NumChildren: 10, Pzxid: 11}
	acl  = []zk.ACL{{Perms: zk.PermRead, Scheme: "digest", ID: "u:h"}, {Perms: zk.PermAll, Scheme: "auth"}}

	requests = []zk.Request{
		{Op: zk.OpCreate, Path: "/a", ACL: zk.OpenACL()},
		{Op: zk.OpCreate2, Path: "/a", Data: []byte{}, ACL: acl, Mode: zk.EphemeralSequential},
		{Op: zk.OpCreateContainer, Path: "/a", Data: []byte("d"), Mode: zk.Container},
		{Op: zk.OpCreateTTL, Path: "/a", ACL: acl, Mode: zk.PersistentTTL, TTL: 1 << 35},
		{Op: zk.OpDelete, Path: "/a", Version: -1},
		{Op: zk.OpCheck, Path: "/a", Version: 3},
		{Op: zk.OpExists, Path: "/a", Watch: true},
		{Op: zk.OpGetData, Path: "/é"},
		{Op: zk.OpGetChildren, Path: "/a", Watch: true},
		{Op: zk.OpGetChildren2, Path: "/a"},
		{Op: zk.OpSetData, Path: "/a", Data: []byte("d"), Version: 2},
		{Op: zk.OpGetACL, Path: "/a"},
		{Op: zk.OpSetACL, Path: "/a", ACL: acl, Version: 1},
		{Op: zk.OpSync, Path: "/a"},
		{Op: zk.OpGetEphemerals, Path: "/a"},
		{Op: zk.OpGetAllChildrenNumber, Path: "/a"},
		{Op: zk.OpCheckWatches, Path: "/a", Kind: zk.WatchChildren},
		{Op: zk.OpRemoveWatches, Path: "/a", Kind: zk.WatchRecursive},
		{Op: zk.OpAddWatch, Path: "/a", Kind: zk.WatchRecursive},
		{Op: zk.OpAuth, Path: "digest", Data: []byte("u:p")},
		{Op: zk.OpSASL, Data: []byte{}},
		{Op: zk.OpSetWatches, Watches: &zk.WatchSet{Since: 7, Data: []string{"/a"}, Children: []string{"/b", "/c"}}},
		{Op: zk.OpSetWatches2, Watches: &zk.WatchSet{Exist: []string{"/a"}, Persistent: []string{"/b"}, Recursive: []string{"/c"}}},
		{Op: zk.OpMulti, Ops: []zk.Request{{Op: zk.OpCreate, Path: "/a", ACL: acl}, {Op: zk.OpCheck, Path: "/a"}}},
		{Op: zk.OpMultiRead, Ops: []zk.Request{{Op: zk.OpGetData, Path: "/a"}, {Op: zk.OpGetChildren, Path: "/a"}}},
		{Op: zk.OpPing}, {Op: zk.OpWhoAmI}, {Op: zk.OpCloseSession},
	}

	replies = []zk.Reply{
		{Op: zk.OpCreate, Zxid: 5, Path: "/a"},
		{Op: zk.OpCreateTTL, Path: "/a", Stat: stat},
		{Op: zk.OpGetData, Err: zk.ErrNoNode, Zxid: 9},
		{Op: zk.OpGetData, Stat: stat},
		{Op: zk.OpGetData, Data: []byte{}, Stat: stat},
		{Op: zk.OpSetACL, Stat: stat},
		{Op: zk.OpGetACL, ACL: acl, Stat: stat},
		{Op: zk.OpGetEphemerals, Children: []string{"/a"}},
		{Op: zk.OpGetChildren2, Children: []string{"a", "b"}, Stat: stat},
		{Op: zk.OpGetAllChildrenNumber, Count: 12},
		{Op: zk.OpWhoAmI, Identities: []zk.Identity{{Scheme: "ip", ID: "127.0.0.1"}}},
		{Op: zk.OpMulti, Results: []zk.Reply{{Op: zk.OpCreate2, Path: "/a", Stat: stat}, {Op: zk.OpDelete}}},
		{Op: zk.OpMulti, Results: []zk.Reply{{Op: zk.OpError}, {Op: zk.OpError, Err: zk.ErrBadVersion}}},
		{Op: zk.OpMultiRead, Results: []zk.Reply{{Op: zk.OpGetChildren, Children: []string{"a"}}, {Op: zk.OpError, Err: zk.ErrNoAuth}}},
	}
)

func unhex(t testing.TB, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return b
}

func TestRequestsSurviveTheWireAndNoPrefixOfOneDoes(t *testing.T) {
	for _, want := range requests {
		frame := wire.AppendRequest([]byte("earlier"), 7, &want)[len("earlier")+wire.LengthSize:]
		got := zk.Request{Path: "left over", TTL: 1}
		require.Equal(t, zk.OK, wire.DecodeRequest(append(frame, "surplus"...), &got), want.Op)
		require.Equal(t, want, got)
		for size := range frame {
			require.Equal(t, zk.ErrMarshalling, wire.DecodeRequest(frame[:size], &got), "%v cut to %d", want.Op, size)
		}
	}
}

func TestRepliesSurviveTheWireAndNoPrefixOfOneDoes(t *testing.T) {
	for _, want := range replies {
		frame := wire.AppendReply(nil, 7, &want)[wire.LengthSize:]
		got := zk.Reply{Count: 99}
		require.NoError(t, wire.DecodeReply(frame, want.Op, &got))
		require.Equal(t, want, got)
		for size := range frame {
			require.ErrorIs(t, wire.DecodeReply(frame[:size], want.Op, &got), wire.ErrMalformed, "%v cut to %d", want.Op, size)
		}
	}
}

func TestLayoutsAreZooKeepers(t *testing.T) {
	require.Equal(t, unhex(t, "00000058 00000007 0000000000000009 00000000 ffffffff"+
		"0000000000000001 0000000000000002 0000000000000003 0000000000000004 00000005 00000006 00000007"+
		"0000000000000008 00000009 0000000a 000000000000000b"),
		wire.AppendReply(nil, 7, &zk.Reply{Op: zk.OpGetData, Zxid: 9, Stat: stat}))
	require.Equal(t, unhex(t, "00000012 00000007 0000006a 00000002 2f61 00000001"),
		wire.AppendRequest(nil, 7, &zk.Request{Op: zk.OpAddWatch, Path: "/a", Kind: zk.WatchRecursive}))

	event, frame := zk.Event{Type: zk.NodeDeleted, State: zk.SyncConnected, Path: "/a", Zxid: 9}, unhex(t, "0000001e ffffffff 0000000000000009 00000000 00000002 00000003 00000002 2f61")
	require.Equal(t, frame, wire.AppendEvent(nil, event))
	decoded, err := wire.DecodeEvent(frame[wire.LengthSize:])
	require.NoError(t, err)
	require.Equal(t, event, decoded)
}

func TestTheReadOnlyByteIsOptional(t *testing.T) {
	for size, has := range map[int]bool{36: false, 37: true} {
		request := wire.ConnectRequest{LastZxid: 1, TimeoutMillis: 2, Session: 3, Password: make([]byte, 16), HasReadOnly: has, ReadOnly: has}
		gotRequest, err := wire.DecodeConnectRequest(wire.AppendConnectRequest(nil, request)[wire.LengthSize:])
		require.NoError(t, err)
		require.Equal(t, request, gotRequest)

		reply := wire.ConnectReply{TimeoutMillis: 2, Session: 3, Password: make([]byte, 16), HasReadOnly: has}
		frame := wire.AppendConnectReply(nil, reply)[wire.LengthSize:]
		require.Len(t, frame, size)
		gotReply, err := wire.DecodeConnectReply(frame)
		require.NoError(t, err)
		require.Equal(t, reply, gotReply)
	}
}

func TestOddRequestsGetZooKeepersCodes(t *testing.T) {
	const multiEnd = "ffffffff 01 ffffffff"
	for name, c := range map[string]struct {
		body string
		want zk.Code
	}{
		"unknown opcode":               {"000003e7", zk.ErrUnimplemented},
		"internal opcode":              {"fffffff6 00001000", zk.ErrUnimplemented},
		"read of a null path":          {"00000004 ffffffff 00", zk.ErrMarshalling},
		"null ephemerals prefix":       {"00000067 ffffffff", zk.OK},
		"negative length":              {"00000009 fffffffe", zk.ErrMarshalling},
		"null watch list":              {"00000065 0000000000000000 00000000 ffffffff 00000000", zk.ErrMarshalling},
		"list longer than its frame":   {"00000065 0000000000000000 7fffffff", zk.ErrMarshalling},
		"unknown watch kind":           {"00000011 00000001 2f 00000006", zk.ErrMarshalling},
		"unknown addWatch mode":        {"0000006a 00000001 2f 00000002", zk.ErrMarshalling},
		"read in a multi":              {"0000000e 00000004 00 ffffffff 00000001 2f 00" + multiEnd, zk.ErrMarshalling},
		"write in a multiRead":         {"00000016 00000002 00 ffffffff 00000001 2f ffffffff" + multiEnd, zk.ErrMarshalling},
		"multi in a multi":             {"0000000e 0000000e 00 ffffffff" + multiEnd + multiEnd, zk.ErrMarshalling},
		"multi with nothing to do":     {"0000000e" + multiEnd, zk.OK},
		"create with a null ACL, data": {"00000001 00000001 2f ffffffff ffffffff 00000000", zk.OK},
	} {
		require.Equal(t, c.want, wire.DecodeRequest(unhex(t, "00000001"+c.body), new(zk.Request)), name)
	}
}

func TestReadFrame(t *testing.T) {
	read := func(stream []byte, limit int) ([]byte, error) {
		return wire.ReadFrame(bufio.NewReader(bytes.NewReader(stream)), limit)
	}
	for _, size := range []int{1, 100_000} {
		stream := wire.AppendRequest(nil, 1, &zk.Request{Op: zk.OpSASL, Data: make([]byte, size)})
		frame, err := read(stream, len(stream)-wire.LengthSize)
		require.NoError(t, err)
		require.Equal(t, stream[wire.LengthSize:], frame)

		_, err = read(stream, len(frame)-1)
		require.ErrorIs(t, err, wire.ErrMalformed)
		for _, cut := range []int{2, wire.LengthSize, len(stream) - 1} {
			_, err = read(stream[:cut], len(stream))
			require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		}
	}
	_, err := read(nil, 1)
	require.ErrorIs(t, err, io.EOF)
	require.Less(t, testenv.Allocated(func() { _, err = read(unhex(t, "7fffff00 00"), 1<<31-1) }), 4<<20, "a length alone is not trusted")
}

func TestHotPathsAllocateOnlyThePath(t *testing.T) {
	request := zk.Request{Op: zk.OpCreate, Path: "/some/path", Data: make([]byte, 100), ACL: zk.OpenACL()}
	reply := zk.Reply{Op: zk.OpGetData, Data: request.Data, Stat: stat}
	buffer := make([]byte, 0, 1024)
	require.InDelta(t, 1, testing.AllocsPerRun(100, func() {
		_ = wire.DecodeRequest(wire.AppendRequest(buffer, 1, &request)[wire.LengthSize:], &request)
	}), 0)
	require.Zero(t, testing.AllocsPerRun(100, func() {
		_ = wire.DecodeReply(wire.AppendReply(buffer, 1, &reply)[wire.LengthSize:], zk.OpGetData, &reply)
	}))
}

// FuzzFrame reads any bytes as each kind of frame. What decodes as a request must encode to the same request.
func FuzzFrame(f *testing.F) {
	for _, r := range requests {
		f.Add(wire.AppendRequest(nil, 1, &r)[wire.LengthSize:], int32(r.Op))
	}
	for _, r := range replies {
		f.Add(wire.AppendReply(nil, 1, &r)[wire.LengthSize:], int32(r.Op))
	}
	f.Fuzz(func(t *testing.T, frame []byte, op int32) {
		var request, again zk.Request
		var code zk.Code
		// A multi's smallest step is 9 bytes, and becomes a struct in a slice that grows.
		require.Less(t, testenv.Allocated(func() {
			code = wire.DecodeRequest(frame, &request)
			_ = wire.DecodeReply(frame, zk.Op(op), new(zk.Reply))
			_, _ = wire.DecodeEvent(frame)
			_, _ = wire.DecodeConnectRequest(frame)
			_, _ = wire.DecodeConnectReply(frame)
		}), 4<<20+200*len(frame))
		if code == zk.OK {
			require.Equal(t, zk.OK, wire.DecodeRequest(wire.AppendRequest(nil, 1, &request)[wire.LengthSize:], &again))
			require.Equal(t, request, again)
		}
	})
}
