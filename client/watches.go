package client

import (
	"maps"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

// list is one of the lists in which setWatches names watches.
type list int

const (
	dataList list = iota
	existList
	childList
	persistentList
	recursiveList
	listCount
)

// restoreBatchBytes keeps each setWatches far below any server's frame limit.
const restoreBatchBytes = 128 << 10

var (
	// spentBy is the one-shot lists that an event fires, and removedBy those that removeWatches clears.
	spentBy = map[zk.EventType][]list{
		zk.NodeCreated: {dataList, existList}, zk.NodeDataChanged: {dataList, existList},
		zk.NodeDeleted: {dataList, existList, childList}, zk.NodeChildrenChanged: {childList},
	}
	removedBy = map[zk.WatchKind][]list{
		zk.WatchData: {dataList, existList}, zk.WatchChildren: {childList},
		zk.WatchPersistent: {persistentList}, zk.WatchRecursive: {recursiveList},
		zk.WatchAny: {dataList, existList, childList, persistentList, recursiveList},
	}
)

// listOf is the list for the watch of a request that succeeded.
func listOf(r *zk.Request) list {
	switch {
	case r.Op == zk.OpGetChildren || r.Op == zk.OpGetChildren2:
		return childList
	case r.Op != zk.OpAddWatch:
		return dataList
	case r.Kind == zk.WatchRecursive:
		return recursiveList
	default:
		return persistentList
	}
}

// watchTable is who watches what, by the server's paths. The zero value is empty.
type watchTable struct {
	lists [listCount]map[string][]*Watcher
	// since is the state up to which every watch has reported its changes.
	since zk.Zxid
}

func (t *watchTable) add(path string, l list, w *Watcher) {
	if t.lists[l] == nil {
		t.lists[l] = map[string][]*Watcher{}
	}
	if watchers := t.lists[l][path]; !slices.Contains(watchers, w) {
		t.lists[l][path] = append(watchers, w)
	}
}

func (t *watchTable) remove(path string, kind zk.WatchKind) {
	for _, l := range removedBy[kind] {
		delete(t.lists[l], path)
	}
}

// fire returns each watcher that an event concerns once, and spends the one-shot watches.
func (t *watchTable) fire(event zk.EventType, path string) []*Watcher {
	var watchers []*Watcher
	for _, l := range spentBy[event] {
		watchers = append(watchers, t.lists[l][path]...)
		delete(t.lists[l], path)
	}
	watchers = append(watchers, t.lists[persistentList][path]...)
	if recursive := t.lists[recursiveList]; len(recursive) > 0 && event != zk.NodeChildrenChanged {
		for end := len(path); end > 1; end = strings.LastIndexByte(path[:end], '/') {
			watchers = append(watchers, recursive[path[:end]]...)
		}
		watchers = append(watchers, recursive["/"]...)
	}
	return distinct(watchers)
}

// everyone returns first, unless it is nil, and then each watcher in the table.
func (t *watchTable) everyone(first *Watcher) []*Watcher {
	var watchers []*Watcher
	if first != nil {
		watchers = append(watchers, first)
	}
	for l := range listCount {
		for _, path := range t.paths(l) {
			watchers = append(watchers, t.lists[l][path]...)
		}
	}
	return distinct(watchers)
}

func (t *watchTable) paths(l list) []string {
	if len(t.lists[l]) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(t.lists[l]))
}

// restore returns the requests that set every watch on a new connection.
func (t *watchTable) restore() []zk.Request {
	var requests []zk.Request
	room := 0
	for l := range listCount {
		for _, path := range t.paths(l) {
			if room <= 0 {
				requests = append(requests, zk.Request{Op: zk.OpSetWatches, Watches: &zk.WatchSet{Since: t.since}})
				room = restoreBatchBytes
			}
			room -= lengthPrefixBytes + len(path)
			r := &requests[len(requests)-1]
			set := r.Watches
			paths := [listCount]*[]string{&set.Data, &set.Exist, &set.Children, &set.Persistent, &set.Recursive}[l]
			*paths = append(*paths, path)
			if l >= persistentList {
				r.Op = zk.OpSetWatches2 // only when needed, as servers before 3.6 lack it
			}
		}
	}
	return requests
}

// distinct drops repeats in place, and keeps the order.
func distinct(watchers []*Watcher) []*Watcher {
	if len(watchers) < 2 {
		return watchers
	}
	seen := make(map[*Watcher]bool)
	return slices.DeleteFunc(watchers, func(w *Watcher) bool {
		repeat := seen[w]
		seen[w] = true
		return repeat
	})
}
