package store

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/internal/must"
)

// slot is where a node lies in the tree's pages. Nodes refer to each other by
// slot, so copying a page moves nothing and the collector has little to follow.
type slot uint32

const (
	none slot = 0
	root slot = 1
)

// pageNodes makes a page just fill the allocator's 4 KiB size class.
const pageNodes = 36

type page [pageNodes]node

// pages is a whole tree, without the index that finds nodes by name.
type pages []*page

// at returns a node for reading. The pointer is stale after the next edit.
func (p pages) at(s slot) *node { return &p[s/pageNodes][s%pageNodes] }

// following returns the node after s in a walk of top's subtree that takes parents
// first, and the difference in their depths. The walk ends with none.
func (p pages) following(s, top slot) (next slot, descent int) {
	if child := p.at(s).oldest; child != none {
		return child, 1
	}
	for ; s != top; descent-- {
		n := p.at(s)
		if n.next != p.at(n.parent).oldest {
			return n.next, descent
		}
		s = n.parent
	}
	return none, descent
}

// tree holds the nodes. A page that a View shares is copied before it is changed.
type tree struct {
	pages
	shared []bool // by page
	count  int
	// unused is the first slot never used, and free heads the list of those given back, linked by next.
	unused, free slot
	// index finds a node by the hash of its parent and its name.
	// The seed keeps clients from choosing names that collide, and shows in no result.
	index index
	seed  maphash.Seed
	sum   treeSum
}

func newTree(expectedNodes int) tree {
	return tree{unused: root, index: newIndex(expectedNodes), seed: maphash.MakeSeed()}
}

// edit returns a node for changing. The pointer is good until the next freeze.
func (t *tree) edit(s slot) *node {
	n := t.relink(s)
	if t.sum.kept && !n.unsummed {
		t.leaveOutOfSum(s, n)
	}
	return n
}

// relink is edit for the links between nodes, which the checksum does not cover.
func (t *tree) relink(s slot) *node {
	if i := s / pageNodes; t.shared[i] {
		private := *t.pages[i]
		t.pages[i], t.shared[i] = &private, false
	}
	return t.at(s)
}

func (t *tree) freeze() pages {
	for i := range t.shared {
		t.shared[i] = true
	}
	return slices.Clone(t.pages)
}

func (t *tree) hash(parent slot, name string) uint32 {
	return uint32(maphash.String(t.seed, name)) + uint32(parent)*0x9e3779b1
}

func (t *tree) child(parent slot, name string) slot {
	return t.index.find(t.hash(parent, name), func(s slot) bool {
		n := t.at(s)
		return n.parent == parent && n.name() == name
	})
}

// find returns the node at path, or none. As in ZooKeeper, the empty path is the root.
func (t *tree) find(path string) slot {
	if path == "" || path == "/" {
		return root
	}
	if path[0] != '/' {
		return none
	}
	s, rest := root, path[1:]
	for more := true; more && s != none; {
		var name string
		name, rest, more = strings.Cut(rest, "/")
		s = t.child(s, name)
	}
	return s
}

// path returns the path of a node other than the root.
func (t *tree) path(s slot) string {
	names := make([]string, 0, 8)
	for ; s != none; s = t.at(s).parent {
		names = append(names, t.at(s).name())
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

// insert makes a copy of value the youngest child of parent, or the root if parent is none.
func (t *tree) insert(parent slot, value *node) slot {
	s := t.allocate()
	n := t.edit(s)
	*n = *value
	n.parent, n.next, n.previous, n.unsummed = parent, s, s, t.sum.kept
	t.count++
	if parent == none {
		return s
	}
	t.index.add(cell{t.hash(parent, n.name()), s})
	p := t.edit(parent)
	p.children++
	if p.oldest == none {
		p.oldest = s
		return s
	}
	oldest := t.relink(p.oldest)
	n.next, n.previous = p.oldest, oldest.previous
	t.relink(oldest.previous).next = s
	oldest.previous = s
	return s
}

func (t *tree) allocate() slot {
	if s := t.free; s != none {
		t.free = t.at(s).next
		return s
	}
	must.Hold(t.count == int(t.unused-root), "a slot is in use or in the free list")
	if int(t.unused/pageNodes) == len(t.pages) {
		t.pages, t.shared = append(t.pages, new(page)), append(t.shared, false)
	}
	t.unused++
	return t.unused - 1
}

// remove takes out a node that has no children.
func (t *tree) remove(s slot) {
	n := t.edit(s)
	must.Hold(n.oldest == none && t.index.count == t.count-1, "only a leaf is removed, and the index has every node but the root")
	t.index.remove(cell{t.hash(n.parent, n.name()), s})
	p := t.edit(n.parent)
	p.children--
	if p.children == 0 {
		p.oldest = none
	} else if p.oldest == s {
		p.oldest = n.next
	}
	t.relink(n.previous).next = n.next
	t.relink(n.next).previous = n.previous
	*n = node{next: t.free, unsummed: n.unsummed}
	t.free = s
	t.count--
}

// measure counts the nodes of a subtree and the bytes of their data.
func (t *tree) measure(top slot) (nodes, bytes int64) {
	for s := top; s != none; s, _ = t.following(s, top) {
		nodes++
		bytes += int64(t.at(s).dataLength())
	}
	return nodes, bytes
}
