package workloads

import (
	"bytes"
	"context"

	"github.com/zabotage/zabotage/zk"
)

var setKind = Kind{
	Name:        "set",
	Description: "creates nodes that are never deleted, so that every server must end with all of them",
	Clients:     3, Rate: 8,
	New: stateless(runSet),
}

// maxPadding makes some elements large enough to straddle the blocks of a log or a snapshot.
const maxPadding = 2000

// remembered is how many of its latest elements a client may come back to.
const remembered = 1000

func runSet(ctx context.Context, w *Worker) {
	var attempted []string
	for w.Next(ctx) {
		switch roll := w.Rand.IntN(10); {
		case roll == 0 && len(attempted) > 0:
			// This is refused, unless the first attempt was undecided and came to nothing.
			w.try(ctx, w.create(pick(w, attempted), zk.Persistent), nil)
		case roll == 1 && len(attempted) > 0:
			w.try(ctx, get(pick(w, attempted)), nil)
		default:
			creates := make([]zk.Request, 1+w.Rand.IntN(2)*w.Rand.IntN(4))
			for i := range creates {
				creates[i] = w.element()
				attempted = append(attempted, creates[i].Path)
			}
			w.pipeline(ctx, creates...)
			attempted = attempted[max(len(attempted)-remembered, 0):]
		}
	}
}

// element is the create of a node that is named after its payload.
func (w *Worker) element() zk.Request {
	create := w.create("", zk.Persistent)
	create.Path = w.Root + "/e" + string(create.Data)
	if w.oneIn(50) {
		create.Data = append(create.Data, bytes.Repeat([]byte{'~'}, w.Rand.IntN(maxPadding))...)
	}
	return create
}
