package result

import (
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/outage"
)

// Tally is New for a history that comes a record at a time. Its memory grows with the faults, and not with the operations.
type Tally struct {
	// outline has only the header, the faults and the end.
	outline history.History
	writes  *outage.Finder
	leaders int
	roles   map[int]history.RoleChange
}

// NewTally starts with a history's header.
func NewTally(header history.Header) *Tally {
	return &Tally{outline: history.History{Header: header}, writes: outage.OfWrites(header.Tick), roles: map[int]history.RoleChange{}}
}

// Add takes the next record.
func (t *Tally) Add(r history.Record) {
	t.writes.Add(r)
	switch r.Type {
	case history.FaultRecord, history.FaultEndRecord, history.EndRecord:
		t.outline.Append(r)
	case history.RoleRecord:
		t.countLeader(*r.Role)
	}
}

// countLeader cannot count epochs, since an ensemble that lost its data uses them again.
func (t *Tally) countLeader(change history.RoleChange) {
	// A leader that was out of sight for a while has not been elected anew.
	if change.Role == "unreachable" {
		return
	}
	if before := t.roles[change.Node]; change.Role == "leader" && (before.Role != "leader" || before.Epoch != change.Epoch) {
		t.leaders++
	}
	t.roles[change.Node] = change
}

// Run joins a judgement with what the records told. Call it after the EndRecord.
func (t *Tally) Run(judgement checker.Report) *Run {
	h := &t.outline
	faults := faultsOf(h, t.writes)
	var longest time.Duration
	for _, o := range t.writes.Found {
		longest = max(longest, o.Length())
	}
	return &Run{
		Format: Format, Report: judgement, Nodes: h.Header.Nodes, Seconds: seconds(h.End),
		Faults: faults, WriteOutage: seconds(longest), Downtime: downtimeByKind(measured(h, faults)), Elections: max(t.leaders-1, 0), Build: ThisBuild(),
	}
}
