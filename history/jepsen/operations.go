package jepsen

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// decoder pairs the entries of a file, in any format, into operations.
type decoder struct {
	scanner
	History
	values    map[string]int32
	keys      map[string]int
	processes map[string]*invocation
	// position counts entries. It is their order that says what came first, not their :time.
	position, invoked int64
	// The first operation says how registers are named: by a :key, by values that are [key value], or not at all.
	keyField, keyed bool
	strict          bool
}

// invocation is a process's last operation.
type invocation struct {
	open     bool
	register int
	op       Op
}

// record is the fields of one entry that matter, each as EDN. One that is missing is nil.
type record struct {
	kind, process, f, key, value []byte
	line                         int
}

func (d *decoder) add(r *record) error {
	if d.position++; r.kind == nil || r.process == nil || r.f == nil {
		return errors.New("an operation needs a :type, a :process and an :f")
	}
	kind := slices.IndexFunc(kindNames, func(name string) bool { return name == string(r.f) })
	if kind < 0 && !isNumber(r.process) && (string(r.kind) == ":info" || bytes.Contains(r.process, []byte("nemesis"))) {
		return nil
	}
	if kind < 0 {
		return fmt.Errorf("a register has :read, :write and :cas, not %.40s: this is not a register history", r.f)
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
		return d.invoke(last, r)
	case ":ok", ":fail", ":info":
		if !last.open || last.op.Kind != Kind(kind) {
			return fmt.Errorf("process %s completes a %s that it did not invoke", r.process, r.f)
		}
		last.open = false
		return d.complete(last, r)
	}
	return fmt.Errorf("the :type must be :invoke, :ok, :fail or :info, not %.40s", r.kind)
}

func (d *decoder) invoke(call *invocation, r *record) error {
	if d.invoked++; d.invoked == 1 {
		// In [key value], the value of a swap is itself [from to].
		_, inner, paired := pair(r.value)
		_, _, nested := pair(inner)
		d.keyField, d.keyed = r.key != nil, r.key == nil && paired && (call.op.Kind != SwapOp || nested)
	}
	if d.keyField != (r.key != nil) {
		return errors.New("some operations have a :key and some have none")
	}
	key, err := d.decodeValue(&call.op, r)
	register, known := d.keys[string(key)]
	if !known {
		register = len(d.Registers)
		d.keys[string(key)], d.Registers = register, append(d.Registers, Register{Key: string(key)})
	}
	call.register = register
	return err
}

func (d *decoder) decodeValue(op *Op, r *record) (key []byte, err error) {
	var ok bool
	key, value := r.key, r.value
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
	if len(key) == 0 || isSymbol(key) {
		return key, nil
	}
	return canonical(key)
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
	key, err := d.decodeValue(&op, r)
	switch {
	case err != nil:
		return err
	case r.value == nil:
		return errors.New("an operation that is :ok needs a :value")
	case r.key != nil && string(key) != register.Key:
		return fmt.Errorf("the :key is not the one that was invoked on line %d", op.Line)
	case d.keyed && string(key) != register.Key || op.Kind != ReadOp && op != call.op:
		return fmt.Errorf("the :value is not the one that was invoked on line %d", op.Line)
	case op.Kind == ReadOp && !d.strict && d.Values[op.Value] == "nil":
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
