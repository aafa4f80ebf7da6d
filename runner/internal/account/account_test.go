package account

import (
	"cmp"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/zk"
)

func at(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds*1e6)) * time.Microsecond
}

// logsOf takes lines such as "2 1.5 text": a node, a time and what it logged, with each node's lines together.
func logsOf(text string) report.Logs {
	return func(yield func(int, cluster.LogLine) bool) {
		for line := range strings.Lines(strings.TrimSpace(text)) {
			fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
			node, _ := strconv.Atoi(fields[0])
			seconds, _ := strconv.ParseFloat(fields[1], 64)
			if !yield(node, cluster.LogLine{At: at(seconds), Text: fields[2]}) {
				return
			}
		}
	}
}

// stage is a history on three nodes, with a connection to each.
type stage struct{ history.History }

func newStage() *stage {
	s := &stage{history.History{Header: history.Header{Nodes: 3}, End: time.Hour}}
	for id := range 3 {
		s.Conns = append(s.Conns, history.Conn{ID: id, Client: history.Client{ID: id}, Node: id + 1, Session: zk.SessionID(0xa0 + id), Timeout: time.Second, Opened: 1})
	}
	return s
}

// did adds an operation that takes a millisecond, and returns its ID.
func (s *stage) did(seconds float64, conn int, r zk.Request, zxid zk.Zxid) int {
	id := len(s.Ops)
	s.Ops = append(s.Ops, history.Op{ID: id, Conn: conn, Call: at(seconds - 0.001), Return: at(seconds), Seq: id + 1, Outcome: history.OK, Request: r, Reply: zk.Reply{Op: r.Op, Zxid: zxid}})
	return id
}

func (s *stage) fault(kind, detail string, start, end float64, nodes ...int) {
	s.Faults = append(s.Faults, history.Fault{Kind: kind, Detail: detail, Start: at(start), End: at(end), Nodes: nodes, TookEffect: true})
}

func (s *stage) account(v checker.Violation, logs string) *result.Account {
	return Of(result.New(&s.History, checker.Report{Violations: []checker.Violation{v}}), func(use func(history.Record)) error {
		for r := range s.Records() {
			use(r)
		}
		return nil
	}, logsOf(cmp.Or(logs, "1 0 nothing of note")))
}

var write, read = zk.Request{Op: zk.OpSetData, Path: "/x"}, zk.Request{Op: zk.OpGetData, Path: "/x"}

// The lines are those of a run of apache-lost-writes on Apache ZooKeeper 3.8.0 that say what a node held.
func TestApachesLostWritesAreLaidOnTheEpochThatCameFirst(t *testing.T) {
	logs, err := os.ReadFile("testdata/apache-lost-writes.log")
	require.NoError(t, err)
	s := newStage()
	s.fault("crash", "", 17.24, 25.35, 1)
	s.fault("crash", "", 25.28, 30.9, 2, 3)
	s.fault("crash", "on epoch-stored at node 1", 30.83, 37.35, 1, 2)
	s.did(17, 2, write, 0x10000003c)
	s.did(17.5, 2, write, 0x10000003d)
	lost := s.did(25.2, 2, write, 0x1000000a4)
	told := s.account(checker.Violation{Rule: lostWrite, At: at(37.5), Ops: []int{lost, s.did(37.5, 0, write, 0x300000004)}}, string(logs))
	assert.Equal(t, "2 writes, 0x10000003d to 0x1000000a4, were acknowledged by 25.20 s while node 2 led, and nodes 2 and 3 had them. "+
		"At 30.83 s the fault crash (on epoch-stored at node 1) hit node 1, which came back with epoch 2 stored, but without them. "+
		"At 36.60 s node 1 won the election on its newer epoch (2, against node 3's 1), with 0x10000003c as its last zxid, and went on to lead epoch 3. "+
		"At 36.72 s node 3 cut its log back. At 39.86 s node 2 took a snapshot from the leader.", told.Text)
	assert.Equal(t, []int{1}, told.Nodes)
	assert.InDelta(t, 36.6, told.At, 0.01)
}

const twoReigns = `
	1 1.0 level=INFO msg="serving clients" role=leader leader=1 epoch=1 zxid=0x0
	2 4.9 level=INFO msg="elected leader" peer=2 last=LAST
	2 5.0 level=INFO msg="serving clients" role=leader leader=2 epoch=2 zxid=LAST`

func TestNoElectionIsBlamedForAWriteThatItsWinnerHad(t *testing.T) {
	s := newStage()
	lost := s.did(2, 0, write, 0x100000005)
	s.did(4.95, 1, write, 0x200000001) // a log line can reach the harness after a reply
	v := checker.Violation{Rule: lostWrite, At: at(9), Ops: []int{lost, s.did(9, 2, read, 0x200000001)}}
	told := s.account(v, strings.ReplaceAll(twoReigns, "LAST", "0x100000005"))
	assert.Contains(t, told.Text, "The logs do not show where it was lost")
	assert.Equal(t, []int{3}, told.Nodes)

	told = s.account(v, strings.ReplaceAll(twoReigns, "LAST", "0x100000004"))
	assert.Contains(t, told.Text, "At 4.90 s node 2 won the election, with 0x100000004 as its last zxid")
	early := checker.Violation{Rule: lostWrite, At: at(4), Ops: []int{lost, s.did(4, 2, read, 0x100000004)}}
	assert.NotContains(t, s.account(early, strings.ReplaceAll(twoReigns, "LAST", "0x100000004")).Text, "won the election", "it was missed before that")
	assert.Nil(t, s.account(v, ""), "logs that it cannot read give no account")
	s.fault("wrong-data", "", 3, 6, 2)
	assert.Nil(t, s.account(v, strings.ReplaceAll(twoReigns, "LAST", "0x100000004")), "that leader may be another ensemble's")
}

func TestAWriteThatOneNodeLacksIsLaidOnItsOnlyCatchUp(t *testing.T) {
	const logs = `
	1 1.0 level=INFO msg="serving clients" role=leader leader=1 epoch=1 zxid=0x0
	3 4.0 level=INFO msg="catching up by DIFF" last=0x100000002
	3 4.1 level=INFO msg="serving clients" role=follower leader=1 epoch=1 zxid=0x100000009`
	s := newStage()
	v := checker.Violation{Rule: lostWrite, At: at(9), Ops: []int{s.did(2, 0, write, 0x100000005), s.did(9, 2, read, 0x100000009)}}
	told := s.account(v, logs)
	assert.Contains(t, told.Text, "At 4.00 s node 3 began to catch up by DIFF, from 0x100000002")
	assert.InDelta(t, 4, told.At, 1e-6)

	restarted := logs + "\n3 6.0 level=INFO msg=\"recovered from disk\" last=0x100000009 currentEpoch=1"
	assert.Contains(t, s.account(v, restarted).Text, "The logs do not show where it was lost")
}

func TestACrashIsNotBlamedForWhatACutHadAlreadyTaken(t *testing.T) {
	s := newStage()
	s.fault("crash", "", 3.5, 4, 2)
	lost := s.did(2, 0, write, 0x100000005)
	logs := strings.Replace(strings.ReplaceAll(twoReigns, "LAST", "0x100000004"), "\t2 4.9", `2 3.0 INFO catching up by TRUNC peer=3 last=0x100000005
		2 4.0 INFO recovered from disk last=0x100000004 applied=0x0 acceptedEpoch=1 currentEpoch=1
		2 4.9`, 1)
	told := s.account(checker.Violation{Rule: lostWrite, At: at(9), Ops: []int{lost}}, logs)
	assert.Contains(t, told.Text, "At 3.000 s node 2 cut its log back, and was next seen with a log that ended at 0x100000004.")
	assert.NotContains(t, told.Text, "crash")
}

func TestAStaleAnswerIsLaidOnTheLeaderThatWasLeftBehind(t *testing.T) {
	s := newStage()
	s.fault("partition", "", 3, 8, 1)
	s.Roles = []history.RoleChange{{At: at(1), Node: 1, Role: "leader", Epoch: 1}, {At: at(5), Node: 2, Role: "leader", Epoch: 2}}
	told := s.account(checker.Violation{Rule: "stale-sync", At: at(6), Ops: []int{s.did(5.5, 1, write, 0x200000001), s.did(6, 0, read, 0x100000009)}}, "")
	assert.Equal(t, "By 5.00 s node 2 was leading epoch 2. Node 1 went on as leader in epoch 1, under the partition that began at 3.00 s, "+
		"and at 6.00 s it answered getData /x from what it had then, at zxid 0x100000009.", told.Text)
}

func TestAWatchIsToldFromItsSettingToTheReply(t *testing.T) {
	s := newStage()
	s.fault("cut", "", 2.5, 3.5, 1)
	s.Conns[0].Closed = at(3)
	s.Conns = append(s.Conns, history.Conn{ID: 3, Node: 2, Session: 0xa0, Resumed: true, Opened: at(4)})
	s.did(1, 0, zk.Request{Op: zk.OpGetData, Path: "/x", Watch: true}, 1)
	change := s.did(3.5, 1, write, 2)
	restore := s.did(4.1, 3, zk.Request{Op: zk.OpSetWatches, Watches: &zk.WatchSet{Since: 1}}, 2)
	told := s.account(checker.Violation{Check: "watches", Path: "/x", At: at(5), Ops: []int{restore, change, s.did(5, 3, read, 2)}}, "")
	assert.Regexp(t, `^At 0.999 s client 0 set a one-shot watch on node 1.* ended, under the cut.* which became zxid 0x2.* resumed the session on node 2.* restored.* node 2 answered its getData /x`, told.Text)
	assert.Equal(t, []int{2}, told.Nodes)
}

func TestASessionIsToldFromItsBirth(t *testing.T) {
	s := newStage()
	s.Conns[1].Closed = at(2)
	s.Conns = append(s.Conns, history.Conn{ID: 3, Client: history.Client{ID: 1}, Node: 3, Session: 0xa1, Expired: true, Opened: at(2.2)})
	told := s.account(checker.Violation{At: at(2.2), Message: "Node 3 said that session 0xa1 had expired."}, "")
	assert.Equal(t, "At 0.000 s client 1 opened session 0xa1 on node 2, with a timeout of 1s. At 2.000 s client 1's connection to node 2 ended. "+
		"At 2.200 s node 3 told client 1 that the session had expired.", told.Text)
}

func TestADeathQuotesItsCause(t *testing.T) {
	for want, words := range map[string]string{
		"panic: index out of range":       "ERROR earlier\npanic: index out of range\ngoroutine 1",
		"Caused by: java.io.EOFException": "INFO start\njava.lang.RuntimeException: no\n\tat a.B\nCaused by: java.io.EOFException\n\tat a.C\nERROR Exiting JVM",
		"exit status 1":                   "INFO start",
	} {
		told := newStage().account(checker.Violation{Rule: history.ServerDied, At: at(2), Nodes: []int{3}, Message: "It stopped.\nexit status 1\n" + words}, "")
		assert.Equal(t, "At 2.00 s the server on node 3 stopped by itself: "+want+".", told.Text)
	}
}

func TestAStrandedNodeIsQuotedOnWhatItKeepsSaying(t *testing.T) {
	s := newStage()
	s.fault("power-loss", "", 1, 2, 3)
	s.Roles = []history.RoleChange{{At: at(2), Node: 1, Role: "leader"}, {At: at(2), Node: 3, Role: "looking"}}
	told := s.account(checker.Violation{Rule: history.NeverRecovered, At: at(60)}, `
		1 3 [main] ERROR Other - not this node
		3 3 [a] WARN Learner - Exception when following the leader
		3 3 java.io.IOException: Leaders epoch, 158 is less than accepted epoch, 159
		3 4 [b] WARN Learner - Exception when following the leader
		3 4 java.io.IOException: Leaders epoch, 158 is less than accepted epoch, 159`)
	assert.Equal(t, "The last fault to end did so at 2.00 s, and at 60.00 s node 3 still did not serve. "+
		"From 3.00 s on, node 3 logged 2 times: java.io.IOException: Leaders epoch, 158 is less than accepted epoch, 159.", told.Text)
}

// The lines are those of a run of apache-dirty-snapshot on Apache ZooKeeper 3.9.5.
func TestACutThatASnapshotUndidIsNamed(t *testing.T) {
	const logs = `
		3 20.1 [QuorumPeer] INFO FastLeaderElection - New election. My id = 3, proposed zxid=0x100000067
		3 20.5 [QuorumPeer] INFO Leader - LEADING - LEADER ELECTION TOOK - 400 MS
		3 27.8 [main] INFO ZKDatabase - Snapshot loaded in 78 ms, highest zxid is 0x100000067, digest is 195475707511
		3 29.02 [QuorumPeer] WARN Learner - Truncating log to get in sync with the leader 0x10000005a
		3 29.06 [QuorumPeer] INFO ZKDatabase - Snapshot loaded in 23 ms, highest zxid is RELOADED, digest is 195475707511`
	s, v := newStage(), checker.Violation{Rule: "servers-diverged", At: at(40)}
	told := s.account(v, strings.ReplaceAll(logs, "RELOADED", "0x100000067"))
	assert.Equal(t, "At 20.50 s node 3 won an election, with a log that ended at 0x100000067. At 29.02 s node 3 was told to cut its log back to 0x10000005a. "+
		"It then loaded its snapshot, which went up to 0x100000067, and so kept transactions that its leader did not have.", told.Text)
	assert.Equal(t, []int{3}, told.Nodes)
	assert.Nil(t, s.account(v, strings.ReplaceAll(logs, "RELOADED", "0x10000005a")), "the cut took")
}

func TestALockIsToldThroughItsLastTwoHolders(t *testing.T) {
	s := newStage()
	s.fault("partition", "", 2.5, 9, 1)
	s.Conns[0].Closed = at(3)
	for client, seconds := range []float64{1, 2} {
		node := "/fair-lock/lock/W-" + strconv.Itoa(client)
		s.Ops[s.did(seconds, client, zk.Request{Op: zk.OpCreate, Path: "/fair-lock/lock/W-"}, zk.Zxid(client+1))].Reply.Path = node
		s.Notes = append(s.Notes, history.Note{At: at(2 * seconds), Client: history.Client{ID: client}, Kind: "granted", Session: zk.SessionID(0xa0 + client), Path: node, Zxid: 2})
	}
	s.did(3.5, 2, zk.Request{Op: zk.OpDelete, Path: "/rwlock/lock/W-0"}, 3)
	told := s.account(checker.Violation{Check: "locks", Rule: "two-holders", At: at(4), Path: "/fair-lock/lock/W-1"}, "")
	assert.Equal(t, "At 1.000 s client 0 created /fair-lock/lock/W-0, as zxid 0x1. At 2.000 s client 1 created /fair-lock/lock/W-1, as zxid 0x2. "+
		"At 2.000 s client 0 took its turn with /fair-lock/lock/W-0, as of zxid 0x2. "+
		"At 3.000 s client 0's connection to node 1 ended, under the partition that began at 2.50 s. "+
		"At 4.000 s client 1 took its turn with /fair-lock/lock/W-1, as of zxid 0x2.", told.Text)
}

// The lines are those of a run on Apache ZooKeeper 3.8.6 whose disk failed for a while.
func TestAHoleInALogIsToldFromTheFailedWrite(t *testing.T) {
	const logs = `
		3 19.51 [SyncThread:3] ERROR ZooKeeperCriticalThread - Severe unrecoverable error, from thread : SyncThread:3
		3 19.92 [QuorumPeer] INFO Learner - Getting a diff from the leader 0x10000007f
		3 26.55 [main] ERROR DataTree - First digest mismatch on txn: 72057687463034882,16,4294967400,1798719158924,15`
	const hole = "At 19.51 s node 3 lost the thread that writes its log, under the disk-error that began at 18.49 s. " +
		"It did not start again from its disk: at 19.92 s it began to catch up by DIFF, from what it had in memory. " +
		"At 26.55 s, as it read its own disk, node 3 found that its tree at 0x100000068 was not the one that the leader had had."
	s := newStage()
	s.fault("disk-error", "", 18.49, 20.5, 3)
	v := checker.Violation{Rule: lostWrite, At: at(31), Ops: []int{s.did(18.8, 1, write, 0x100000067), s.did(31, 2, read, 0x1000000ff)}}
	assert.Equal(t, hole+" It went on, and at 31.00 s it answered a client from that tree.", s.account(v, logs).Text)
	assert.Nil(t, s.account(v, logs+"\n3 28 [QuorumPeer] INFO Learner - Getting a snapshot from leader 0x1000000f0"), "that tree was replaced")
	assert.Contains(t, s.account(checker.Violation{Rule: history.ServerDied, At: at(27), Nodes: []int{3}, Message: "It stopped.\nexit status 1"}, logs).Text, hole)
}

// The lines are those of a run on Apache ZooKeeper 3.8.0, where that thread died later, and of no fault of the disk.
func TestALogThatTwoThreadsWroteIsToldFromItsDisorder(t *testing.T) {
	const logs = `
		1 52.96 [SyncThread:1] WARN FileTxnLog - Current zxid 21474836481 is <= 21474836570 for create2
		1 52.99 [SyncThread:1] WARN FileTxnLog - Current zxid 21474836482 is <= 21474836571 for create2
		1 55.24 [SyncThread:1] ERROR ZooKeeperCriticalThread - Severe unrecoverable error, from thread : SyncThread:1
		1 64.03 [main] ERROR DataTree - First digest mismatch on txn: 216172869137137664,234,21474836481,1798721514245,15`
	s := newStage()
	v := checker.Violation{Rule: lostWrite, At: at(66), Ops: []int{s.did(50, 1, write, 0x500000067), s.did(66, 0, read, 0x6000000ff)}}
	assert.Equal(t, "At 52.96 s node 1 logged 0x500000001 after 0x50000005a, so that its log was out of order. "+
		"At 64.03 s, as it read its own disk, node 1 found that its tree at 0x500000001 was not the one that the leader had had. "+
		"It went on, and at 66.00 s it answered a client from that tree.", s.account(v, logs).Text)
}

func TestAnExceptionWithNoMessageIsPlaced(t *testing.T) {
	const words = `It stopped.
Caused by: java.io.EOFException
	at java.base/java.io.DataInputStream.readInt(DataInputStream.java:386)
	at org.apache.zookeeper.server.persistence.FileHeader.deserialize(FileHeader.java:67)
	... 4 more`
	told := newStage().account(checker.Violation{Rule: history.ServerDied, At: at(4), Nodes: []int{1}, Message: words}, "")
	assert.Equal(t, "At 4.00 s the server on node 1 stopped by itself: Caused by: java.io.EOFException, in FileHeader.deserialize.", told.Text)
}
