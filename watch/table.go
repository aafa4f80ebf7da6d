// Package watch keeps the tables that say which connection hears of which change.
// It is pure and deterministic, and a Table is not safe for concurrent use.
package watch

import (
	"cmp"
	"slices"

	"github.com/zabotage/zabotage/zk"
)

// Watcher names a connection.
type Watcher uint64

// Watch is one watcher's interest in one path.
type Watch struct {
	Watcher Watcher
	Path    string
	Kind    zk.WatchKind
}

// kinds are the modes that a watch can have. They coexist on a path.
var kinds = [...]zk.WatchKind{zk.WatchChildren, zk.WatchData, zk.WatchPersistent, zk.WatchRecursive}

// Table holds the watches of one server.
type Table struct {
	sets [zk.WatchRecursive + 1]set // by kind
}

// NewTable returns an empty table.
func NewTable() *Table {
	t := &Table{}
	t.sets[zk.WatchRecursive].lengths = map[int]int{}
	return t
}

// Add sets a watch, unless it is set already. It ignores WatchAny and unknown kinds.
func (t *Table) Add(w Watcher, path string, k zk.WatchKind) {
	if slices.Contains(kinds[:], k) {
		t.sets[k].add(w, path)
	}
}

// Has reports whether w has a watch of kind k on path. WatchAny matches every kind.
func (t *Table) Has(w Watcher, path string, k zk.WatchKind) bool {
	for _, kind := range kinds {
		if (k == kind || k == zk.WatchAny) && t.sets[kind].has(w, path) {
			return true
		}
	}
	return false
}

// Remove removes the watches that Has matches, and reports whether there were any.
func (t *Table) Remove(w Watcher, path string, k zk.WatchKind) bool {
	found := false
	for _, kind := range kinds {
		if (k == kind || k == zk.WatchAny) && t.sets[kind].remove(w, path) {
			found = true
		}
	}
	return found
}

// RemoveWatcher removes every watch of w.
func (t *Table) RemoveWatcher(w Watcher) {
	for _, kind := range kinds {
		t.sets[kind].removeWatcher(w)
	}
}

// Fire appends to dst the watchers that hear of an event, once each and in
// rising order, and spends their one-shot watches.
func (t *Table) Fire(dst []Watcher, typ zk.EventType, path string) []Watcher {
	start := len(dst)
	if typ != zk.NodeChildrenChanged {
		dst = t.sets[zk.WatchData].take(dst, path)
		dst = t.sets[zk.WatchRecursive].covering(dst, path)
	}
	if typ == zk.NodeChildrenChanged || typ == zk.NodeDeleted {
		dst = t.sets[zk.WatchChildren].take(dst, path)
	}
	dst = append(dst, t.sets[zk.WatchPersistent].byPath[path]...)
	slices.Sort(dst[start:])
	return dst[:start+len(slices.Compact(dst[start:]))]
}

// Count is the number of watches.
func (t *Table) Count() int {
	n := 0
	for _, kind := range kinds {
		n += t.sets[kind].count
	}
	return n
}

// All lists the watches by watcher, path and kind.
func (t *Table) All() []Watch {
	all := make([]Watch, 0, t.Count())
	for _, kind := range kinds {
		for path, watchers := range t.sets[kind].byPath {
			for _, w := range watchers {
				all = append(all, Watch{w, path, kind})
			}
		}
	}
	slices.SortFunc(all, func(a, b Watch) int {
		return cmp.Or(cmp.Compare(a.Watcher, b.Watcher), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind))
	})
	return all
}
