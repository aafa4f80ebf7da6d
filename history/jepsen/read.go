package jepsen

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Read reads a history that is one vector or list of maps, or just the maps.
// initial is what each register starts as, in EDN. A history that stops short
// is returned as far as it goes, with CutAt set. Any other damage is an error that names the line.
func Read(r io.Reader, initial string) (*History, error) {
	start, err := parseValue(initial)
	if err != nil {
		return nil, fmt.Errorf("the initial value: %w", err)
	}
	d := &decoder{
		scanner: scanner{r: bufio.NewReaderSize(r, 64<<10), line: 1},
		values:  map[string]int32{}, keys: map[string]int{}, processes: map[string]*invocation{},
	}
	d.Initial = d.intern(start)
	switch err := d.readAll(); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("line %d: %w", d.line, err)
	case d.invoked == 0 && err != nil:
		return nil, fmt.Errorf("line %d: the history is cut short before its first operation", d.line)
	case d.position == 0:
		return nil, fmt.Errorf("line %d: the history has no operations", d.line)
	case err != nil:
		d.CutAt = d.line
	}
	d.finish()
	return new(d.History), nil // a copy, so that the look-up tables can be freed
}

type decoder struct {
	scanner
	History
	values    map[string]int32
	keys      map[string]int
	processes map[string]*invocation
	// position counts maps. It is their order that says what came first, not their :time.
	position, invoked int64
	keyed             bool
}

// invocation is a process's last operation.
type invocation struct {
	open     bool
	register int
	op       Op
}

func (d *decoder) readAll() error {
	if mark, _ := d.r.Peek(3); string(mark) == "\ufeff" {
		_, _ = d.r.Discard(3)
	}
	for {
		c, err := d.peek()
		if errors.Is(err, io.EOF) {
			return nil
		}
		discarded := false
		if err == nil {
			discarded, err = d.discard(c)
		}
		switch {
		case err != nil || discarded:
		case (c == '[' || c == '(') && d.position == 0:
			_, _ = d.r.Discard(1)
			if err = d.items(closerOf(c), d.readMap); err == nil {
				if _, end := d.peek(); end == nil {
					err = errors.New("more text follows the end of the history")
				}
			}
		default:
			err = d.readMap()
		}
		if err != nil {
			return err
		}
	}
}

// record is the fields of one map that matter.
type record struct {
	kind, process, f, value []byte
	line                    int
}

func (d *decoder) readMap() error {
	d.text = d.text[:0]
	c, err := d.peek()
	if c == '#' { // newer versions of Jepsen tag each map
		if err = d.atom(); err == nil {
			c, err = d.peek()
		}
	}
	if err != nil {
		return err
	}
	if c != '{' {
		found, _ := d.r.Peek(20)
		return fmt.Errorf("expected an operation such as {:process 0, :type :invoke, :f :read, :value nil}, and found %q", found)
	}
	_, _ = d.r.Discard(1)
	r := record{line: d.line}
	if err := d.items('}', func() error { return d.readField(&r) }); err != nil {
		return err
	}
	d.position++
	if err := d.add(&r); err != nil {
		d.line = r.line
		return err
	}
	return nil
}

func (d *decoder) readField(r *record) error {
	start := len(d.text)
	if err := d.form(1); err != nil {
		return err
	}
	middle := len(d.text)
	if d.text[start] != ':' {
		return fmt.Errorf("the key %.40s is not a keyword such as :type", d.text[start:])
	}
	if err := d.form(1); err != nil {
		return err
	}
	var field *[]byte
	switch string(d.text[start:middle]) {
	case ":type":
		field = &r.kind
	case ":process":
		field = &r.process
	case ":f":
		field = &r.f
	case ":value":
		field = &r.value
	default:
		return nil
	}
	if *field != nil {
		return fmt.Errorf("the operation has %s twice", d.text[start:middle])
	}
	*field = d.text[middle:]
	return nil
}

func (d *decoder) add(r *record) error {
	if r.kind == nil || r.process == nil || r.f == nil {
		return errors.New("an operation needs a :type, a :process and an :f")
	}
	kind := slices.IndexFunc(kindNames, func(name string) bool { return name == string(r.f) })
	if kind < 0 && !isNumber(r.process) {
		return nil // the nemesis
	}
	if kind < 0 {
		return fmt.Errorf("a register has :read, :write and :cas, not %.40s", r.f)
	}
	last := d.processes[string(r.process)]
	if last == nil {
		last = &invocation{}
		d.processes[string(r.process)] = last
	}
	switch string(r.kind) {
	case ":invoke":
		if last.open {
			return fmt.Errorf("process %s is still in the operation from line %d", r.process, last.op.Line)
		}
		*last = invocation{open: true, op: Op{Call: d.position, Return: Never, Kind: Kind(kind), Line: int32(r.line)}}
		return d.invoke(last, r.value)
	case ":ok", ":fail", ":info":
		if !last.open || last.op.Kind != Kind(kind) {
			return fmt.Errorf("process %s completes a %s that it did not invoke", r.process, r.f)
		}
		last.open = false
		return d.complete(last, r)
	}
	return fmt.Errorf("the :type must be :invoke, :ok, :fail or :info, not %.40s", r.kind)
}

func (d *decoder) invoke(call *invocation, value []byte) error {
	if d.invoked++; d.invoked == 1 {
		// With several keys each value is [key value], and so for a swap [key [from to]].
		_, inner, paired := pair(value)
		_, _, nested := pair(inner)
		d.keyed = paired && (call.op.Kind != SwapOp || nested)
	}
	key, err := d.decodeValue(&call.op, value)
	register, known := d.keys[string(key)]
	if !known {
		register = len(d.Registers)
		d.keys[string(key)], d.Registers = register, append(d.Registers, Register{Key: string(key)})
	}
	call.register = register
	return err
}

func (d *decoder) decodeValue(op *Op, value []byte) (key []byte, err error) {
	var ok bool
	if d.keyed {
		if key, value, ok = pair(value); !ok {
			return nil, errors.New("the first operation's :value is [key value], so every one must be")
		}
	}
	if op.Kind == SwapOp {
		var from []byte
		if from, value, ok = pair(value); !ok {
			return nil, errors.New("the :value of a :cas must be [from to]")
		}
		if from, err = canonical(from); err != nil {
			return nil, err
		}
		op.From = d.intern(from)
	}
	if value, err = canonical(value); err != nil {
		return nil, err
	}
	op.Value = d.intern(value)
	return key, nil
}

func (d *decoder) complete(call *invocation, r *record) error {
	switch string(r.kind) {
	case ":fail":
		d.Failed++
		return nil
	case ":info":
		d.keepUndecided(call)
		return nil
	}
	op, register := call.op, &d.Registers[call.register]
	key, err := d.decodeValue(&op, r.value)
	switch {
	case err != nil:
		return err
	case r.value == nil:
		return errors.New("an operation that is :ok needs a :value")
	case string(key) != register.Key || op.Kind != ReadOp && op != call.op:
		return fmt.Errorf("the :value is not the one that was invoked on line %d", op.Line)
	case op.Kind == ReadOp && d.Values[op.Value] == "nil":
		d.Blank++
	default:
		op.Return = d.position
		register.Ops = append(register.Ops, op)
	}
	return nil
}

func (d *decoder) keepUndecided(call *invocation) {
	if call.op.Kind == ReadOp {
		d.Unanswered++
		return
	}
	d.Registers[call.register].Ops = append(d.Registers[call.register].Ops, call.op)
}

// finish takes the operations that never completed as undecided.
func (d *decoder) finish() {
	var open []*invocation
	for _, call := range d.processes {
		if call.open {
			open = append(open, call)
		}
	}
	slices.SortFunc(open, func(a, b *invocation) int { return int(a.op.Call - b.op.Call) })
	for _, call := range open {
		d.keepUndecided(call)
	}
}

func (d *decoder) intern(value []byte) int32 {
	id, known := d.values[string(value)]
	if !known {
		text := string(value)
		id = int32(len(d.Values))
		d.values[text], d.Values = id, append(d.Values, text)
	}
	return id
}
