package history

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/zabotage/zabotage/zk"
)

// record turns a line into a record, if it fits the lines before it.
func (r *Reader) record(l *line) (Record, error) {
	switch {
	case r.ended:
		return Record{}, errors.New("a record follows the end of the history")
	case l.At < r.now:
		return Record{}, fmt.Errorf("time goes back, from %d to %d", r.now, l.At)
	}
	r.now = l.At
	switch l.Type {
	case lineSend:
		return r.decodeRequest(l)
	case lineReply:
		return r.decodeReply(l)
	case lineEvent:
		return r.decodeEvent(l)
	case lineConnect:
		return r.decodeConn(l)
	case lineDisconnect:
		if err := known("connection", l.Conn, len(r.conns)); err != nil {
			return Record{}, err
		}
		return r.disconnect(l.At, *l.Conn), nil
	case lineNote:
		return Record{Type: NoteRecord, At: l.At, Note: l.Note}, required(l.Note, l.Type)
	case lineFault:
		return r.startFault(l.At, l.Fault), required(l.Fault, l.Type)
	case lineRole:
		return Record{Type: RoleRecord, At: l.At, Role: l.Role}, required(l.Role, l.Type)
	case lineIncident:
		return Record{Type: IncidentRecord, At: l.At, Incident: l.Incident}, required(l.Incident, l.Type)
	case lineStall:
		return Record{Type: StallRecord, At: l.At, Stall: l.Stall}, required(l.Stall, l.Type)
	case lineRejected:
		return Record{Type: RejectionRecord, At: l.At, Rejection: l.Rejected}, required(l.Rejected, l.Type)
	case lineFaultEnd:
		if err := cmp.Or(known("fault", l.ID, len(r.faults)), required(l.Fault, lineFault)); err != nil {
			return Record{}, err
		}
		return r.endFault(l.At, *l.ID, l.Fault.TookEffect, l.Fault.Evidence), nil
	case lineHealed:
		return Record{Type: HealedRecord, At: l.At}, nil
	case lineEnd:
		r.ended = true
		return Record{Type: EndRecord, At: l.At, Complete: l.Complete}, nil
	}
	return Record{}, fmt.Errorf("unexpected type of record %.40q", l.Type)
}

func required[T any](value *T, field string) error {
	if value == nil {
		return fmt.Errorf("the record lacks its %q", field)
	}
	return nil
}

func known(what string, id *int, count int) error {
	if id == nil {
		return fmt.Errorf("the record names no %s", what)
	}
	if *id < 0 || *id >= count {
		return fmt.Errorf("no earlier line has %s %d", what, *id)
	}
	return nil
}

func (r *Reader) decodeConn(l *line) (Record, error) {
	switch c := l.Connect; {
	case c == nil:
		return Record{}, required(c, l.Type)
	case c.ID != len(r.conns):
		return Record{}, fmt.Errorf("connection %d comes where %d should: a line is missing or repeated", c.ID, len(r.conns))
	case c.Client.Workload < Harness || c.Client.Workload >= len(r.header.Workloads):
		return Record{}, fmt.Errorf("the header has no workload %d", c.Client.Workload)
	}
	return r.connect(l.At, l.Connect), nil
}

func (r *Reader) decodeRequest(l *line) (Record, error) {
	if l.ID == nil || *l.ID != r.ops {
		return Record{}, fmt.Errorf("request %d should come here: a line is missing or repeated", r.ops)
	}
	if err := known("connection", l.Conn, len(r.conns)); err != nil {
		return Record{}, err
	}
	request, err := l.request()
	return r.send(l.At, *l.Conn, request), err
}

func (r *Reader) decodeReply(l *line) (Record, error) {
	if err := known("request", l.ID, r.ops); err != nil {
		return Record{}, err
	}
	op := r.unanswered[*l.ID]
	if op == nil {
		return Record{}, fmt.Errorf("request %d already has a reply", *l.ID)
	}
	reply, err := l.reply()
	if err == nil && reply.Op != op.Request.Op {
		err = fmt.Errorf("request %d is a %v, but this answers a %v", op.ID, op.Request.Op, reply.Op)
	}
	return r.reply(l.At, op, reply), err
}

func (r *Reader) decodeEvent(l *line) (Record, error) {
	if err := known("connection", l.Conn, len(r.conns)); err != nil {
		return Record{}, err
	}
	kind, err := eventNames.parse(l.Event)
	e := zk.Event{Type: kind, State: zk.SyncConnected, Path: l.Path, Zxid: zk.Zxid(l.Zxid)}
	if l.State != nil {
		e.State = *l.State
	}
	return r.event(l.At, *l.Conn, e), err
}
