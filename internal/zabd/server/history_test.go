package server_test

import (
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

var orders = [][]int{{1, 2, 3}, {1, 3, 2}, {2, 1, 3}, {2, 3, 1}, {3, 1, 2}, {3, 2, 1}}

// memories are the two ways in which a server that is behind catches up.
var memories = map[string]func(*server.Config){
	"DIFF": func(*server.Config) {},
	"SNAP": func(c *server.Config) { c.RecentCount, c.SnapCount = 1, 4 },
}

// write sets /x to a value, in as many transactions as it is told to.
func (e *ensemble) write(value string, count int) {
	c := e.leader().open()
	c.do(create("/x", zk.Persistent))
	for range count {
		require.Equal(e.t, zk.OK, c.do(set("/x", value)).Err)
	}
	c.do(zk.Request{Op: zk.OpCloseSession})
}

func (e *ensemble) stopAll() {
	for _, m := range e.members {
		m.stop()
	}
}

func (e *ensemble) serving() (ids []int) {
	for _, m := range e.members {
		if m.node != nil && m.node.Status().Role != server.Looking {
			ids = append(ids, m.id)
		}
	}
	return ids
}

// requireOneTree returns the value that every server which serves has in /x.
func (e *ensemble) requireOneTree() string {
	var first zk.Reply
	for i, id := range e.serving() {
		c := e.members[id-1].open()
		c.do(syncRoot)
		reply := c.do(get("/x"))
		if reply.Zxid = 0; i == 0 {
			first = reply
		}
		require.Equal(e.t, first, reply, "server %d", id)
	}
	return string(first.Data)
}

func files(t *testing.T, fs *memfs.FS) map[string]string {
	all := map[string]string{}
	for _, name := range fs.Files() {
		f, err := fs.Open(name)
		require.NoError(t, err)
		content, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<30))
		require.NoError(t, err)
		all[name] = string(content)
	}
	return all
}

func otherEnsembles(t *testing.T, size, writes int, tune func(*server.Config)) *memfs.FS {
	other := newEnsemble(t, size, tune)
	other.write("old", writes)
	other.stopAll()
	return other.members[0].fs
}

// Each mistake leaves three stopped servers, of which the first holds "old" in a history that the others lack.
var mistakes = map[string]func(e *ensemble, tune func(*server.Config)){
	"a standalone server gains two": func(e *ensemble, tune func(*server.Config)) {
		e.stopAll()
		e.members[0].fs, e.members[1].fs, e.members[2].fs = otherEnsembles(e.t, 1, 8, tune), memfs.New(), memfs.New()
	},
	"a majority loses its disks": func(e *ensemble, _ func(*server.Config)) {
		e.write("old", 8)
		e.stopAll()
		e.members[1].fs, e.members[2].fs = memfs.New(), memfs.New()
	},
	"a directory comes from another ensemble": func(e *ensemble, tune func(*server.Config)) {
		e.write("new", 1)
		e.stopAll()
		e.members[0].fs = otherEnsembles(e.t, 3, 8, tune)
	},
	"a majority is restored from a backup": func(e *ensemble, _ func(*server.Config)) {
		e.write("backup", 1)
		e.stopAll()
		second, third := e.members[1].fs.Clone(), e.members[2].fs.Clone()
		e.startInTurn(1, 2, 3)
		e.write("old", 8)
		e.stopAll()
		e.members[1].fs, e.members[2].fs = second, third
	},
}

func (e *ensemble) startInTurn(ids ...int) {
	for _, id := range ids {
		e.members[id-1].start()
		e.wait(2 * tick)
	}
}

func eachMistake(t *testing.T, test func(t *testing.T, stopped func() *ensemble)) {
	for name, mistake := range mistakes {
		for catchUp, tune := range memories {
			t.Run(name+"/"+catchUp, func(t *testing.T) {
				test(t, func() *ensemble {
					e := newEnsemble(t, 3, tune)
					mistake(e, tune)
					return e
				})
			})
		}
	}
}

// The quorum has written nothing, less than the odd one out, as much, or more, in the same epoch or a later one.
func TestOddOneOutStaysOutAndKeepsItsFiles(t *testing.T) {
	eachMistake(t, func(t *testing.T, stopped func() *ensemble) {
		for _, writes := range []int{0, 2, 8, 30} {
			for elections := range 2 {
				e := stopped()
				odd := e.members[0]
				before := files(t, odd.fs)
				e.startInTurn(2, 3)
				for range elections {
					e.members[2].stop()
					e.startInTurn(3)
				}
				if writes > 0 {
					e.write("new", writes)
				}
				epoch := e.leader().node.Status().Epoch
				e.startInTurn(1)
				e.wait(30 * tick)

				story := fmt.Sprint(writes, " writes, ", elections, " elections")
				require.Equal(t, []int{2, 3}, e.serving(), story)
				require.Equal(t, epoch, e.leader().node.Status().Epoch, "the quorum was deposed")
				require.NotEqual(t, "old", e.requireOneTree())
				require.Equal(t, before, files(t, odd.fs), story)
				require.Contains(t, odd.log.String(), server.MarkStayingOut)
				require.Contains(t, odd.log.String(), "move the files in /data aside")
				require.Contains(t, e.leader().log.String(), server.MarkKeptOut)

				// It must not upset the next election either.
				e.members[2].stop()
				e.wait(5 * tick)
				require.Empty(t, e.serving(), story)
				e.startInTurn(3)
				require.Equal(t, []int{2, 3}, e.serving(), story)

				odd.stop()
				odd.fs = memfs.New()
				e.startInTurn(1)
				require.Equal(t, []int{1, 2, 3}, e.serving(), story)
				e.requireOneTree()
			}
		}
	})
}

func TestNoOrderOfStartingMixesOrLosesAHistory(t *testing.T) {
	eachMistake(t, func(t *testing.T, stopped func() *ensemble) {
		for _, order := range orders {
			e := stopped()
			before := files(t, e.members[0].fs)
			e.startInTurn(order...)
			require.GreaterOrEqual(t, len(e.serving()), 2, "%v", order)
			if value := e.requireOneTree(); slices.Contains(e.serving(), 1) {
				require.Equal(t, "old", value, "%v", order)
				require.Len(t, e.serving(), 3)
			} else {
				require.Equal(t, before, files(t, e.members[0].fs), "%v", order)
			}
		}
	})
}

func TestOneServerRestoredFromABackupCatchesUp(t *testing.T) {
	for _, tune := range memories {
		e := newEnsemble(t, 3, tune)
		e.write("backup", 3)
		e.members[0].stop()
		backup := e.members[0].fs.Clone()
		e.stopAll()
		e.startInTurn(1, 2, 3)
		e.write("new", 8)
		e.members[0].stop()
		e.members[0].fs = backup
		e.startInTurn(1)
		require.Equal(t, []int{1, 2, 3}, e.serving())
		require.Equal(t, "new", e.requireOneTree())
		require.NotContains(t, e.members[0].log.String(), server.MarkFilesKept)
	}
}

// bareDirectory has a snapshot without a lineage, as format 1 does, so only a digest can tell two apart.
func bareDirectory(t *testing.T, zxid zk.Zxid, value string) *memfs.FS {
	tree, fs := store.New(store.Options{}), memfs.New()
	pending, request := tree.NewPending(), create("/x", zk.Persistent)
	request.Data = []byte(value)
	require.NoError(t, tree.Apply(zxid-1, pending.OpenSession(nil, zxid-1, store.Session{ID: 1, Timeout: 1000 * tick}), &store.Result{}))
	require.NoError(t, tree.Apply(zxid, pending.Prepare(nil, zxid, 0, store.Caller{Session: 1}, &request), &store.Result{}))
	d, _, err := disk.Open(disk.Options{FS: fs, DataDir: "/data"}, nil)
	require.NoError(t, err)
	for _, err := range []error{d.Install(zxid, tree.Freeze().Reader()), d.SetAcceptedEpoch(zxid.Epoch()), d.SetCurrentEpoch(zxid.Epoch()), d.Close()} {
		require.NoError(t, err)
	}
	return fs
}

func TestTreeThatDiffersFromAQuorumsEndsItsServer(t *testing.T) {
	for _, order := range orders {
		e := newEnsemble(t, 3)
		e.stopAll()
		for i, value := range []string{"good", "good", "bad"} {
			e.members[i].fs = bareDirectory(t, zk.MakeZxid(1, 5), value)
		}
		e.startInTurn(order[:2]...)
		if order[2] != 3 {
			require.Equal(t, []int{3}, e.serving(), "two cannot tell who is right, and only their leader serves")
			require.Contains(t, e.members[order[0]+order[1]-4].log.String(), server.MarkTreeDisputed)
		}
		e.startInTurn(order[2])
		require.ErrorContains(t, e.members[2].failure, "tree differs from that of a quorum", "%v", order)
		e.members[2].losePower()
		e.wait(5 * tick)
		require.Equal(t, []int{1, 2}, e.serving())
		require.Equal(t, "good", e.requireOneTree())
	}
}

func TestFilesThatTheLeaderCannotJudgeAreKept(t *testing.T) {
	e := newEnsemble(t, 3)
	e.stopAll()
	odd := e.members[0]
	odd.fs = bareDirectory(t, zk.MakeZxid(1, 5), "old")
	for _, m := range e.members[1:] {
		m.fs = bareDirectory(t, zk.MakeZxid(4, 5), "new")
	}
	before := odd.fs.Files()
	e.startInTurn(2, 3, 1)
	odd.stop()
	e.startInTurn(1)
	require.Equal(t, []int{1, 2, 3}, e.serving())
	require.Equal(t, "new", e.requireOneTree())
	require.Subset(t, odd.fs.Files(), before)
	require.Contains(t, odd.log.String(), server.MarkFilesKept)

	odd.stop()
	require.NoError(t, odd.fs.Remove("/data/keep.00000001"))
	e.startInTurn(1)
	require.NotSubset(t, odd.fs.Files(), before)
}
