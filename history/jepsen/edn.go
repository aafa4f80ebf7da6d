package jepsen

import (
	"errors"
	"fmt"
	"io"
)

// readEDN reads one vector or list of maps, or just the maps.
func (d *decoder) readEDN() error {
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
	err = d.add(&r)
	if err != nil {
		d.line = r.line
	}
	return err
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
	case ":key":
		field = &r.key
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
