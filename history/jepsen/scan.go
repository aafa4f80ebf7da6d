package jepsen

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
)

const (
	maxDepth = 1000 // exceptions in :error nest, but not like this
	maxForm  = 64 << 20
)

// scanner takes EDN apart into forms. It exists because a history is often one
// vector too large to decode whole, and its errors must name their line.
type scanner struct {
	r    *bufio.Reader
	line int
	// text gathers forms, with comments and commas dropped and one space between items.
	text []byte
}

// The classes of byte.
const (
	plain = iota
	blank
	opener
	closer
	special // starts a string or a comment
	control
)

var classes = func() (classes [256]uint8) {
	for c := range byte(' ') {
		classes[c] = control
	}
	for class, members := range map[uint8]string{blank: " ,\t\r\n\f", opener: "([{", closer: ")]}", special: `";`} {
		for _, c := range []byte(members) {
			classes[c] = class
		}
	}
	return classes
}()

func closerOf(c byte) byte { return ")]}"[strings.IndexByte("([{", c)] }

// peek skips blanks and comments, and returns the next byte without taking it.
func (s *scanner) peek() (byte, error) {
	for comment := false; ; {
		c, err := s.r.ReadByte()
		switch {
		case err != nil:
			return 0, err
		case c == '\n':
			s.line, comment = s.line+1, false
		case c == '\r':
			comment = false
		case comment || classes[c] == blank:
		case c == ';':
			comment = true
		default:
			return c, s.r.UnreadByte()
		}
	}
}

// items calls item for each form up to the closing byte, which it takes.
func (s *scanner) items(closing byte, item func() error) error {
	for {
		c, err := s.peek()
		switch {
		case err != nil:
			return err
		case c == closing:
			_, err = s.r.Discard(1)
			return err
		}
		if discarded, err := s.discard(c); err != nil || discarded {
			if err != nil {
				return err
			}
			continue
		}
		if err := item(); err != nil {
			return err
		}
	}
}

// discard drops the next form if it is marked with #_.
func (s *scanner) discard(next byte) (bool, error) {
	if next != '#' {
		return false, nil
	}
	if mark, _ := s.r.Peek(2); string(mark) != "#_" {
		return false, nil
	}
	_, _ = s.r.Discard(2)
	start := len(s.text)
	err := s.form(0)
	s.text = s.text[:start]
	return true, err
}

// form appends the next form to text. It returns io.EOF if the input ends first.
func (s *scanner) form(depth int) error {
	c, err := s.peek()
	switch {
	case err != nil:
		return err
	case depth > maxDepth:
		return fmt.Errorf("nested more than %d levels deep", maxDepth)
	case len(s.text) > maxForm:
		return fmt.Errorf("an operation is longer than the limit of %d MiB", maxForm>>20)
	case c == '"':
		return s.quoted()
	case classes[c] == control:
		return fmt.Errorf("unexpected byte %#02x: the file must be EDN text in UTF-8", c)
	case classes[c] == closer:
		return fmt.Errorf("unexpected %c", c)
	case classes[c] == plain:
		if err := s.atom(); err != nil || c != '#' || bytes.Contains(s.text[max(len(s.text)-5, 0):], []byte("##")) {
			return err
		}
		return s.form(depth + 1) // what the tag, or the # of a set, applies to
	}
	_, _ = s.r.Discard(1)
	s.text = append(s.text, c)
	start := len(s.text)
	err = s.items(closerOf(c), func() error {
		if len(s.text) > start {
			s.text = append(s.text, ' ')
		}
		return s.form(depth + 1)
	})
	s.text = append(s.text, closerOf(c))
	return err
}

func (s *scanner) atom() error {
	for escaped := false; len(s.text) <= maxForm; {
		c, err := s.r.ReadByte()
		if err != nil {
			return err
		}
		if classes[c] != plain && !escaped {
			return s.r.UnreadByte()
		}
		s.text, escaped = append(s.text, c), c == '\\' && !escaped
	}
	return nil // form refuses what follows
}

func (s *scanner) quoted() error {
	start := len(s.text)
	for escaped := false; len(s.text) <= maxForm; {
		c, err := s.r.ReadByte()
		if err != nil {
			return err
		}
		if s.text = append(s.text, c); c == '\n' {
			s.line++
		}
		if c == '"' && !escaped && len(s.text) > start+1 {
			break
		}
		escaped = c == '\\' && !escaped
	}
	return nil
}
