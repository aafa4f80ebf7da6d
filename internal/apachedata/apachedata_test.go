package apachedata_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/apachedata"
	"github.com/zabotage/zabotage/zk"
)

func (f files) must(t *testing.T) *apachedata.State {
	t.Helper()
	state, err := f.read()
	require.NoError(t, err)
	return state
}

func TestAFuzzySnapshotEndsAsAnExactOneDoes(t *testing.T) {
	history := log(
		create(1, "/a", 1), create(2, "/a/old", 1), record(3, zk.OpSetData, "/a", "first life", 1), record(4, zk.OpDelete, "/a/old"),
		record(5, zk.OpMulti, 2, int(zk.OpDelete), string(jute("/a")), int(zk.OpCreate), string(jute("/a", "new", annOnly, []byte{0}, 2))),
		create(6, "/a/b", 1), create(7, "/c", 3),
		record(8, zk.OpMulti, 2, int(zk.OpDelete), string(jute("/c")), int(zk.OpError), string(jute(-101))),
	)
	want := files{"snapshot.0": snapshot(saved{}), "log.1": history}.must(t)
	require.Equal(t, []string{"a", "c"}, slices.Sorted(maps.Keys(want.Root.Children)))
	require.Equal(t, "new", string(want.Root.Find("/a").Data))

	// The root was written at zxid 1 and the rest after 6, with an ACL that the table lacks.
	got := files{"log.1": history, "snapshot.0": snapshot(
		saved{pzxid: 1, creates: 1}, saved{path: "/a", data: "new", czxid: 5, pzxid: 6, creates: 1, acl: 9}, saved{path: "/a/b", czxid: 6, acl: 9},
	)}.must(t)
	require.Equal(t, want, got)
}

func TestLifetimes(t *testing.T) {
	f := files{"snapshot.9": snapshot(saved{},
		saved{path: "/mine", owner: session}, saved{path: "/orphan", owner: session + 1}, saved{path: "/box", owner: math.MinInt64},
		saved{path: "/ttl", owner: -1<<56 | 500}, saved{path: "/ttl-of-3.5.3", owner: math.MinInt64 | 600},
	)}
	state := f.must(t)
	nodes := state.Root.Children
	require.Equal(t, []any{zk.SessionID(session), true, int64(500), int64(600)},
		[]any{nodes["mine"].Owner, nodes["box"].Container, nodes["ttl"].TTLMillis, nodes["ttl-of-3.5.3"].TTLMillis})
	require.NotContains(t, nodes, "orphan")
	require.Len(t, state.Notes, 1)

	// A close lists its ephemerals from 3.6, unless told not to, and has a digest unless told not to.
	for _, body := range [][]byte{nil, jute(1, "/mine"), jute(1, "/mine", 2, int64(77)), jute(2, int64(77))} {
		f["log.a"] = log(record(10, zk.OpCloseSession, body))
		state := f.must(t)
		require.Empty(t, state.Sessions)
		require.Equal(t, []string{"box", "ttl", "ttl-of-3.5.3"}, slices.Sorted(maps.Keys(state.Root.Children)))
	}
}

func TestALogMayEndAnywhereInItsLastRecord(t *testing.T) {
	whole := log(create(1, "/a", 1), create(2, "/b", 2))
	start := 16 + len(create(1, "/a", 1))
	for end := start; end < len(whole)-300; end++ {
		for _, preallocated := range []int{0, 500} {
			state := files{"snapshot.0": snapshot(saved{}), "log.1": jute(whole[:end], make([]byte, preallocated)), "log.2": nil}.must(t)
			require.Equal(t, zk.Zxid(1), state.Zxid)
		}
	}
}

func TestEveryDamagedByteOfALogsRecordsIsNamed(t *testing.T) {
	records := []any{create(1, "/a", 1), create(2, "/b", 2), create(3, "/c", 3)}
	size := len(create(1, "/a", 1))
	for at := range 3 * size {
		damaged := log(records...)
		damaged[16+at] ^= 0x10
		_, err := files{"snapshot.0": snapshot(saved{}), "log.1": damaged}.read()
		require.ErrorContains(t, err, fmt.Sprintf("dir/log.1 is damaged at offset %d:", 16+at/size*size), "byte %d", at)
	}
}

func TestABadSnapshotIsPassedOverOnlyIfTheLogsMakeUpForIt(t *testing.T) {
	newest := snapshot(saved{creates: 1, pzxid: 1}, saved{path: "/a", czxid: 1})
	var bad [][]byte
	for at := range newest {
		if bad = append(bad, newest[:at]); at < 4 || at >= 16 {
			bad = append(bad, jute(newest[:at], []byte{newest[at] ^ 1}, newest[at+1:]))
		}
	}
	for _, content := range bad {
		f := files{"snapshot.0": snapshot(saved{}), "snapshot.1": content, "log.1": log(create(1, "/a", 1), create(2, "/b", 2))}
		state := f.must(t)
		require.Len(t, state.Root.Children, 2)
		require.Contains(t, state.Notes[0], "dir/snapshot.1 is damaged at offset")

		delete(f, "log.1")
		f["log.100000001"] = log(create(1<<32|1, "/b", 2))
		_, err := f.read()
		require.ErrorContains(t, err, "dir/snapshot.1 is damaged at offset")
	}
}

func TestMissingTransactionsAreNeverPassedOver(t *testing.T) {
	empty := snapshot(saved{})
	for complaint, f := range map[string]files{
		"between 0x1 and 0x3 are missing":         {"snapshot.0": empty, "log.1": log(create(1, "/a", 1)), "log.3": log(create(3, "/c", 3))},
		"between 0x0 and 0x100000002 are missing": {"snapshot.0": empty, "log.100000002": log(create(1<<32|2, "/a", 1))},
		"holds changes up to 0x5":                 {"snapshot.0": snapshot(saved{pzxid: 5}), "log.1": log(create(1, "/a", 1))},
		"holds changes up to 0x6":                 {"snapshot.0": seal(jute(seal(jute(empty, int64(6), 2, int64(77))), int64(6)))},
		"holds no snapshot":                       {"log.1": log(create(1, "/a", 1))},
		"neither the snapshot nor the logs":       {"snapshot.0": snapshot(saved{acl: 9})},
		"of type 99, cannot be read":              {"snapshot.0": empty, "log.1": log(record(1, 99))},
		"currentEpoch is damaged":                 {"snapshot.0": empty, "currentEpoch": []byte("\x00")},
	} {
		_, err := f.read()
		require.ErrorContains(t, err, complaint)
	}
}

// 3.9 logs a request that it cannot read under the zxid before it.
func TestARepeatedZxidIsNoGap(t *testing.T) {
	state := files{"snapshot.0": snapshot(saved{}), "log.1": log(create(1, "/a", 1), record(1, zk.OpError, -5), create(2, "/b", 2))}.must(t)
	require.Len(t, state.Root.Children, 2)
}

// FuzzRead tries its input as whole files, and with right checksums around it.
func FuzzRead(f *testing.F) {
	body := snapshotBody(saved{}, saved{path: "/zookeeper"}, saved{path: "/zookeeper/quota"}, saved{path: "/a", owner: session})
	f.Add(body, jute("/b", "", annOnly, []byte{1}, 2), int32(zk.OpCreate))
	f.Add(body, jute(1, int(zk.OpDelete), string(jute("/a"))), int32(zk.OpMulti))
	f.Add(body, jute(1, "/a"), int32(zk.OpCloseSession))
	f.Add(sealedSnapshot(body), log(create(1, "/b", 1), create(2, "/c", 2)), int32(0))
	f.Fuzz(func(t *testing.T, first, second []byte, op int32) {
		for _, in := range []files{
			{"snapshot.0": first, "snapshot.1.gz": first, "snapshot.2.snappy": first, "log.1": second},
			{"snapshot.0": sealedSnapshot(first), "log.1": log(record(1, zk.Op(op), second))},
		} {
			state, err := in.read()
			if err != nil {
				require.ErrorContains(t, err, "dir/")
				continue
			}
			for n := range state.Root.All() {
				require.NotEmpty(t, n.ACL)
			}
		}
	})
}
