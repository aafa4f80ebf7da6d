package sim

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

var three = cluster.Spec{Nodes: 3}

func TestEveryRoleServesWhatWasWritten(t *testing.T) {
	tell(t, cluster.Spec{Nodes: 4, Observers: 1}, Options{SplitPercent: 50}, func(s *story) {
		require.Equal(t, cluster.Observer, s.role(4))
		s.create(s.connect(4), "/a")
		for node := 1; node <= 4; node++ {
			require.True(t, s.has(node, "/a"))
		}
	})
}

func TestAKillIsNoticedAtOnceAndALostMachineOnlyByItsSilence(t *testing.T) {
	failover := func(strike func(s *story, leader int)) (took time.Duration) {
		tell(t, three, Options{}, func(s *story) {
			leader, began := s.awaitRole(cluster.Leader, 0), s.now()
			strike(s, leader)
			require.Equal(t, cluster.Down, s.role(leader))
			s.awaitRole(cluster.Leader, leader)
			took = s.now() - began
		})
		return took
	}
	require.Less(t, failover(func(s *story, leader int) { s.do(s.Kill, leader) }), 2*tick)
	require.Greater(t, failover(func(s *story, leader int) { s.losePower(leader) }), 4*tick)
}

func TestOnlyPowerLossTakesUnsyncedWrites(t *testing.T) {
	survives := func(forceSync string, strike func(s *story)) (found bool) {
		tell(t, cluster.Spec{Nodes: 3, Config: map[string]string{"forceSync": forceSync}}, Options{}, func(s *story) {
			s.create(s.connect(1), "/a")
			strike(s)
			s.do(s.Start, 1, 2, 3)
			found = s.has(1, "/a")
		})
		return found
	}
	require.True(t, survives("yes", func(s *story) { s.losePower(1, 2, 3) }))
	require.True(t, survives("no", func(s *story) { s.do(s.Kill, 1, 2, 3) }))
	require.True(t, survives("no", func(s *story) { s.do(s.Stop, 1, 2, 3) }))
	require.False(t, survives("no", func(s *story) { require.Positive(t, s.losePower(1, 2, 3)) }))
}

func TestPartitionsDeposeALeaderAndHeal(t *testing.T) {
	for _, link := range []cluster.Link{{Drop: true}, {Reject: true}, {LossPercent: 100}} {
		tell(t, three, Options{}, func(s *story) {
			old := s.awaitRole(cluster.Leader, 0)
			heal := s.impair(link, old, 1, 2, 3)
			s.create(s.connect(s.awaitRole(cluster.Leader, old)), "/a")
			s.await("the old leader to give up", func() bool { return s.role(old) == cluster.Looking })
			require.Positive(t, heal())
			require.True(t, s.has(old, "/a"))
		})
	}
}

func TestAShortPartitionOnlyStallsAStream(t *testing.T) {
	tell(t, cluster.Spec{Nodes: 1}, Options{SplitPercent: 60, Retransmit: 10 * time.Millisecond}, func(s *story) {
		c := s.connect(1)
		s.impair(cluster.Link{LossPercent: 20, Delay: time.Millisecond, Jitter: time.Millisecond}, 1, cluster.Clients)
		heal := s.impair(cluster.Link{Drop: true}, 1, cluster.Clients)
		var calls []*client.Call
		for range 20 {
			calls = append(calls, c.Send(client.CreateRequest("/n", nil, client.CreateOptions{Mode: zk.PersistentSequential}), nil))
			s.sleep(5 * time.Millisecond)
		}
		require.Positive(t, heal())
		var paths []string
		for _, call := range calls {
			reply, err := call.Wait(s.ctx)
			require.NoError(t, err)
			paths = append(paths, reply.Path)
		}
		require.IsIncreasing(t, paths)
	})
}

func TestDelayAndSlowDisksSlowWritesUntilHealed(t *testing.T) {
	tell(t, cluster.Spec{Nodes: 1}, Options{}, func(s *story) {
		c := s.connect(1)
		heal := s.impair(cluster.Link{Delay: tick}, 1, cluster.Clients)
		require.Greater(t, s.create(c, "/a"), 2*tick)
		require.Positive(t, heal())

		_, err := s.SetDisk(s.ctx, 1, cluster.DiskTrouble{SyncDelay: tick})
		require.NoError(t, err)
		require.Greater(t, s.create(c, "/b"), tick)
		calls, err := s.SetDisk(s.ctx, 1, cluster.DiskTrouble{})
		require.NoError(t, err)
		require.Positive(t, calls)
		s.sleep(2 * tick)
		require.Less(t, s.create(c, "/c"), tick/2)
	})
}

func TestCutEndsConnectionsAndADeadServerRefusesThem(t *testing.T) {
	tell(t, cluster.Spec{Nodes: 1}, Options{}, func(s *story) {
		conn, err := s.scheduler.Dial(s.ctx, s.Addresses()[0])
		require.NoError(t, err)
		count, err := s.Cut(s.ctx, []cluster.Route{{From: 1, To: cluster.Clients}, {From: cluster.Clients, To: 1}})
		require.NoError(t, err)
		require.Equal(t, 1, count)
		began := s.now()
		_, _ = conn.Write([]byte{0})
		_, err = conn.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
		require.Less(t, s.now()-began, tick)

		s.do(s.Kill, 1)
		_, err = s.scheduler.Dial(s.ctx, s.Addresses()[0])
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
	})
}

func TestRepliesBeyondTheHighWaterMarkAllArrive(t *testing.T) {
	tell(t, cluster.Spec{Nodes: 1}, Options{}, func(s *story) {
		c := s.connect(1)
		_, _, err := c.Create(s.ctx, "/big", make([]byte, server.ClientHighWater), client.CreateOptions{})
		require.NoError(t, err)
		var calls []*client.Call
		for range 10 {
			calls = append(calls, c.Send(zk.Request{Op: zk.OpGetData, Path: "/big"}, nil))
		}
		for _, call := range calls {
			reply, err := call.Wait(s.ctx)
			require.NoError(t, err)
			require.Len(t, reply.Data, server.ClientHighWater)
		}
	})
}

func TestAPausedLeaderIsReplacedAndThenFollows(t *testing.T) {
	tell(t, three, Options{}, func(s *story) {
		old := s.awaitRole(cluster.Leader, 0)
		s.do(s.Pause, old)
		require.Equal(t, cluster.Unreachable, s.role(old))
		s.awaitRole(cluster.Leader, old)
		s.do(s.Resume, old)
		s.await("the old leader to follow", func() bool { return s.role(old) == cluster.Follower })
	})
}

func TestAServerSeesItsOwnClock(t *testing.T) {
	tell(t, cluster.Spec{Nodes: 1}, Options{}, func(s *story) {
		ahead := func(path string) time.Duration {
			_, stat, err := s.connect(1).Create(s.ctx, path, nil, client.CreateOptions{})
			require.NoError(t, err)
			return time.Duration(stat.Ctime-wallStartMillis)*time.Millisecond - s.now()
		}
		require.NoError(t, s.SetClock(s.ctx, 1, cluster.Skew{Offset: -time.Minute, DriftPPM: 500_000}))
		s.sleep(10 * time.Second)
		measured, ok := s.MeasureClock(s.ctx, 1)
		require.True(t, ok)
		require.Equal(t, -55*time.Second, measured)
		require.InDelta(t, measured, ahead("/a"), float64(tick))
		require.NoError(t, s.SetClock(s.ctx, 1, cluster.Skew{}))
		require.InDelta(t, 0, ahead("/b"), float64(tick))
	})
}

func TestAServerThatFailsOrPanicsIsReported(t *testing.T) {
	tell(t, cluster.Spec{Nodes: 1}, Options{}, func(s *story) {
		c := s.connect(1)
		_, err := s.SetDisk(s.ctx, 1, cluster.DiskTrouble{Full: true})
		require.NoError(t, err)
		_, _, err = c.Create(s.ctx, "/a", nil, client.CreateOptions{})
		require.ErrorIs(t, err, zk.ErrConnectionLoss)
		require.Equal(t, cluster.Down, s.role(1))
		require.Contains(t, s.exits[0], syscall.ENOSPC.Error())

		_, err = s.SetDisk(s.ctx, 1, cluster.DiskTrouble{})
		require.NoError(t, err)
		s.do(s.Start, 1)
		s.awaitServing()
		s.machines[0].process.post(jobDone{process: s.machines[0].process})
		s.sleep(tick)
		require.Equal(t, cluster.Down, s.role(1))
		require.Contains(t, s.exits[1], "panic: runtime error")
		require.Contains(t, s.exits[1], "server.(*Node).JobDone (")
		require.NotContains(t, s.exits[1], "0x")
		s.exits = nil
	})
}

func TestWipeAndCorruptHarmStoredData(t *testing.T) {
	tell(t, cluster.Spec{Nodes: 1}, Options{}, func(s *story) {
		c := s.connect(1)
		for i := range 10 {
			s.create(c, fmt.Sprint("/", i))
		}
		_, err := s.Wipe(s.ctx, 1)
		require.ErrorIs(t, err, errRunning)
		s.do(s.Kill, 1)
		what, err := s.Corrupt(s.ctx, 1, cluster.Corruption{Seed: 200})
		require.NoError(t, err)
		require.Contains(t, what, "byte 200 in log.")
		s.do(s.Start, 1)
		s.await("the server to refuse its log", func() bool { return len(s.exits) == 1 })
		s.exits = nil

		files, err := s.Wipe(s.ctx, 1)
		require.NoError(t, err)
		require.Positive(t, files)
		s.do(s.Start, 1)
		require.False(t, s.has(1, "/0"))
	})
}

func TestTriggersKillAtEveryStepAndNothingIsLost(t *testing.T) {
	triggers := []cluster.Trigger{
		{Log: "received NEWLEADER"}, {File: "snapshot.*", FileAction: cluster.FileWritten},
	}
	for _, event := range []cluster.Event{
		cluster.ElectionStarted, cluster.BecameLeader, cluster.BecameFollower, cluster.EpochAccepted, cluster.CatchUpStarted,
		cluster.LogTruncated, cluster.EpochStored, cluster.Serving, cluster.LogWritten, cluster.LogSynced,
		cluster.SnapshotStarted, cluster.SnapshotStored,
	} {
		triggers = append(triggers, cluster.Trigger{Event: event})
	}
	for i, trigger := range triggers {
		t.Run(string(trigger.Event)+trigger.Log+trigger.File, func(t *testing.T) {
			spec := cluster.Spec{Nodes: 3, Seed: uint64(i), Config: map[string]string{"snapCount": "20"}}
			tell(t, spec, Options{ReflexSteps: i % 3}, func(s *story) { triggerStory(s, trigger) })
		})
	}
}

// triggerStory leaves a leader with an entry that nobody else has, so that its return takes every step.
func triggerStory(s *story, trigger cluster.Trigger) {
	old := s.awaitRole(cluster.Leader, 0)
	c := s.connect(old)
	s.create(c, "/kept")
	heal := s.impair(cluster.Link{Drop: true}, old, 1, 2, 3)
	c.Send(client.CreateRequest("/lost", nil, client.CreateOptions{}), nil)
	s.sleep(tick)

	trigger.Nodes, trigger.Reflex = []int{1, 2, 3}, cluster.KillNode
	armed, err := s.Arm(s.ctx, trigger)
	require.NoError(s.t, err)
	var fired []int
	s.scheduler.Go(func() {
		fired, err = armed.Wait(s.ctx)
		require.NoError(s.t, err)
		require.Equal(s.t, cluster.Down, s.role(fired[0]))
		s.do(s.Start, fired[0])
	})
	s.sleep(30 * tick)
	heal()
	s.sleep(30 * tick)
	c = s.connect(old)
	for i := 0; i < 40 && fired == nil; i++ {
		_, _, _ = c.Create(s.ctx, fmt.Sprint("/", i), nil, client.CreateOptions{})
	}
	require.Len(s.t, fired, 1)
	for node := 1; node <= 3; node++ {
		require.True(s.t, s.has(node, "/kept"))
	}
}

func TestATriggerThatNeverFiresIsDisarmed(t *testing.T) {
	tell(t, three, Options{}, func(s *story) {
		armed, err := s.Arm(s.ctx, cluster.Trigger{Nodes: []int{1}, Event: cluster.LogWritten, Reflex: cluster.KillNode})
		require.NoError(t, err)
		ctx, cancel := s.scheduler.WithTimeout(s.ctx, tick)
		defer cancel()
		fired, err := armed.Wait(ctx)
		require.NoError(t, err)
		require.Empty(t, fired)
		s.create(s.connect(1), "/a")
	})
}

func TestLogsAndRarePathsOutliveRestarts(t *testing.T) {
	tell(t, three, Options{}, func(s *story) {
		s.do(s.Kill, 1)
		s.do(s.Start, 1)
		s.do(s.Kill, 1)
		s.do(s.Start, 1)
		s.awaitServing()
		lines, err := s.Logs(s.ctx, 1)
		require.NoError(t, err)
		boots := slices.DeleteFunc(lines, func(line cluster.LogLine) bool { return !strings.Contains(line.Text, "recovered from disk") })
		require.Len(t, boots, 2)
		require.Equal(t, 1, s.Reached()[pathCrashInBoot])
		require.NotContains(t, s.Reached(), string(server.MarkServing))
	})
}

func TestEachInvariantCanBreak(t *testing.T) {
	tree := func(sum uint64) func() uint64 { return func() uint64 { return sum } }
	const before zk.Zxid = 1 << 40
	agreed := zk.Proposal{Zxid: before + 1, Payload: []byte("a")}
	for _, c := range []struct {
		rule string
		see  func(i *invariants)
	}{
		{ruleTwoLeaders, func(i *invariants) { i.led(2, 99) }},
		{ruleCommitsDiffer, func(i *invariants) {
			i.applied(2, before, zk.Proposal{Zxid: before + 2, Payload: []byte("a")}, tree(7))
		}},
		{ruleCommitsDiffer, func(i *invariants) {
			i.applied(2, before, zk.Proposal{Zxid: before + 1, Payload: []byte("b")}, tree(7))
		}},
		{ruleTreesDiffer, func(i *invariants) { i.applied(2, before, agreed, tree(8)) }},
	} {
		for _, off := range []bool{false, true} {
			tell(t, three, Options{NoInvariants: off}, func(s *story) {
				s.invariants.led(1, 99)
				s.invariants.applied(1, before, agreed, tree(7))
				s.invariants.applied(3, before, agreed, tree(7))
				require.Empty(t, s.broken)
				if c.see(&s.invariants); !off {
					require.Equal(t, []string{c.rule}, s.broken)
					s.broken = nil
				}
			})
		}
	}
}

func TestProgressIsDemandedOfAHealthyQuorumOnly(t *testing.T) {
	tell(t, three, Options{}, func(s *story) {
		s.do(s.Kill, 3)
		heal := s.impair(cluster.Link{Drop: true}, 1, 2)
		s.sleep(3 * s.progress.patience)
		heal()
		s.sleep(3 * s.progress.patience)
		require.Empty(t, s.broken)

		// A server that hangs: it has a process, and takes no more turns.
		s.machines[0].process.stopping = true
		s.sleep(3 * s.progress.patience)
		require.Equal(t, []string{history.NeverRecovered}, s.broken)
		s.broken = nil
	})
}
