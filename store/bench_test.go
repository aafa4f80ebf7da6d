package store_test

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

func liveHeap() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// BenchmarkDirectory works on one directory of 100-byte nodes, at two sizes to show how cost grows.
func BenchmarkDirectory(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) { benchmarkDirectory(b, size) })
	}
}

func benchmarkDirectory(b *testing.B, size int) {
	paths, data := make([]string, size), strings.Repeat("x", 100)
	for i := range paths {
		paths[i] = fmt.Sprintf("/bench/n%d", i)
	}
	before := liveHeap()
	l := newLeader(b, store.Options{})
	l.must(create("/bench"))
	for _, path := range paths {
		l.must(withData(create(path), data))
	}
	bytesPerNode := (liveHeap() - before) / float64(size)
	c := seeded(1)

	b.Run("getData", func(b *testing.B) {
		r, reply := on(zk.OpGetData, ""), zk.Reply{}
		for b.Loop() {
			r.Path = paths[c.IntN(size)]
			l.Read(anyone, &r, &reply)
		}
		b.ReportMetric(bytesPerNode, "B/node")
	})
	b.Run("setData", func(b *testing.B) {
		r, txn, result := setData("", data), []byte{}, store.Result{}
		for b.Loop() {
			r.Path = paths[c.IntN(size)]
			txn = l.pending.Prepare(txn[:0], l.Zxid()+1, 0, anyone, &r)
			if err := l.Apply(l.Zxid()+1, txn, &result); err != nil {
				b.Fatal(err)
			}
			l.pending.Applied(l.Zxid())
		}
	})
	b.Run("freeze", func(b *testing.B) {
		for b.Loop() {
			l.Freeze()
		}
	})
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			_, err := io.Copy(io.Discard, l.Freeze().Reader())
			require.NoError(b, err)
		}
	})
	b.Run("load", func(b *testing.B) {
		snapshot := encode(b, l.Freeze())
		for b.Loop() {
			_, err := load(snapshot, store.Options{})
			require.NoError(b, err)
		}
	})
}
