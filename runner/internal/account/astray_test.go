package account

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/zk"
)

// Node 1 leads epoch 1, and node 2 epoch 2 from 0x100000009. Node 3's lines follow.
const twoEpochs = `
	1 1.0 INFO serving clients role=leader leader=1 epoch=1 zxid=0x0
	1 1.1 INFO zxid jumped from=0x0 to=0x100000001
	2 1.0 INFO serving clients role=follower leader=1 epoch=1 zxid=0x0
	2 1.1 INFO zxid jumped from=0x0 to=0x100000001
	2 4.9 INFO elected leader peer=2 last=0x100000009
	2 5.0 INFO serving clients role=leader leader=2 epoch=2 zxid=0x100000009
	2 5.1 INFO zxid jumped from=0x100000009 to=0x200000001
	2 6.0 INFO sending a snapshot zxid=0x200000004 digest=00000000000000aa
	3 1.0 INFO serving clients role=follower leader=1 epoch=1 zxid=0x0
	3 1.1 INFO zxid jumped from=0x0 to=0x100000001`

func TestAGapIsLaidOnTheJumpThatFirstLeftItOut(t *testing.T) {
	const logs = twoEpochs + `
	3 6.0 INFO catching up by DIFF peer=2 last=FROM
	3 6.1 INFO zxid jumped from=FROM to=0x200000001
	3 6.2 INFO serving clients role=follower leader=2 epoch=2 zxid=0x200000004
	3 7.0 INFO zxid jumped from=0x0 to=0x100000001
	3 7.0 INFO zxid jumped from=FROM to=0x200000001
	3 7.0 INFO recovered from disk last=0x200000004 applied=0x200000004 acceptedEpoch=2 currentEpoch=2`
	s := newStage()
	v := checker.Violation{Rule: lostWrite, At: at(9), Ops: []int{s.did(2, 0, write, 0x100000005), s.did(9, 2, read, 0x200000004)}}
	told := s.account(v, strings.ReplaceAll(logs, "FROM", "0x100000002"))
	assert.Equal(t, "Write 0x100000005 was acknowledged by 2.00 s while node 1 led. "+
		"At 6.00 s node 3 began to catch up by DIFF from node 2, with its log up to 0x100000002. "+
		"At 6.10 s node 3 applied 0x200000001 straight after 0x100000002, and so left out what its leader had between them. "+
		"At 9.00 s it answered a client from that tree.", told.Text)
	assert.Equal(t, []int{3}, told.Nodes)
	assert.InDelta(t, 6.1, told.At, 1e-6)
	assert.Contains(t, s.account(v, strings.ReplaceAll(logs, "FROM", "0x100000009")).Text, "do not show", "its leader made the same jump")
}

func TestWhatACutShouldHaveRemovedIsNamed(t *testing.T) {
	const logs = twoEpochs + `
	3 6.0 INFO catching up by TRUNC peer=2 last=0x10000000b
	3 6.2 INFO serving clients role=follower leader=2 epoch=2 zxid=TREE`
	s := newStage()
	v := checker.Violation{Rule: "wrong-read", At: at(9), Ops: []int{s.did(9, 2, read, 0x10000000b)}}
	assert.Equal(t, "At 6.00 s node 3 was told by node 2 to cut its log back from 0x10000000b. At 6.20 s node 3 began to serve with 0x10000000b applied. "+
		"Its leader, node 2, never had that transaction: it had taken office at 0x100000009. At 9.00 s it answered a client from that tree.",
		s.account(v, strings.ReplaceAll(logs, "TREE", "0x10000000b")).Text)
	assert.Nil(t, s.account(v, strings.ReplaceAll(logs, "TREE", "0x100000009")), "no election is blamed for what was never committed")
}

func TestASnapshotThatChangedIsFollowedToTheNodeThatLoadedIt(t *testing.T) {
	logs := strings.Replace(twoEpochs, "\t2 6.0", `2 5.2 INFO saving a snapshot zxid=0x200000002 digest=0000000000000011
	2 5.5 INFO loaded a snapshot zxid=0x200000002 digest=LOADED
	2 5.5 INFO recovered from disk last=0x200000004 applied=0x200000004 acceptedEpoch=2 currentEpoch=2
	2 6.0`, 1) + `
	3 6.0 INFO catching up by SNAP peer=2 last=0x100000002
	3 6.1 INFO loaded a snapshot zxid=0x200000004 digest=00000000000000aa`
	s := newStage()
	s.fault("crash", "", 5.3, 5.4, 2)
	v := checker.Violation{Rule: "wrong-stat", At: at(9), Ops: []int{s.did(9, 2, read, 0x200000004)}}
	told := s.account(v, strings.ReplaceAll(logs, "LOADED", "0000000000000012"))
	assert.Equal(t, "At 5.20 s node 2 saved a snapshot of its tree at 0x200000002. At 5.50 s node 2 loaded it after the crash at 5.30 s, and got another tree: "+
		"the digest was 0000000000000012, and had been 0000000000000011. That passed to node 3, which answered a client from such a tree at 9.00 s.", told.Text)
	assert.Equal(t, []int{2}, told.Nodes)
	assert.Nil(t, s.account(v, strings.ReplaceAll(logs, "LOADED", "0000000000000011")))
}

func TestAnEpochThatIsLedTwiceIsLaidOnItsSecondLeader(t *testing.T) {
	s := newStage()
	told := s.account(checker.Violation{Rule: "two-leaders", At: at(7)}, twoEpochs+`
	3 5.0 INFO serving clients role=follower leader=2 epoch=2 zxid=0x100000009
	3 6.0 INFO recovered from disk last=0x100000009 applied=0x100000009 acceptedEpoch=1 currentEpoch=1
	3 6.9 INFO elected leader peer=3 last=0x100000009
	3 7.0 INFO serving clients role=leader leader=3 epoch=2 zxid=0x100000009`)
	assert.Contains(t, told.Text, "Having served in it, node 3 started again with an older accepted epoch. At 6.90 s node 3 won an election")
	assert.Equal(t, []int{3}, told.Nodes)
}

func TestTheLastCopyGoesWithTheFirstStartWithoutIt(t *testing.T) {
	const logs = `
	1 1.0 INFO serving clients role=leader leader=1 epoch=1 zxid=0x0
	1 3.1 INFO recovered from disk last=KEPT applied=0x0 acceptedEpoch=1 currentEpoch=1
	1 4.1 INFO recovered from disk last=KEPT applied=0x0 acceptedEpoch=1 currentEpoch=1
	2 3.1 INFO recovered from disk last=0x100000002 applied=0x0 acceptedEpoch=1 currentEpoch=1
	2 4.1 INFO recovered from disk last=0x100000002 applied=0x0 acceptedEpoch=1 currentEpoch=1
	2 4.9 INFO elected leader peer=2 last=0x100000002
	2 5.0 INFO serving clients role=leader leader=2 epoch=2 zxid=0x100000002
	3 3.1 INFO recovered from disk last=0x100000002 applied=0x0 acceptedEpoch=1 currentEpoch=1`
	s := newStage()
	s.fault("power-loss", "", 3, 3.1, 1, 2, 3)
	s.fault("crash", "", 4, 4.1, 1, 2)
	lost := s.did(2, 0, write, 0x100000005)
	s.did(2.5, 0, write, 0x100000008)
	v := checker.Violation{Rule: lostWrite, At: at(9), Ops: []int{lost, s.did(9, 1, read, 0x200000001)}}
	told := s.account(v, strings.ReplaceAll(logs, "KEPT", "0x100000002"))
	require.Contains(t, told.Text, "No node was left with 0x100000005.")
	assert.InDelta(t, 3, told.At, 1e-6)
	assert.InDelta(t, 4.9, s.account(v, strings.ReplaceAll(logs, "KEPT", "0x100000006")).At, 1e-6, "node 1 still had the write that was missed")
}

func TestNothingIsBlamedOnceZxidsAreOutOfOrder(t *testing.T) {
	s := newStage()
	v := checker.Violation{Rule: lostWrite, At: at(9), Ops: []int{s.did(2, 0, write, 0x1fffffffe), s.did(9, 1, read, 0x200000001)}}
	logs := strings.Replace(twoEpochs, "\t2 1.0", "1 3.0 INFO election started last=0x200000000\n2 1.0", 1)
	assert.Regexp(t, `^Node 1 led epoch 1, .* 0x200000000, which is beyond that epoch.* do not show`, s.account(v, logs).Text)
}

// The lines are those of a run of explore on Apache ZooKeeper 3.8.6.
func TestAnEpochFromABrokenCatchUpIsNamed(t *testing.T) {
	const logs = `
	2 14.61 [main] INFO ZKDatabase - Snapshot loaded in 272 ms, highest zxid is 0x100000023, digest is 59030050778
	2 16.84 [QuorumPeer] INFO Learner - Getting a diff from the leader 0x100000032
	2 16.96 [QuorumPeer] INFO Learner - Set the current epoch to 2
	2 17.45 [QuorumPeer] INFO FastLeaderElection - New election. My id = 2, proposed zxid=0x100000023
	2 27.81 [QuorumPeer] INFO Leader - LEADING - LEADER ELECTION TOOK - 322 MS
	2 28.40 [QuorumPeer] INFO Leader - Have quorum of supporters, sids: [[1, 2]]; starting up and setting last processed zxid: 0x700000000
	3 8.0 [QuorumPeer] INFO FastLeaderElection - New election. My id = 3, proposed zxid=0x0
	3 8.5 [QuorumPeer] INFO Leader - LEADING - LEADER ELECTION TOOK - 300 MS
	3 9.0 [QuorumPeer] INFO Leader - Have quorum of supporters, sids: [[2, 3]]; starting up and setting last processed zxid: 0x100000000`
	s := newStage()
	v := checker.Violation{Rule: lostWrite, At: at(30), Ops: []int{s.did(12, 2, write, 0x100000031), s.did(30, 1, read, 0x700000001)}}
	assert.Contains(t, s.account(v, logs).Text, "At 16.84 s node 2 began to catch up by DIFF, and took on epoch 2. "+
		"That was broken off, and at 17.45 s it voted with the new epoch and its old zxid. At 27.81 s node 2 won the election")
}

func TestAnEventOfATransactionThatWasThenLostIsLaidOnTheElection(t *testing.T) {
	s := newStage()
	s.Events = []history.Event{{Conn: 0, At: at(3), Event: zk.Event{Zxid: 0x10000000a}}}
	told := s.account(checker.Violation{Check: "watches", Rule: "spurious-event", At: at(3), Events: []int{0}}, twoEpochs)
	assert.Regexp(t, `^Transaction 0x10000000a had been shown to a client by 3.00 s while node 1 led. At 4.90 s node 2 won the election`, told.Text)
}

func TestAForkIsLaidOnTheFirstTwoWhoLedAtOnce(t *testing.T) {
	const logs = `
	1 1.0 INFO serving clients role=leader leader=1 epoch=1 zxid=0x0
	2 4.9 INFO elected leader peer=2 last=0x100000009
	2 5.0 INFO serving clients role=leader leader=2 epoch=2 zxid=0x100000009
	3 5.1 INFO elected leader peer=3 last=LAST
	3 5.2 INFO serving clients role=leader leader=3 epoch=3 zxid=LAST
	3 7.0 INFO elected leader peer=3 last=0x300000004
	3 7.1 INFO serving clients role=leader leader=3 epoch=4 zxid=0x300000004`
	tell := func(last string, written float64, shown zk.Zxid) *result.Account {
		s := newStage()
		s.did(2, 0, write, shown)
		s.did(5.5, 2, write, 0x300000001)
		v := checker.Violation{Rule: lostWrite, At: at(9), Ops: []int{s.did(written, 1, write, 0x200000001), s.did(9, 2, read, 0x400000001)}}
		return s.account(v, strings.ReplaceAll(logs, "LAST", last))
	}
	told := tell("0x100000009", 6, 0x100000009)
	assert.Equal(t, "At 4.90 s node 2 won an election, with a log that ended at 0x100000009, and went on to lead epoch 2. "+
		"At 5.10 s node 3 won an election, with a log that ended at 0x100000009, and went on to lead epoch 3. "+
		"The histories forked there: at 6.00 s node 2 was still acknowledging writes on the first.", told.Text)
	assert.Equal(t, []int{3}, told.Nodes)
	assert.Equal(t, []int{2}, tell("0x10000000a", 6, 0x10000000a).Nodes, "the first lacked a write")
	assert.Contains(t, tell("0x10000000a", 6, 0x100000009).Text, "do not show")
	assert.NotContains(t, tell("0x100000009", 5.05, 0x100000009).Text, "forked", "the first may have been gone by then")
}

func TestAFaultThatDidNotStopANodeIsNotBlamed(t *testing.T) {
	const logs = `
	1 1.4 INFO recovered from disk last=0x0 applied=0x0 acceptedEpoch=0 currentEpoch=0
	1 1.5 INFO serving clients role=leader leader=1 epoch=1 zxid=0x0
	1 4.1 INFO recovered from disk last=0x100000002 applied=0x0 acceptedEpoch=1 currentEpoch=1
	1 4.9 INFO elected leader peer=1 last=0x100000002
	1 5.0 INFO serving clients role=leader leader=1 epoch=2 zxid=0x100000002`
	s := newStage()
	s.fault("crash", "", 1, 1.3, 1)
	v := checker.Violation{Rule: lostWrite, At: at(9), Ops: []int{s.did(2, 0, write, 0x100000005), s.did(9, 0, read, 0x200000001)}}
	told := s.account(v, logs)
	assert.Contains(t, told.Text, "At 4.90 s node 1 won the election")
	assert.NotContains(t, told.Text, "crash")

	s.Roles = append(s.Roles, history.RoleChange{At: at(2.5), Node: 1, Role: "down"})
	s.fault("power-loss", "", 3, 4, 1)
	assert.NotContains(t, s.account(v, logs).Text, "power-loss", "the server had ended by itself")

	s.Roles[len(s.Roles)-1].At = at(2.998)
	assert.Contains(t, s.account(v, logs).Text, "power-loss", "a trigger acts before its fault is on record")
}

func TestOfTwoTreesThatWentAstrayNeitherIsBlamedAlone(t *testing.T) {
	const logs = twoEpochs + `
	1 6.1 INFO serving clients role=follower leader=2 epoch=2 zxid=0x10000000b
	1 6.3 INFO zxid jumped from=0x10000000b to=0x200000001
	3 6.2 INFO serving clients role=follower leader=2 epoch=2 zxid=0x10000000a
	3 6.4 INFO zxid jumped from=0x10000000a to=0x200000001`
	s := newStage()
	v := checker.Violation{Rule: lostWrite, At: at(9), Ops: []int{s.did(7, 0, write, 0x200000005), s.did(9, 2, read, 0x200000009)}}
	assert.Regexp(t, `node 3 .* Node 1's tree had left that history too, .* do not show which`, s.account(v, logs).Text)
}
