package history

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/zabotage/zabotage/zk"
)

// encoder writes lines and keeps the first error. A nil encoder writes nothing.
type encoder struct {
	w    *bufio.Writer
	line line
	err  error
}

func newEncoder(w io.Writer, header Header) *encoder {
	e := &encoder{w: bufio.NewWriterSize(w, 64<<10)}
	header.Format = Format
	e.write(line{Type: lineHeader, Header: &header})
	return e
}

func (e *encoder) write(l line) {
	if e == nil || e.err != nil {
		return
	}
	e.line = l
	text, err := json.Append(e.w.AvailableBuffer(), &e.line, json.SortMapKeys)
	if err == nil {
		_, err = e.w.Write(append(text, '\n'))
	}
	e.err = err
}

func (e *encoder) flush() error {
	if e == nil {
		return nil
	}
	if e.err == nil {
		e.err = e.w.Flush()
	}
	return e.err
}

func (e *encoder) send(at time.Duration, id, conn int, r *zk.Request) {
	if e != nil {
		e.write(line{Type: lineSend, At: at, ID: new(id), Conn: new(conn), message: requestMessage(r)})
	}
}

func (e *encoder) reply(at time.Duration, id int, r *zk.Reply) {
	if e != nil {
		e.write(line{Type: lineReply, At: at, ID: new(id), message: replyMessage(r)})
	}
}

func (e *encoder) event(at time.Duration, conn int, event zk.Event) {
	if e == nil {
		return
	}
	l := line{Type: lineEvent, At: at, Conn: new(conn), Event: event.Type.String()}
	l.Path, l.Zxid = event.Path, hex(event.Zxid)
	if event.State != zk.SyncConnected {
		l.State = new(event.State)
	}
	e.write(l)
}

// entry is a record still to be played. Those of one instant go by rank, which
// puts a thing's start before its end, and then by order.
type entry struct {
	at          time.Duration
	rank, order int
	kind        RecordType
	index       int
}

// Write saves a history in the form that a Recorder streams.
func Write(w io.Writer, h *History) error {
	e := newEncoder(w, h.Header)
	for r := range h.Records() {
		e.record(r)
	}
	return e.flush()
}

func (e *encoder) record(r Record) {
	switch r.Type {
	case SendRecord:
		e.send(r.At, r.ID, r.Op.Conn, &r.Op.Request)
	case ReplyRecord:
		e.reply(r.At, r.ID, &r.Op.Reply)
	case EventRecord:
		e.event(r.At, r.Event.Conn, r.Event.Event)
	case ConnectRecord:
		e.write(line{Type: lineConnect, At: r.At, Connect: r.Conn})
	case DisconnectRecord:
		e.write(line{Type: lineDisconnect, At: r.At, Conn: new(r.Conn.ID)})
	case NoteRecord:
		e.write(line{Type: lineNote, At: r.At, Note: r.Note})
	case FaultRecord:
		e.write(line{Type: lineFault, At: r.At, Fault: r.Fault})
	case FaultEndRecord:
		e.write(line{Type: lineFaultEnd, At: r.At, ID: new(r.ID), Fault: r.Fault})
	case RoleRecord:
		e.write(line{Type: lineRole, At: r.At, Role: r.Role})
	case IncidentRecord:
		e.write(line{Type: lineIncident, At: r.At, Incident: r.Incident})
	case StallRecord:
		e.write(line{Type: lineStall, At: r.At, Stall: r.Stall})
	case RejectionRecord:
		e.write(line{Type: lineRejected, At: r.At, Rejected: r.Rejection})
	case HealedRecord:
		e.write(line{Type: lineHealed, At: r.At})
	case EndRecord:
		e.write(line{Type: lineEnd, At: r.At, Complete: r.Complete})
	}
}

// entries puts everything in a history in order of time.
func entries(h *History) []entry {
	all := make([]entry, 0, 2*len(h.Ops)+len(h.Events))
	for i, c := range h.Conns {
		all = append(all, entry{c.Opened, 0, i, ConnectRecord, i})
		if c.Closed != 0 {
			all = append(all, entry{c.Closed, 3, i, DisconnectRecord, i})
		}
	}
	for i := range h.Ops {
		op := &h.Ops[i]
		all = append(all, entry{op.Call, 1, i, SendRecord, i})
		if op.Answered() {
			all = append(all, entry{max(op.Call, op.Return), 2, op.Seq, ReplyRecord, i})
		}
	}
	for i, event := range h.Events {
		all = append(all, entry{event.At, 2, event.Seq, EventRecord, i})
	}
	for i, f := range h.Faults {
		all = append(all, entry{f.Start, 4, i, FaultRecord, i})
		if f.End != 0 {
			all = append(all, entry{f.End, 5, i, FaultEndRecord, i})
		}
	}
	all = appendInOrder(all, NoteRecord, h.Notes, func(n Note) time.Duration { return n.At })
	all = appendInOrder(all, RoleRecord, h.Roles, func(r RoleChange) time.Duration { return r.At })
	all = appendInOrder(all, IncidentRecord, h.Incidents, func(i Incident) time.Duration { return i.At })
	all = appendInOrder(all, StallRecord, h.Stalls, func(s Stall) time.Duration { return s.Until })
	all = appendInOrder(all, RejectionRecord, h.Rejections, func(r Rejection) time.Duration { return r.At })
	if h.Healed != 0 {
		all = append(all, entry{h.Healed, 7, 0, HealedRecord, 0})
	}
	slices.SortStableFunc(all, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.at, b.at), a.rank-b.rank, a.order-b.order)
	})
	return all
}

// appendInOrder keeps records in their order, though some may be dated earlier than they were recorded.
func appendInOrder[T any](all []entry, kind RecordType, records []T, at func(T) time.Duration) []entry {
	var latest time.Duration
	for i, record := range records {
		latest = max(latest, at(record))
		all = append(all, entry{latest, 6, i, kind, i})
	}
	return all
}
