package workloads

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/client/recipes"
	"github.com/zabotage/zabotage/history"
)

var discoveryKind = Kind{
	Name:        "discovery",
	Description: "members register, change their data, leave and die, while others follow the directory",
	Clients:     5, Rate: 20, Needs: recipesNeed,
	Unit: history.Unit{Name: "view delivered", Note: noteFollowed},
	New:  func(Setup) Workload { return new(discovery) },
	Checks: []checker.Check{
		noteCheck("discovery", []checker.Rule{missingMember, deadMember}, []string{"discovery"}, "final views", judgeViews),
	},
}

// Each of these notes' Values is one member: its path, "=" and its data.
const (
	noteMember   = "member"   // the client was a member when the work ended
	noteSurvived = "survived" // and it still was after every follower had noted its view
	noteView     = "view"     // the members that a follower was left with
)

// noteFollowed says that a follower got a new view.
const noteFollowed = "followed"

var (
	missingMember = checker.Rule{Name: "missing-member", Promise: "Once faults are healed, every view comes to show each live member with its latest data."}
	deadMember    = checker.Rule{Name: "dead-member", Promise: "Once faults are healed, every view drops the members that left or died."}
)

type discovery struct {
	mu sync.Mutex
	// live is the members as the work ended. It tells followers when to stop waiting.
	live []recipes.Member
}

func describe(m recipes.Member) string { return m.Path + "=" + string(m.Data) }

func (d *discovery) Run(ctx context.Context, w *Worker) {
	w.useShortSessions()
	if w.Index%2 == 0 {
		d.serve(ctx, w)
	} else {
		(&follower{Worker: w, discovery: d}).run(ctx)
	}
}

// serve finishes each recipe that it starts, even after the work has ended, and so always knows where it stands.
func (d *discovery) serve(ctx context.Context, w *Worker) {
	var (
		hold  *recipes.Hold
		owner *client.Client
		data  []byte
	)
	for w.Next(ctx) {
		if w.oneIn(15) {
			w.dropSoon()
		}
		var err error
		switch roll := w.Rand.IntN(20); {
		case hold == nil || owner != w.session:
			owner, data = w.session, w.Payload()
			hold, err = recipes.Register(w.crew.overtime, owner, w.Root, data)
		case roll == 0:
			w.session.Detach()
		case roll == 1:
			w.freeze(ctx)
		case roll < 6:
			hold, err = nil, hold.Release(w.crew.overtime)
		default:
			data = w.Payload()
			err = hold.Update(w.crew.overtime, data)
		}
		if err != nil {
			w.session.Detach()
		}
	}
	if hold == nil || owner.Err() != nil {
		return
	}
	member := recipes.Member{Path: hold.Path, Data: data}
	d.mu.Lock()
	d.live = append(d.live, member)
	d.mu.Unlock()
	w.Note(history.Note{Kind: noteMember, Path: hold.Path, Values: []string{describe(member)}})
	w.Settle()
	if ctx, ok := w.Settle(); ok && hold.Confirm(ctx) == nil {
		w.Note(history.Note{Kind: noteSurvived, Path: hold.Path, Values: []string{describe(member)}})
	}
}

type follower struct {
	*Worker
	discovery *discovery
	owner     *client.Client // the session that directory was made on
	directory *recipes.Directory
	view      []string
}

func (f *follower) run(ctx context.Context) {
	for f.Next(ctx) {
		f.receive(ctx)
	}
	if _, ok := f.Settle(); !ok {
		return
	}
	for ctx = f.crew.overtime; f.revive(ctx) == nil && !f.converged(ctx); {
		// The wait is cut short now and then, as a member that dies unseen changes no view.
		round, cancel := f.gate.WithTimeout(ctx, 10*f.Tick)
		if !f.receive(round) {
			f.Sleep(round, f.Tick)
		}
		cancel()
	}
	if f.running.life.Err() == nil {
		f.Note(history.Note{Kind: noteView, Path: f.Root, Values: f.view})
		f.Settle()
	}
}

func (f *follower) receive(ctx context.Context) bool {
	if f.owner != f.session {
		f.owner, f.directory = f.session, recipes.Follow(f.session, f.Root)
	}
	members, err := f.directory.Next(ctx)
	if err != nil {
		return false
	}
	f.Note(history.Note{Kind: noteFollowed})
	f.view = nil
	for _, member := range members {
		f.view = append(f.view, describe(member))
	}
	return true
}

// converged reports whether the view is the live members, less any whose session has since expired.
func (f *follower) converged(ctx context.Context) bool {
	f.discovery.mu.Lock()
	live := f.discovery.live
	f.discovery.mu.Unlock()
	shown := 0
	for _, member := range live {
		if slices.Contains(f.view, describe(member)) {
			shown++
		} else if there, _, err := f.session.Exists(ctx, member.Path, nil); there || err != nil {
			return false
		}
	}
	return shown == len(f.view)
}

func judgeViews(c *noteCase) noteJudge {
	wasMember := map[string]bool{}
	var survivors, views []claim
	return noteJudge{
		note: func(note claim) {
			switch note.Kind {
			case noteMember:
				wasMember[note.Path] = true
			case noteSurvived:
				survivors = append(survivors, note)
			case noteView:
				views = append(views, note)
			}
		},
		ended: func() {
			for _, view := range views {
				judgeView(c, view, survivors, wasMember)
			}
		},
	}
}

func judgeView(c *noteCase, view claim, survivors []claim, wasMember map[string]bool) {
	c.covered++
	for _, survivor := range survivors {
		if !slices.Contains(view.Values, survivor.Values[0]) {
			c.late(missingMember, view, "follower %d was left with the view %q, without the live member %s", view.Client.ID, view.Values, survivor.Values[0])
		}
	}
	for _, member := range view.Values {
		if node, _, _ := strings.Cut(member, "="); !wasMember[node] {
			c.late(deadMember, view, "follower %d was left with %s in its view, though that member had left or died", view.Client.ID, node)
		}
	}
}
