package search

import (
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// marks turn times into zxids. Each is a reply that came later than the last, and from a higher zxid.
type marks []mark

type mark struct {
	at   time.Duration
	zxid zk.Zxid
}

func (m *marks) add(op *history.Op) {
	if last := len(*m) - 1; last < 0 || op.Reply.Zxid > (*m)[last].zxid {
		*m = append(*m, mark{op.Return, op.Reply.Zxid})
	}
}

// firstAfter is the first zxid that can have committed no sooner than a time.
func (m marks) firstAfter(at time.Duration) zk.Zxid {
	i := len(m)
	if i > 0 && m[i-1].at >= at {
		i = sort.Search(i, func(i int) bool { return m[i].at >= at })
	}
	if i == 0 {
		return 1
	}
	return m[i-1].zxid + 1
}

// trim keeps only the last of those up to a zxid.
func (m *marks) trim(through zk.Zxid) {
	*m = slices.Delete(*m, 0, max(sort.Search(len(*m), func(i int) bool { return (*m)[i].zxid > through })-1, 0))
}
