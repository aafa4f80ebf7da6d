package watch_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/watch"
	"github.com/zabotage/zabotage/zk"
)

func TestWhichWatchHearsWhichEvent(t *testing.T) {
	const created, deleted, data, children = zk.NodeCreated, zk.NodeDeleted, zk.NodeDataChanged, zk.NodeChildrenChanged
	for _, c := range []struct {
		name           string
		kind           zk.WatchKind
		watched, fired string
		hears          []zk.EventType
		stays          bool
	}{
		{"data", zk.WatchData, "/a", "/a", []zk.EventType{created, deleted, data}, false},
		{"children", zk.WatchChildren, "/a", "/a", []zk.EventType{deleted, children}, false},
		{"persistent", zk.WatchPersistent, "/a", "/a", []zk.EventType{created, deleted, data, children}, true},
		{"persistent, of a child", zk.WatchPersistent, "/a", "/a/b", nil, true},
		{"recursive", zk.WatchRecursive, "/a", "/a", []zk.EventType{created, deleted, data}, true},
		{"recursive, of a grandchild", zk.WatchRecursive, "/a", "/a/b/c", []zk.EventType{created, deleted, data}, true},
		{"recursive on the root", zk.WatchRecursive, "/", "/a", []zk.EventType{created, deleted, data}, true},
		{"recursive, of a longer name", zk.WatchRecursive, "/a", "/ab", nil, true},
	} {
		for typ := created; typ <= children; typ++ {
			table := watch.NewTable()
			table.Add(7, c.watched, c.kind)
			heard := len(table.Fire(nil, typ, c.fired)) == 1
			assert.Equal(t, slices.Contains(c.hears, typ), heard, "%s: %v", c.name, typ)
			assert.Equal(t, c.stays || !heard, table.Has(7, c.watched, c.kind), "%s: after %v", c.name, typ)
		}
	}
}

func TestFireAppendsEachWatcherOnce(t *testing.T) {
	table := watch.NewTable()
	for _, kind := range []zk.WatchKind{zk.WatchData, zk.WatchChildren, zk.WatchPersistent, zk.WatchRecursive} {
		table.Add(2, "/a", kind)
	}
	table.Add(2, "/", zk.WatchRecursive)
	table.Add(1, "/a", zk.WatchChildren)
	assert.Equal(t, []watch.Watcher{2, 1, 2}, table.Fire([]watch.Watcher{2}, zk.NodeDeleted, "/a"))
	assert.Equal(t, []watch.Watch{
		{Watcher: 2, Path: "/", Kind: zk.WatchRecursive},
		{Watcher: 2, Path: "/a", Kind: zk.WatchPersistent},
		{Watcher: 2, Path: "/a", Kind: zk.WatchRecursive},
	}, table.All())
}

func hears(w watch.Watch, typ zk.EventType, path string) bool {
	switch w.Kind {
	case zk.WatchData:
		return w.Path == path && typ != zk.NodeChildrenChanged
	case zk.WatchChildren:
		return w.Path == path && (typ == zk.NodeChildrenChanged || typ == zk.NodeDeleted)
	case zk.WatchPersistent:
		return w.Path == path
	}
	return typ != zk.NodeChildrenChanged && (w.Path == "/" || strings.HasPrefix(path+"/", w.Path+"/"))
}

func TestTableAgreesWithAPlainList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	paths := []string{"/", "/a", "/b", "/ab", "/a/b", "/a/b/c"}
	table, list := watch.NewTable(), []watch.Watch{}
	for range 20_000 {
		w := watch.Watch{Watcher: watch.Watcher(random.IntN(5)), Path: paths[random.IntN(len(paths))], Kind: zk.WatchKind(1 + random.IntN(5))}
		matches := func(x watch.Watch) bool {
			return x.Watcher == w.Watcher && x.Path == w.Path && (x.Kind == w.Kind || w.Kind == zk.WatchAny)
		}
		ofWatcher := func(x watch.Watch) bool { return x.Watcher == w.Watcher }
		require.Equal(t, slices.ContainsFunc(list, matches), table.Has(w.Watcher, w.Path, w.Kind))
		switch choice := random.IntN(30); {
		case choice < 18:
			table.Add(w.Watcher, w.Path, w.Kind)
			if w.Kind != zk.WatchAny && !slices.Contains(list, w) {
				list = append(list, w)
			}
		case choice < 24:
			require.Equal(t, slices.ContainsFunc(list, matches), table.Remove(w.Watcher, w.Path, w.Kind))
			list = slices.DeleteFunc(list, matches)
		case choice < 25:
			table.RemoveWatcher(w.Watcher)
			list = slices.DeleteFunc(list, ofWatcher)
		default:
			typ := zk.EventType(1 + random.IntN(4))
			var want []watch.Watcher
			list = slices.DeleteFunc(list, func(x watch.Watch) bool {
				if hears(x, typ, w.Path) {
					want = append(want, x.Watcher)
				}
				return hears(x, typ, w.Path) && x.Kind <= zk.WatchData
			})
			slices.Sort(want)
			require.Equal(t, slices.Compact(want), table.Fire(nil, typ, w.Path))
		}
		require.Equal(t, len(list), table.Count())
	}
	assert.ElementsMatch(t, list, table.All())
}
