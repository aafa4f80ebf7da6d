package store

import (
	"cmp"
	"slices"

	"github.com/zabotage/zabotage/zk"
)

// sessionTable keeps the sessions in one slice, so that a freeze is one copy.
type sessionTable struct {
	list []Session
	byID map[zk.SessionID]*sessionEntry
	sum  uint64
}

type sessionEntry struct {
	position   int
	ephemerals map[slot]struct{}
}

func (e *sessionEntry) own(at slot) {
	if e.ephemerals == nil {
		e.ephemerals = map[slot]struct{}{}
	}
	e.ephemerals[at] = struct{}{}
}

// put adds a session, or replaces the one that has its id.
func (t *sessionTable) put(s Session) {
	t.sum += sessionHash(&s)
	if entry := t.byID[s.ID]; entry != nil {
		t.sum -= sessionHash(&t.list[entry.position])
		t.list[entry.position] = s
		return
	}
	t.byID[s.ID] = &sessionEntry{position: len(t.list)}
	t.list = append(t.list, s)
}

func (t *sessionTable) remove(id zk.SessionID) {
	position, last := t.byID[id].position, len(t.list)-1
	t.sum -= sessionHash(&t.list[position])
	t.list[position] = t.list[last]
	t.byID[t.list[last].ID].position = position
	t.list = t.list[:last]
	delete(t.byID, id)
}

func sortedSessions(list []Session) []Session {
	list = slices.Clone(list)
	slices.SortFunc(list, func(a, b Session) int { return cmp.Compare(a.ID, b.ID) })
	return list
}

// Session returns an open session.
func (s *Store) Session(id zk.SessionID) (Session, bool) {
	if entry := s.sessions.byID[id]; entry != nil {
		return s.sessions.list[entry.position], true
	}
	return Session{}, false
}

// Sessions lists the open sessions by id.
func (s *Store) Sessions() []Session { return sortedSessions(s.sessions.list) }

// Ephemerals lists the paths of a session's ephemeral nodes, sorted.
func (s *Store) Ephemerals(id zk.SessionID) []string {
	entry := s.sessions.byID[id]
	if entry == nil {
		return nil
	}
	paths := make([]string, 0, len(entry.ephemerals))
	for at := range entry.ephemerals {
		paths = append(paths, s.tree.path(at))
	}
	slices.Sort(paths)
	return paths
}
