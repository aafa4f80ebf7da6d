package workloads

import (
	"context"
	"maps"
	"slices"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/client/recipes"
	"github.com/zabotage/zabotage/history"
)

var sequencerKind = Kind{
	Name:        "sequencer",
	Description: "unique, rising ids from sequential nodes",
	Clients:     4, Rate: 20, Needs: recipesNeed,
	Unit:   history.Unit{Name: "id handed out", Note: noteID},
	New:    stateless(runSequencer),
	Checks: []checker.Check{noteCheck("sequencer", []checker.Rule{duplicateID, idOutOfOrder}, []string{"sequencer"}, "ids", judgeIDs)},
}

const (
	noteAsked = "asked" // the client is about to ask for an id
	noteID    = "id"    // Number is the id that it got
)

var (
	duplicateID  = checker.Rule{Name: "duplicate-id", Promise: "No id is handed out twice."}
	idOutOfOrder = checker.Rule{Name: "id-out-of-order", Promise: "An id is higher than every id that any client had before it was asked for."}
)

func runSequencer(ctx context.Context, w *Worker) {
	for w.Next(ctx) {
		if w.oneIn(30) {
			w.dropSoon()
		}
		w.Note(history.Note{Kind: noteAsked})
		if id, err := recipes.NextID(ctx, w.session, w.Root); err == nil {
			w.Note(history.Note{Kind: noteID, Path: w.Root, Number: id})
		}
	}
}

// judgeIDs relies on the notes being in order of time.
func judgeIDs(c *noteCase) noteJudge {
	owners := map[int64]int{}
	highest := int64(-1)
	// floors is the highest id that anyone had when each client asked, until it gets its own.
	floors := map[int]int64{}
	return noteJudge{
		note: func(note claim) {
			who, id := note.Client.ID, note.Number
			if note.Kind == noteAsked {
				floors[who] = highest
			}
			if note.Kind != noteID {
				return
			}
			c.covered++
			if owner, taken := owners[id]; taken {
				c.flag(duplicateID, note, "client %d got the id %d, which client %d already had", who, id, owner)
			} else if id < floors[who] {
				c.flag(idOutOfOrder, note, "client %d got the id %d, though it asked after client %d had got %d", who, id, owners[floors[who]], floors[who])
			}
			owners[id], highest = who, max(highest, id)
			delete(floors, who)
		},
		// An id below every floor is out of order, whether or not it was also handed out before.
		settled: func() {
			const remembered = 10_000
			oldest := slices.Min(append(slices.Collect(maps.Values(floors)), highest-remembered))
			maps.DeleteFunc(owners, func(id int64, _ int) bool { return id < oldest })
		},
	}
}
