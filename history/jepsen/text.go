package jepsen

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
)

var (
	textEntry = regexp.MustCompile(`^\s*(\S+)\s+(:invoke|:ok|:fail|:info)\s+(\S+)`)
	// In a log, the nemesis's entries are among the lines that say nothing of the register.
	logEntry = regexp.MustCompile(`(?:^|\s)(\d+)\s+(:invoke|:ok|:fail|:info)\s+(\S+)`)
	// damagedEntry is what no error message goes on with.
	damagedEntry = regexp.MustCompile(`^\d+\s+:`)
)

// readText reads history.txt. Its last column is an error in free text, which can run over several lines.
func (d *decoder) readText() error {
	inError := false
	return d.eachLine(func(line []byte) (err error) {
		switch at := textEntry.FindSubmatchIndex(line); {
		case at != nil:
			inError, err = d.addColumns(line, at)
		case len(bytes.TrimSpace(line)) > 0 && (!inError || damagedEntry.Match(line)):
			err = fmt.Errorf("expected a process, a type, a function and a value, such as 0 :invoke :read nil, and found %.40q", line)
		}
		return err
	})
}

func (d *decoder) readLog() error {
	return d.eachLine(func(line []byte) (err error) {
		if at := logEntry.FindSubmatchIndex(line); at != nil {
			_, err = d.addColumns(line, at)
		} else if d.invoked > 0 && bytes.Contains(line, []byte("Running test")) {
			err = errors.New("another test starts here, with a register of its own: check each test's jepsen.log")
		}
		return err
	})
}

// eachLine returns io.EOF if the file stops in the middle of a line that makes no sense as it is.
func (d *decoder) eachLine(take func(line []byte) error) error {
	unfinished := false
	lines := bufio.NewScanner(d.r)
	lines.Buffer(nil, maxForm)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		taken, line, err := bufio.ScanLines(data, atEOF)
		unfinished = taken > 0 && data[taken-1] != '\n'
		return taken, line, err
	})
	d.r = bufio.NewReader(nil) // from here on, the scanner of EDN gets one value at a time
	for d.line = 0; lines.Scan(); {
		d.line++
		if err := take(lines.Bytes()); err != nil && unfinished && d.invoked > 0 {
			return io.EOF
		} else if err != nil {
			return err
		}
	}
	if d.line = max(d.line, 1); errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line is longer than the limit of %d MiB", maxForm>>20)
	}
	return lines.Err()
}

// addColumns adds an entry whose first three columns are at the given places, and reports whether text follows its value.
func (d *decoder) addColumns(line []byte, at []int) (more bool, err error) {
	r := record{process: line[at[2]:at[3]], kind: line[at[4]:at[5]], f: line[at[6]:at[7]], line: d.line}
	d.text = d.text[:0]
	d.r.Reset(io.MultiReader(bytes.NewReader(line[at[7]:]), bytes.NewReader([]byte{' '})))
	err = d.form(1)
	if !isNumber(r.process) && string(r.kind) == ":info" {
		return true, d.add(&r) // the nemesis prints whatever it likes
	}
	if errors.Is(err, io.EOF) {
		return false, errors.New("the value is missing or unfinished")
	} else if err != nil {
		return false, err
	}
	r.value = d.text
	_, end := d.peek()
	if end == nil && string(r.kind) == ":invoke" {
		return false, errors.New("more text follows the value")
	}
	return end == nil, d.add(&r)
}
