package sim

import (
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

func TestADeadServerIsLetGo(t *testing.T) {
	tell(t, three, Options{}, func(s *story) {
		var dead []weak.Pointer[server.Node]
		for i := range 30 {
			node := i%3 + 1
			s.connect(node)
			dead = append(dead, weak.Make(s.machines[node-1].process.node))
			s.do(s.Kill, node)
			s.do(s.Start, node)
			s.awaitServing()
		}
		runtime.GC()
		for _, node := range dead {
			require.True(t, node.Value() == nil)
		}
	})
}

func TestLogsAndInvariantsKeepOnlyWhatIsRecent(t *testing.T) {
	tell(t, three, Options{}, func(s *story) {
		for range 3 * maxLogLines {
			s.machines[0].log.add(logEntry{text: "filler"})
		}
		lines, err := s.Logs(s.ctx, 1)
		require.NoError(t, err)
		require.LessOrEqual(t, len(lines), maxLogLines+1)
		require.Contains(t, lines[0].Text, "dropped")

		const first, last zk.Zxid = 1 << 40, 1<<40 + 3*rememberedCommits
		apply := func(zxid zk.Zxid, tree uint64) {
			s.invariants.applied(1, zxid-1, zk.Proposal{Zxid: zxid}, func() uint64 { return tree })
		}
		for zxid := first; zxid < last; zxid++ {
			apply(zxid, 1)
		}
		require.LessOrEqual(t, len(s.invariants.after)+len(s.invariants.earlier), 2*(rememberedCommits/blockSize+2))
		apply(last-rememberedCommits, 2)
		require.Equal(t, []string{ruleTreesDiffer}, s.broken)
		s.broken = nil
	})
}
