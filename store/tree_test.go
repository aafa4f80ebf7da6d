package store

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPageFillsItsSizeClass(t *testing.T) {
	const room = 4096 - 8 // the allocator adds a header
	assert.EqualValues(t, room/unsafe.Sizeof(node{}), pageNodes)
}

func TestNamesWithTheSameHash(t *testing.T) {
	for first := range 2 {
		s := New(Options{})
		names := collidingNames(&s.tree)
		for _, name := range names {
			n := node{acl: s.tree.at(root).acl}
			n.setBlob(name, nil)
			s.tree.insert(root, &n)
		}
		gone, kept := names[first], names[1-first]
		assert.Equal(t, gone, s.tree.at(s.tree.child(root, gone)).name())
		s.tree.remove(s.tree.child(root, gone))
		assert.Equal(t, none, s.tree.child(root, gone))
		assert.Equal(t, kept, s.tree.at(s.tree.child(root, kept)).name())
	}
}

func collidingNames(t *tree) [2]string {
	seen := map[uint32]string{}
	for i := 0; ; i++ {
		name := strconv.Itoa(i)
		hash := t.hash(root, name)
		if other, ok := seen[hash]; ok {
			return [2]string{other, name}
		}
		seen[hash] = name
	}
}

func TestIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	x, present := newIndex(0), map[slot]bool{}
	for range 50_000 {
		at := slot(1 + random.IntN(300))
		// Few hashes, many of them near the table's end, make long runs that wrap round.
		c := cell{hash: -uint32(at%40) << 25, at: at}
		require.Equal(t, present[at], x.find(c.hash, func(s slot) bool { return s == at }) == at)
		if present[at] = !present[at]; present[at] {
			x.add(c)
		} else {
			x.remove(c)
		}
	}
}
