package history

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

func newTestRecorder(file *bytes.Buffer) *Recorder {
	var now time.Duration
	return NewRecorder(RecorderOptions{
		Header: Header{Nodes: 3, Tick: time.Second, Claims: []string{StrictSync}, Workloads: []Workload{{"set", "/set"}}},
		Now:    func() time.Duration { now += 61*time.Second + 1; return now },
		File:   file, Keep: true,
	})
}

// sample has every kind of record, and data of every kind.
func sample(t testing.TB) (*History, string) {
	var file bytes.Buffer
	r := newTestRecorder(&file)
	conn := r.Connected(Conn{Client: Client{ID: 4}, Node: 2, Session: -5, Timeout: time.Second, Dialled: 1})
	exchange := func(request zk.Request, reply zk.Reply) {
		reply.Op = request.Op
		r.Replied(r.Sent(conn, &request), &reply)
	}
	stat := zk.Stat{Czxid: 1, Mzxid: 2, Pzxid: 3, Ctime: 4, Mtime: 5, EphemeralOwner: -5, Version: 6, Cversion: -1, Aversion: 8, DataLength: 9, NumChildren: 10}
	fault := r.FaultStarted(Fault{Kind: "crash", Nodes: []int{1}, Detail: "hard"})
	exchange(zk.Request{Op: zk.OpCreateTTL, Path: "/é", Data: []byte("a\n\"<b>\u2028"), Mode: zk.PersistentTTL, TTL: 9, ACL: zk.OpenACL()},
		zk.Reply{Zxid: 1 << 32, Path: "/é", Stat: stat})
	exchange(zk.Request{Op: zk.OpGetData, Path: "/a", Watch: true}, zk.Reply{Data: []byte{0xff, 0}})
	exchange(zk.Request{Op: zk.OpSetData, Path: "/a", Data: []byte{}, Version: -1}, zk.Reply{Err: zk.ErrNoNode})
	r.Event(conn, zk.Event{Type: zk.NodeDeleted, State: zk.SyncConnected, Path: "/a", Zxid: zk.NoZxid})
	r.Event(conn, zk.Event{Type: 77})
	exchange(zk.Request{Op: zk.OpMulti, Ops: []zk.Request{{Op: zk.OpCheck, Path: "/a"}}}, zk.Reply{Results: []zk.Reply{{Op: zk.OpError, Err: zk.ErrBadVersion}}})
	exchange(zk.Request{Op: zk.OpSetWatches2, Watches: &zk.WatchSet{Since: 3, Recursive: []string{"/"}}}, zk.Reply{})
	exchange(zk.Request{Op: 999, Kind: zk.WatchAny}, zk.Reply{Err: -999, Count: 1, Children: []string{"x"}, Identities: []zk.Identity{{Scheme: "ip"}}})
	exchange(zk.Request{Op: zk.OpPing}, zk.Reply{})
	exchange(zk.Request{Op: zk.OpAuth, Path: "digest", Data: []byte("super:test")}, zk.Reply{})
	r.Sent(conn, &zk.Request{Op: zk.OpCloseSession})
	r.Disconnected(conn)
	r.FaultEnded(fault, true, "it died")
	r.Note(Note{Kind: "held", Values: []string{"v"}})
	r.Role(RoleChange{Node: 1, Role: "leader", Epoch: 2})
	r.Incident(Incident{Rule: ServerDied, Message: "oh"})
	r.Rejected(Rejection{Node: 2, Session: -5, Kind: zk.FrameMalformed, Detail: "short", Frame: []byte{0xff}})
	r.Healed()
	require.NoError(t, r.Close(true))
	return r.History(), file.String()
}

func TestAHistoryIsTheSameKeptStreamedAndWritten(t *testing.T) {
	kept, streamed := sample(t)
	read, err := Read(strings.NewReader(streamed))
	require.NoError(t, err)
	assert.Equal(t, kept, read)

	var written bytes.Buffer
	require.NoError(t, Write(&written, kept))
	read, err = Read(&written)
	require.NoError(t, err)
	assert.Equal(t, kept, read)

	assert.Equal(t, []Outcome{OK, Failed, Failed, Unknown}, []Outcome{kept.Ops[1].Outcome, kept.Ops[2].Outcome, kept.Ops[3].Outcome, kept.Ops[8].Outcome})
	assert.Equal(t, `setData /a → NoNode`, kept.Ops[2].String())
	assert.Equal(t, `multi [check /a if version 0] → [BadVersion]`, kept.Ops[3].String())
}

func TestAFileSavedOnWindowsIsTheSame(t *testing.T) {
	kept, text := sample(t)
	read, err := Read(strings.NewReader("\ufeff" + strings.TrimSpace(strings.ReplaceAll(text, "\n", " \r\n\r\n"))))
	require.NoError(t, err)
	assert.Equal(t, kept, read)
}

func TestCompressedFilesWholeAndCutShort(t *testing.T) {
	kept, text := sample(t)
	var packed bytes.Buffer
	z, err := zstd.NewWriter(&packed)
	require.NoError(t, err)
	for line := range strings.Lines(text) {
		_, err := z.Write([]byte(line))
		require.NoError(t, errors.Join(err, z.Flush()))
	}
	require.NoError(t, z.Close())
	path := filepath.Join(t.TempDir(), "history.jsonl.zst")

	require.NoError(t, os.WriteFile(path, packed.Bytes(), 0o600))
	read, err := ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, kept, read)

	require.NoError(t, os.WriteFile(path, packed.Bytes()[:packed.Len()/2], 0o600))
	read, err = ReadFile(path)
	require.NoError(t, err)
	assert.Positive(t, read.CutAt)
	assert.NotEmpty(t, read.Ops)
}

func TestAHistoryCutAnywhereIsReadAsFarAsItGoes(t *testing.T) {
	_, text := sample(t)
	ops := 0
	for cut := strings.Index(text, "\n"); cut < len(text)-1; cut++ {
		h, err := Read(strings.NewReader(text[:cut]))
		require.NoError(t, err, "cut at %d", cut)
		require.False(t, h.Complete)
		require.Equal(t, strings.Count(text[:cut-1], "\n")+1, h.CutAt)
		require.GreaterOrEqual(t, len(h.Ops), ops)
		ops = len(h.Ops)
	}
	assert.Equal(t, 9, ops)
}

func TestDamageIsAnErrorThatNamesTheLine(t *testing.T) {
	_, text := sample(t)
	lines := strings.SplitAfter(text, "\n")
	without := func(i int) string { return strings.Replace(text, lines[i], "", 1) }
	edit := func(old, replacement string) string { return strings.Replace(text, old, replacement, 1) }
	for want, damaged := range map[string]string{
		"line 1: the history is empty":                       " \n",
		"line 1: not a history record":                       "hello",
		"line 1: a history must start with its header":       without(0),
		"line 1: the history has format 3":                   edit(`"format":2`, `"format":3,"novel":true`),
		"line 2: the header has no workload 3":               edit(`"workload":0`, `"workload":3`),
		"line 3: no earlier line has connection 0":           without(1),
		"line 4: no earlier line has request 0":              without(3),
		"line 4: not a history record":                       edit(`"ttl":9`, `"ttl":9#`),
		`line 4: unknown operation "crate"`:                  edit("createTTL", "crate"),
		"line 5: request 0 is a exists":                      edit("createTTL", "exists"),
		"line 5: request 1 should come here":                 edit(lines[3], lines[3]+lines[3]),
		"line 6: request 0 already has a reply":              edit(lines[4], lines[4]+lines[4]),
		"line 6: not a history record":                       edit(`"watch"`, `"wotch"`),
		"line 6: time goes back":                             edit(lines[4], lines[4]+lines[1]),
		"line 3: nested more than 32 levels deep":            edit(lines[2], strings.Repeat(`{"steps":[`, 1e5)+"\n"),
		fmt.Sprintf("line %d: a record follows", len(lines)): text + text,
	} {
		_, err := Read(strings.NewReader(damaged))
		assert.ErrorContains(t, err, want)
	}
}

func TestNoCredentialIsRecorded(t *testing.T) {
	var file bytes.Buffer
	r := newTestRecorder(&file)
	conn := r.Connected(Conn{})
	for _, request := range []zk.Request{
		{Op: zk.OpAuth, Path: "digest", Data: []byte("super:test")},
		{Op: zk.OpAuth, Path: "digest", Data: []byte("test")},
		{Op: zk.OpAuth, Path: "token", Data: []byte("test")},
		{Op: zk.OpSASL, Data: []byte("test")},
	} {
		r.Sent(conn, &request)
	}
	require.NoError(t, r.Close(true))
	assert.NotContains(t, file.String(), "test")
	assert.Equal(t, "super:D/InIHSb7yEEbrWz8b9l71RjZJU=", string(r.History().Ops[0].Request.Data))
}

func TestRecorderCopiesCountsAndTakesManyWriters(t *testing.T) {
	var file bytes.Buffer
	r := newTestRecorder(&file)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			conn, data := r.Connected(Conn{}), []byte("a")
			for range 100 {
				r.Replied(r.Sent(conn, &zk.Request{Op: zk.OpPing}), &zk.Reply{Op: zk.OpPing})
				r.Replied(r.Sent(conn, &zk.Request{Op: zk.OpSetData, Data: data}), &zk.Reply{Op: zk.OpSetData})
			}
			data[0] = 'b'
		})
	}
	group.Wait()
	ok, failed, sent := r.Counts()
	assert.Equal(t, []int{400, 0, 400}, []int{ok, failed, sent})
	require.NoError(t, r.Close(false))
	r.Healed()
	read, err := Read(&file)
	require.NoError(t, err)
	assert.Equal(t, r.History(), read)
}

func TestCloseReportsAFileThatCouldNotBeWritten(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "closed"))
	require.NoError(t, errors.Join(err, file.Close()))
	r := NewRecorder(RecorderOptions{Now: func() time.Duration { return 1 }, File: file})
	assert.ErrorIs(t, r.Close(true), os.ErrClosed)
}

func TestAServerMayLeaveAnOutcomeOpen(t *testing.T) {
	r := newTestRecorder(new(bytes.Buffer))
	conn := r.Connected(Conn{})
	for _, reply := range []zk.Reply{
		{Op: zk.OpDelete, Err: zk.ErrConnectionLoss},
		{Op: zk.OpDelete, Err: zk.ErrOperationTimeout},
		{Op: zk.OpMulti, Results: []zk.Reply{{Op: zk.OpError, Err: zk.ErrOperationTimeout}}},
	} {
		r.Replied(r.Sent(conn, &zk.Request{Op: reply.Op}), &reply)
	}
	require.NoError(t, r.Close(true))
	var file bytes.Buffer
	require.NoError(t, Write(&file, r.History()))
	// The first format had no name for this code.
	read, err := Read(strings.NewReader(strings.Replace(file.String(), "OperationTimeout", "error -7", 1)))
	require.NoError(t, err)
	require.Equal(t, r.History(), read)
	for _, op := range read.Ops {
		assert.Equal(t, Unknown, op.Outcome)
		assert.True(t, op.Answered())
	}
}
