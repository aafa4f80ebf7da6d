package search

import (
	"math"
	"sort"
	"strings"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// notes is what the search knows of one node.
type notes struct {
	roundNotes
	reaper, flicker *candidate
	log             *sessionLog // of a session

	// The rest is all that is left of the past.
	lastSighting Sighting
	lastWrite    *history.Op
	// doubted is the last zxid at which a candidate could have changed the node, and sequentialsDoubted any sequential child.
	doubted, sequentialsDoubted zk.Zxid
	// countsGuessed is set while the node's cversion rests on hidden changes that no Stat has confirmed.
	countsGuessed bool
}

type roundNotes struct {
	touched bool
	// writers are the candidates that could change this node, and sequentials
	// those that could change a sequential child whose name is not known.
	writers, sequentials []writer
	// sightings are the steps whose reply settles this node. listings name its children, and numberings say how many it has ever had.
	sightings            []sighting
	listings, numberings []int32
	// changes index the trail, once the search is over.
	changes []int32
	// taken is the czxid, mzxid and pzxid last found to be those of answered writes.
	taken [3]zk.Zxid
	held  frontier
	// blind is where sightings do not tell which of several candidates changed the node.
	blind []stretch
}

// sighting is a step after which a node's state is known. stat is nil if the reply had none.
type sighting struct {
	step int32
	// reveals is what it shows, or replaces, that a Stat does not: the data, the ACL, the kind.
	reveals model.Aspect
	stat    *zk.Stat
}

// nowhere is after every step.
const nowhere = math.MaxInt32

var blank = notes{roundNotes: roundNotes{held: nothingHeld}}

// notesOf is for reading only. To write, use Search.note.
func notesOf(n *model.Node) *notes {
	if notes, ok := n.Notes.(*notes); ok {
		return notes
	}
	return &blank
}

func (s *Search) note(n *model.Node) *notes {
	if n.Notes == nil {
		n.Notes = new(blank)
	}
	notes := notesOf(n)
	if !notes.touched {
		notes.touched, s.touched = true, append(s.touched, n)
	}
	return notes
}

// reset keeps the room of a busy node's lists, which the next round will fill again.
func (n *notes) reset() {
	const busy = 256
	sightings, changes := n.sightings, n.changes
	if n.roundNotes = blank.roundNotes; len(sightings) >= busy {
		clear(sightings)
		n.sightings, n.changes = sightings[:0], changes[:0]
	}
}

// sightingAfter counts the sightings up to a step, and so indexes the next.
func (n *notes) sightingAfter(step int32) int {
	return sort.Search(len(n.sightings), func(i int) bool { return n.sightings[i].step > step })
}

// writer says how a candidate could change one node.
type writer struct {
	*candidate
	aspects model.Aspect
	event   zk.EventType
	prefix  string // among sequentials: how the child's path starts
}

// eachWriter visits the ways in which candidates could change a node.
func eachWriter(n *model.Node, visit func(*writer)) {
	writers := notesOf(n).writers
	for i := range writers {
		visit(&writers[i])
	}
	if n.Parent == nil {
		return
	}
	writers = notesOf(n.Parent).sequentials
	for i := range writers {
		if w := &writers[i]; len(n.Path) == len(w.prefix)+model.SequenceDigits && strings.HasPrefix(n.Path, w.prefix) {
			visit(w)
		}
	}
}
