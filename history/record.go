package history

import (
	"iter"
	"time"
)

// RecordType says what a Record is about, and so which of its fields are set.
type RecordType uint8

// The types of record. Later releases may add more, so ignore any that you do not know.
const (
	ConnectRecord    RecordType = iota + 1 // Conn
	DisconnectRecord                       // Conn, now with Closed
	SendRecord                             // Conn, and Op with the Outcome Unknown
	ReplyRecord                            // Conn, and the same Op as in its SendRecord, now with the reply
	EventRecord                            // Conn and Event
	NoteRecord                             // Note
	FaultRecord                            // Fault
	FaultEndRecord                         // the same Fault, now with its end
	RoleRecord                             // Role
	IncidentRecord                         // Incident
	HealedRecord                           //
	EndRecord                              // Complete and CutAt. It is the last, even of a file that is cut short
	RejectionRecord                        // Rejection
	StallRecord                            // Stall
)

// Record is one thing that happened in a run. A history is its header, and then records in order of time.
//
// What a record points to is never reused, so it may be kept. It must not be
// changed, and only a later record about the same thing changes it.
type Record struct {
	Type RecordType
	At   time.Duration
	// ID is the index that the Op, Event or Fault has in a History.
	ID        int
	Conn      *Conn
	Op        *Op
	Event     *Event
	Note      *Note
	Fault     *Fault
	Role      *RoleChange
	Incident  *Incident
	Rejection *Rejection
	Stall     *Stall
	// Complete and CutAt are as in History.
	Complete bool
	CutAt    int
}

// Append grows a history by its next record.
func (h *History) Append(r Record) {
	h.End = r.At
	switch r.Type {
	case ConnectRecord:
		h.Conns = append(h.Conns, *r.Conn)
	case DisconnectRecord:
		h.Conns[r.Conn.ID].Closed = r.At
	case SendRecord:
		if len(h.Ops) == cap(h.Ops) {
			// Ops are large, and append would copy each of them five times over.
			h.Ops = append(make([]Op, 0, max(256, 2*len(h.Ops))), h.Ops...)
		}
		h.Ops = append(h.Ops, *r.Op)
	case ReplyRecord:
		h.Ops[r.ID] = *r.Op
	case EventRecord:
		h.Events = append(h.Events, *r.Event)
	case NoteRecord:
		h.Notes = append(h.Notes, *r.Note)
	case FaultRecord:
		h.Faults = append(h.Faults, *r.Fault)
	case FaultEndRecord:
		h.Faults[r.ID] = *r.Fault
	case RoleRecord:
		h.Roles = append(h.Roles, *r.Role)
	case IncidentRecord:
		h.Incidents = append(h.Incidents, *r.Incident)
	case StallRecord:
		h.Stalls = append(h.Stalls, *r.Stall)
	case RejectionRecord:
		h.Rejections = append(h.Rejections, *r.Rejection)
	case HealedRecord:
		h.Healed = r.At
	case EndRecord:
		h.Complete, h.CutAt = r.Complete, r.CutAt
	}
}

// Records plays a history again, as a Reader would give it from the file that Write makes.
func (h *History) Records() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		// These are copies, which do not know yet how they end.
		conns, faults, ops := make([]Conn, len(h.Conns)), make([]Fault, len(h.Faults)), map[int]*Op{}
		for _, next := range entries(h) {
			i, r := next.index, Record{Type: next.kind, At: next.at}
			switch next.kind {
			case ConnectRecord:
				conns[i] = h.Conns[i]
				r.Conn, conns[i].Closed = &conns[i], 0
			case DisconnectRecord:
				r.Conn, conns[i].Closed = &conns[i], r.At
			case SendRecord:
				op := &h.Ops[i]
				ops[i] = &Op{ID: i, Conn: op.Conn, Call: op.Call, Request: op.Request}
				r.ID, r.Op, r.Conn = i, ops[i], &conns[op.Conn]
			case ReplyRecord:
				*ops[i] = h.Ops[i]
				r.ID, r.Op, r.Conn = i, ops[i], &conns[ops[i].Conn]
				delete(ops, i)
			case EventRecord:
				r.ID, r.Event, r.Conn = i, &h.Events[i], &conns[h.Events[i].Conn]
			case NoteRecord:
				r.Note = &h.Notes[i]
			case FaultRecord:
				faults[i] = h.Faults[i]
				r.ID, r.Fault, faults[i].End = i, &faults[i], 0
			case FaultEndRecord:
				r.ID, r.Fault, faults[i] = i, &faults[i], h.Faults[i]
			case RoleRecord:
				r.Role = &h.Roles[i]
			case IncidentRecord:
				r.Incident = &h.Incidents[i]
			case StallRecord:
				r.Stall = &h.Stalls[i]
			case RejectionRecord:
				r.Rejection = &h.Rejections[i]
			}
			if !yield(r) {
				return
			}
		}
		yield(Record{Type: EndRecord, At: h.End, Complete: h.Complete, CutAt: h.CutAt})
	}
}
