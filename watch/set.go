package watch

import (
	"github.com/zabotage/zabotage/internal/must"
)

// set holds the watches of one kind. Adding or removing one takes constant time.
type set struct {
	byPath map[string][]Watcher
	// byWatcher gives each watch's position in its list in byPath.
	byWatcher map[Watcher]map[string]int
	count     int
	// lengths counts watches by the length of their path, in the recursive set
	// only. It spares hashing every ancestor of a deep path.
	lengths map[int]int
}

func (s *set) has(w Watcher, path string) bool {
	_, ok := s.byWatcher[w][path]
	return ok
}

func (s *set) add(w Watcher, path string) {
	if s.has(w, path) {
		return
	}
	if s.byPath == nil {
		s.byPath, s.byWatcher = map[string][]Watcher{}, map[Watcher]map[string]int{}
	}
	if s.byWatcher[w] == nil {
		s.byWatcher[w] = map[string]int{}
	}
	watchers := s.byPath[path]
	s.byWatcher[w][path] = len(watchers)
	s.byPath[path] = append(watchers, w)
	s.tally(path, 1)
}

func (s *set) remove(w Watcher, path string) bool {
	position, ok := s.byWatcher[w][path]
	if !ok {
		return false
	}
	watchers := s.byPath[path]
	if last := len(watchers) - 1; last == 0 {
		delete(s.byPath, path)
	} else {
		watchers[position] = watchers[last]
		s.byWatcher[watchers[last]][path] = position
		s.byPath[path] = watchers[:last]
	}
	delete(s.byWatcher[w], path)
	s.tally(path, -1)
	return true
}

func (s *set) removeWatcher(w Watcher) {
	for path := range s.byWatcher[w] {
		s.remove(w, path)
	}
	delete(s.byWatcher, w)
}

// take moves the watchers of path to dst.
func (s *set) take(dst []Watcher, path string) []Watcher {
	watchers := s.byPath[path]
	if len(watchers) == 0 {
		return dst
	}
	for _, w := range watchers {
		delete(s.byWatcher[w], path)
	}
	delete(s.byPath, path)
	s.tally(path, -len(watchers))
	return append(dst, watchers...)
}

// covering appends the watchers of path and of each of its ancestors.
func (s *set) covering(dst []Watcher, path string) []Watcher {
	if s.count == 0 {
		return dst
	}
	for end := 1; end <= len(path); end++ {
		if (end == 1 || end == len(path) || path[end] == '/') && s.lengths[end] > 0 {
			dst = append(dst, s.byPath[path[:end]]...)
		}
	}
	return dst
}

func (s *set) tally(path string, change int) {
	s.count += change
	must.Hold(s.count >= len(s.byPath) && (s.count == 0) == (len(s.byPath) == 0), "each path in a set has a watcher, and each watch is counted")
	if s.lengths == nil {
		return
	}
	if s.lengths[len(path)] += change; s.lengths[len(path)] == 0 {
		delete(s.lengths, len(path))
	}
}
