package jepsen

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// Format is a way of saving a history, named for its file's extension.
type Format string

// The formats.
const (
	EDN  Format = "edn"  // one vector or list of maps, or just the maps
	Text Format = "txt"  // Jepsen's history.txt: process, type, function and value in columns
	Log  Format = "log"  // jepsen.log, which has those columns among its other lines
	JSON Format = "json" // as elle-cli takes it: one array of objects, or just the objects
)

// Options says how to read a history. The zero value reads EDN as Knossos does.
type Options struct {
	Format Format
	// Initial is what each register starts as, in EDN. The default is nil.
	Initial string
	// Strict takes a read of nil for a value like any other, and not for a read that says nothing.
	Strict bool
}

// Read reads a history in EDN whose registers start as initial. See [Options.Read].
func Read(r io.Reader, initial string) (*History, error) {
	return Options{}.read(r, initial)
}

// Read reads a history. One that stops short is returned as far as it goes, with
// CutAt set. Any other damage is an error that names the line.
func (o Options) Read(r io.Reader) (*History, error) { return o.read(r, cmp.Or(o.Initial, "nil")) }

func (o Options) read(r io.Reader, initial string) (*History, error) {
	start, err := parseValue(initial)
	if err != nil {
		return nil, fmt.Errorf("the initial value: %w", err)
	}
	d := &decoder{
		scanner: scanner{r: bufio.NewReaderSize(r, 64<<10), line: 1}, strict: o.Strict,
		values: map[string]int32{}, keys: map[string]int{}, processes: map[string]*invocation{},
	}
	d.Initial = d.intern(start)
	format := cmp.Or(o.Format, EDN)
	readAll, known := map[Format]func() error{EDN: d.readEDN, Text: d.readText, Log: d.readLog, JSON: d.readJSON}[format]
	if !known {
		return nil, fmt.Errorf("unknown format %q", format)
	}
	if mark, _ := d.r.Peek(3); string(mark) == "\ufeff" {
		_, _ = d.r.Discard(3)
	}
	opening, _ := d.r.Peek(4 << 10)
	opening = bytes.Clone(opening)
	if opensAsEDN.Match(opening) {
		readAll, format = d.readEDN, EDN // EDN is read under any name
	}
	switch err := readAll(); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("line %d: %w%s", d.line, err, misnamed(opening, format))
	case d.invoked == 0 && err != nil:
		return nil, fmt.Errorf("line %d: the history is cut short before its first operation%s", d.line, misnamed(opening, format))
	case d.position == 0:
		return nil, fmt.Errorf("line %d: the history has no operations%s", d.line, misnamed(opening, format))
	case err != nil:
		d.CutAt = d.line
	}
	d.finish()
	return new(d.History), nil // a copy, so that the look-up tables can be freed
}

var opensAsEDN = regexp.MustCompile(`^(\s|;.*|[\[(])*(#[\w.]+\s*)?\{[\s,]*:`)

// lookalikes tell, from the opening of a file that could not be read, what it is instead.
var lookalikes = []struct {
	opening *regexp.Regexp
	format  Format
	advice  string
}{
	{regexp.MustCompile(`^\s*\{\s*"type":\s*"header"`), "", "a native zabotage history: name it .jsonl, or give --format jsonl"},
	{regexp.MustCompile(`^\(\x{FFFD}/\x{FFFD}`), "", "zstd: if it is a native zabotage history, name it .jsonl.zst"},
	{regexp.MustCompile(`^[\s\[]*\{\s*"`), JSON, "JSON: give --format json"},
	{regexp.MustCompile(`^\s*\S+\s+:(invoke|info)\s`), Text, "Jepsen's history.txt: give --format txt"},
	{regexp.MustCompile(`\bINFO\b.*\bjepsen\.`), Log, "Jepsen's log: give --format log"},
}

func misnamed(opening []byte, taken Format) string {
	for _, like := range lookalikes {
		if like.opening.Match(opening) {
			if like.format == taken {
				break
			}
			return ". The file looks like " + like.advice
		}
	}
	return ""
}
