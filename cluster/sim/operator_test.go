package sim

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

var operated = cluster.Spec{Nodes: 3, Needs: []cluster.Mechanism{cluster.Reconfiguration}}

func (s *story) hold(nodes []int, down bool) {
	act := s.Start
	if down {
		act = s.Kill
	}
	for _, node := range nodes {
		_, err := act(s.ctx, node)
		require.NoError(s.t, err)
	}
}

func TestReconfigureMovesTheQuorum(t *testing.T) {
	tell(t, operated, Options{}, func(s *story) {
		_, err := s.Reconfigure(s.ctx, 2, cluster.Change{Leaving: []int{1, 2, 3}})
		require.ErrorIs(t, err, zk.ErrBadArguments)
		_, err = s.Reconfigure(s.ctx, 2, cluster.Change{Voters: []int{1}, Observers: []int{2}, Whole: true})
		require.NoError(t, err)
		require.Equal(t, 2, s.awaitRole(cluster.Observer, 0))
		s.hold([]int{2, 3}, true)
		s.sleep(10 * tick)
		require.Equal(t, cluster.Leader, s.role(1))
	})
}

func TestBlunderKeepsTheOddOneOutAndLeavesNoTrace(t *testing.T) {
	for _, data := range []cluster.WrongData{cluster.OldBackup, cluster.ForeignData, cluster.NoData} {
		tell(t, operated, Options{}, func(s *story) {
			write := zk.Request{Op: zk.OpSetData, Path: "/", Version: zk.AnyVersion}
			for round := range int32(5) {
				reply, err := s.visit(s.ctx, 1, nil, write)
				require.NoError(t, err)
				require.Equal(t, round+1, reply.Stat.Version)
				require.NotEmpty(t, s.Blunder(s.ctx, data, []int{2, 3}, func(nodes []int, down bool) {
					s.hold(nodes, down)
					if s.rehearsal != nil {
						_, err := s.visit(s.ctx, 1, nil, write)
						require.Error(t, err, "a client reached the rehearsal")
					}
				}))
				s.awaitServing()
			}
			require.Positive(t, s.Reached()[string(server.MarkStayingOut)], data)
		})
	}
}

func TestServerThatLeavesItsHistoryBreaksARehearsal(t *testing.T) {
	tell(t, operated, Options{}, func(s *story) {
		f := newForks(&s.invariants)
		apply := func(node int, zxid zk.Zxid, tree uint64) {
			f.applied(s.machines[node-1].process, zxid-1, zk.Proposal{Zxid: zxid}, func() uint64 { return tree })
		}
		for zxid := range zk.Zxid(4) {
			apply(1, zxid+1, 100)
		}
		apply(2, 1, 100)
		apply(2, 4, 100)
		require.Empty(t, s.broken, "a snapshot of its own history")

		apply(3, 2, 200)
		require.Equal(t, []string{ruleTreesDiffer}, s.broken)
		f.waived = false
		apply(3, 4, 100)
		require.Equal(t, []string{ruleTreesDiffer, ruleCommitsDiffer}, s.broken)
		s.broken = nil
	})
}
