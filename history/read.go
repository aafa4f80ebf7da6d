package history

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/segmentio/encoding/json"
)

const (
	// maxLine is far above the largest frame that servers are configured to take.
	maxLine = 256 << 20
	// maxDepth is how deeply a line may nest. The format itself needs six levels.
	maxDepth = 32
)

// ReadFile reads a history file, which is compressed if its name ends in .zst.
func ReadFile(path string) (*History, error) {
	r, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.collect(countRequests(path))
}

// countRequests lets the operations, which are most of the memory, be allocated once. It leaves errors to the Reader, which knows their line.
func countRequests(path string) (count int) {
	r, err := Open(path)
	if err != nil {
		return 0
	}
	defer r.Close()
	for r.lines.Scan() {
		if bytes.HasPrefix(r.lines.Bytes(), []byte(`{"type":"send"`)) {
			count++
		}
	}
	return count
}

// Read reads a history. One that stops short, even in the middle of a line, is
// returned as far as it goes, with CutAt set. Any other damage is an error that names the line.
func Read(from io.Reader) (*History, error) {
	r, err := NewReader(from)
	if err != nil {
		return nil, err
	}
	return r.collect(0)
}

func (r *Reader) collect(requests int) (*History, error) {
	h := &History{Header: r.header}
	if requests > 0 {
		h.Ops = make([]Op, 0, requests)
	}
	if err := r.Each(h.Append); err != nil {
		return nil, err
	}
	return h, nil
}

// Reader reads a history a record at a time. Of the past it keeps only the connections, the faults and the unanswered requests.
type Reader struct {
	tracker
	header Header
	lines  *bufio.Scanner
	line   line
	// number is that of the last line read, and now its time.
	number         int
	now            time.Duration
	started, ended bool
	// These are set by Open.
	path  string
	close func()
}

// Open starts to read a history file, which is compressed if its name ends in .zst.
func Open(path string) (*Reader, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	from, done := io.Reader(f), func() { f.Close() }
	if strings.HasSuffix(strings.ToLower(path), ".zst") {
		z, err := zstd.NewReader(f)
		if err != nil {
			done()
			return nil, err
		}
		from, done = z, func() { z.Close(); f.Close() }
	}
	r, err := NewReader(from)
	if err != nil {
		done()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r.path, r.close = path, done
	return r, nil
}

// NewReader starts to read a history, and returns once it has the header.
func NewReader(from io.Reader) (*Reader, error) {
	r := &Reader{lines: newScanner(from), close: func() {}}
	more, err := r.next()
	switch l := &r.line; {
	case err != nil:
		return nil, err
	case !more:
		return nil, errors.New("line 1: the history is empty")
	case l.Type != lineHeader || l.Header == nil || l.Header.Format < 1:
		return nil, fmt.Errorf("line %d: a history must start with its header", r.number)
	}
	r.header, r.started = *r.line.Header, true
	r.otherErrors = r.header.Departs(OtherErrors)
	return r, nil
}

// Header says what was run.
func (r *Reader) Header() Header { return r.header }

// Close closes the file, if Open opened one.
func (r *Reader) Close() { r.close() }

// Each passes every record to use. A history that stops short, even in the middle of
// a line, ends in an EndRecord with CutAt set. Any other damage is an error that names the line.
func (r *Reader) Each(use func(Record)) error {
	err := r.each(use)
	if err != nil && r.path != "" {
		return fmt.Errorf("%s: %w", r.path, err)
	}
	return err
}

func (r *Reader) each(use func(Record)) error {
	for {
		more, err := r.next()
		if !more {
			if err == nil && !r.ended {
				r.ended = true
				use(Record{Type: EndRecord, At: r.now, CutAt: r.number})
			}
			return err
		}
		record, err := r.record(&r.line)
		if err != nil {
			return fmt.Errorf("line %d: %w", r.number, err)
		}
		use(record)
	}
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

// next parses the next line that is not blank, if there is a whole one.
func (r *Reader) next() (more bool, err error) {
	for r.lines.Scan() {
		r.number++
		text := bytes.TrimSpace(bytes.TrimPrefix(r.lines.Bytes(), []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		if err = r.parse(text); err == nil {
			return true, nil
		}
		if torn := r.started && !r.ended && !bytes.HasSuffix(r.lines.Bytes(), []byte("\n")); !torn {
			return false, fmt.Errorf("line %d: %w", r.number, err)
		}
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return false, fmt.Errorf("line %d: longer than the limit of %d MiB", r.number+1, maxLine>>20)
	case err != nil && (r.ended || !errors.Is(err, io.ErrUnexpectedEOF)):
		return false, fmt.Errorf("line %d: %w", r.number+1, err)
	}
	return false, nil
}

func (r *Reader) parse(text []byte) error {
	if tooDeep(text) {
		return fmt.Errorf("nested more than %d levels deep", maxDepth)
	}
	if !r.started {
		// A newer format may give any other field another shape.
		var first struct{ Header struct{ Format int } }
		if json.Unmarshal(text, &first) == nil && first.Header.Format > Format {
			return fmt.Errorf("the history has format %d, and this zabotage reads up to format %d: use a newer one", first.Header.Format, Format)
		}
	}
	r.line = line{}
	rest, err := json.Parse(text, &r.line, json.DisallowUnknownFields|json.DontMatchCaseInsensitiveStructFields)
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
