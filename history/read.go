package history

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/segmentio/encoding/json"

	"github.com/zabotage/zabotage/zk"
)

const (
	// maxLine is far above the largest frame that servers are configured to take.
	maxLine = 256 << 20
	// maxDepth is how deeply a line may nest. The format itself needs six levels.
	maxDepth = 32
)

// ReadFile reads a history file, which is compressed if its name ends in .zst.
func ReadFile(path string) (*History, error) {
	sends := 0
	// Counting first lets the operations, which are most of the memory, be allocated once.
	_ = withFile(path, func(r io.Reader) error {
		for lines := newScanner(r); lines.Scan(); {
			if bytes.HasPrefix(lines.Bytes(), []byte(`{"type":"send"`)) {
				sends++
			}
		}
		return nil // the second pass reports errors, with their line
	})
	d := &decoder{}
	if sends > 0 {
		d.Ops = make([]Op, 0, sends)
	}
	if err := withFile(path, d.read); err != nil {
		return nil, err
	}
	return &d.History, nil
}

func withFile(path string, use func(io.Reader) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	var r io.Reader = f
	if strings.HasSuffix(strings.ToLower(path), ".zst") {
		z, err := zstd.NewReader(f)
		if err != nil {
			return err
		}
		defer z.Close()
		r = z
	}
	if err := use(r); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Read reads a history. One that stops short, even in the middle of a line, is
// returned as far as it goes, with CutAt set. Any other damage is an error that names the line.
func Read(r io.Reader) (*History, error) {
	d := &decoder{}
	if err := d.read(r); err != nil {
		return nil, err
	}
	return &d.History, nil
}

// newScanner splits lines and keeps their ends, by which a torn last line is known.
func newScanner(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.IndexByte(data, '\n'); i >= 0 {
			return i + 1, data[:i+1], nil
		}
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	return lines
}

type decoder struct {
	builder
	line           line
	started, ended bool
}

func (d *decoder) read(r io.Reader) error {
	number := 0
	lines := newScanner(r)
	for lines.Scan() {
		number++
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		err := d.parse(text)
		if err != nil && d.started && !d.ended && !bytes.HasSuffix(lines.Bytes(), []byte("\n")) {
			break // torn
		}
		if err == nil {
			err = d.add(&d.line)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: longer than the limit of %d MiB", number+1, maxLine>>20)
	case err != nil && (d.ended || !errors.Is(err, io.ErrUnexpectedEOF)):
		return fmt.Errorf("line %d: %w", number+1, err)
	case !d.started:
		return errors.New("line 1: the history is empty")
	case !d.ended:
		d.CutAt = number
	}
	return nil
}

func (d *decoder) parse(text []byte) error {
	if tooDeep(text) {
		return fmt.Errorf("nested more than %d levels deep", maxDepth)
	}
	if !d.started {
		// A newer format may give any other field another shape.
		var first struct{ Header struct{ Format int } }
		if json.Unmarshal(text, &first) == nil && first.Header.Format > Format {
			return fmt.Errorf("the history has format %d, and this zabotage reads up to format %d: use a newer one", first.Header.Format, Format)
		}
	}
	d.line = line{}
	rest, err := json.Parse(text, &d.line, json.DisallowUnknownFields|json.DontMatchCaseInsensitiveStructFields)
	if err == nil && len(rest) > 0 {
		err = errors.New("more text follows the record")
	}
	if err != nil {
		return fmt.Errorf("not a history record: %w", err)
	}
	return nil
}

// tooDeep keeps a hostile line from overflowing the JSON parser's stack.
func tooDeep(text []byte) bool {
	if len(text) < 1024 {
		return false
	}
	for tokens := json.NewTokenizer(text); tokens.Next(); {
		if tokens.Depth > maxDepth {
			return true
		}
	}
	return false
}

func (d *decoder) add(l *line) error {
	switch {
	case !d.started:
		if l.Type != lineHeader || l.Header == nil || l.Header.Format < 1 {
			return errors.New("a history must start with its header")
		}
		d.Header, d.started = *l.Header, true
		return nil
	case d.ended:
		return errors.New("a record follows the end of the history")
	case l.At < d.End:
		return fmt.Errorf("time goes back, from %d to %d", d.End, l.At)
	}
	d.End = l.At
	switch l.Type {
	case lineSend:
		return d.addRequest(l)
	case lineReply:
		return d.addReply(l)
	case lineEvent:
		return d.addEvent(l)
	case lineConnect:
		return d.addConn(l.Connect)
	case lineDisconnect:
		if err := known("connection", l.Conn, len(d.Conns)); err != nil {
			return err
		}
		d.Conns[*l.Conn].Closed = l.At
	case lineNote:
		return appendRecord(&d.Notes, l.Note, l.Type)
	case lineFault:
		return appendRecord(&d.Faults, l.Fault, l.Type)
	case lineRole:
		return appendRecord(&d.Roles, l.Role, l.Type)
	case lineIncident:
		return appendRecord(&d.Incidents, l.Incident, l.Type)
	case lineFaultEnd:
		if err := known("fault", l.ID, len(d.Faults)); err != nil {
			return err
		}
		if l.Fault == nil {
			return errors.New(`the record lacks its "fault"`)
		}
		d.endFault(l.At, *l.ID, l.Fault.TookEffect, l.Fault.Evidence)
	case lineHealed:
		d.Healed = l.At
	case lineEnd:
		d.Complete, d.ended = l.Complete, true
	default:
		return fmt.Errorf("unexpected type of record %.40q", l.Type)
	}
	return nil
}

func appendRecord[T any](list *[]T, record *T, field string) error {
	if record == nil {
		return fmt.Errorf("the record lacks its %q", field)
	}
	*list = append(*list, *record)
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

func (d *decoder) addConn(c *Conn) error {
	switch {
	case c == nil:
	case c.ID != len(d.Conns):
		return fmt.Errorf("connection %d comes where %d should: a line is missing or repeated", c.ID, len(d.Conns))
	case c.Client.Workload < Harness || c.Client.Workload >= len(d.Header.Workloads):
		return fmt.Errorf("the header has no workload %d", c.Client.Workload)
	}
	return appendRecord(&d.Conns, c, lineConnect)
}

func (d *decoder) addRequest(l *line) error {
	if l.ID == nil || *l.ID != len(d.Ops) {
		return fmt.Errorf("request %d should come here: a line is missing or repeated", len(d.Ops))
	}
	if err := known("connection", l.Conn, len(d.Conns)); err != nil {
		return err
	}
	r, err := l.request()
	d.send(l.At, *l.Conn, r)
	return err
}

func (d *decoder) addReply(l *line) error {
	if err := known("request", l.ID, len(d.Ops)); err != nil {
		return err
	}
	op := &d.Ops[*l.ID]
	if op.Outcome != Unknown {
		return fmt.Errorf("request %d already has a reply", op.ID)
	}
	r, err := l.reply()
	if err == nil && r.Op != op.Request.Op {
		err = fmt.Errorf("request %d is a %v, but this answers a %v", op.ID, op.Request.Op, r.Op)
	}
	d.reply(l.At, op.ID, r)
	return err
}

func (d *decoder) addEvent(l *line) error {
	if err := known("connection", l.Conn, len(d.Conns)); err != nil {
		return err
	}
	kind, err := eventNames.parse(l.Event)
	e := zk.Event{Type: kind, State: zk.SyncConnected, Path: l.Path, Zxid: zk.Zxid(l.Zxid)}
	if l.State != nil {
		e.State = *l.State
	}
	d.event(l.At, *l.Conn, e)
	return err
}
