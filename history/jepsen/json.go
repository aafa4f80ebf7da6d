package jepsen

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// readJSON reads one array of objects, or just the objects.
func (d *decoder) readJSON() error {
	first, err := d.peek()
	if err != nil {
		return nil // the file is empty
	}
	source := &lineCounter{r: d.r, line: d.line}
	in := json.NewDecoder(source)
	in.UseNumber()
	if first == '[' {
		_, _ = in.Token()
	}
	for in.More() {
		d.line = source.lineOfNextValue(in.InputOffset())
		var entry map[string]any
		var notObject *json.UnmarshalTypeError
		switch err := in.Decode(&entry); {
		case errors.Is(err, io.ErrUnexpectedEOF):
			return io.EOF
		case errors.As(err, &notObject):
			return fmt.Errorf(`expected an operation such as {"process": 0, "type": "invoke", "f": "read", "value": null}, and found a JSON %s`, notObject.Value)
		case err != nil:
			return err
		}
		r := record{kind: keyword(entry["type"]), f: keyword(entry["f"]), line: d.line}
		for name, field := range map[string]*[]byte{"process": &r.process, "key": &r.key, "value": &r.value} {
			if value, has := entry[name]; has {
				*field = appendEDN(nil, value)
			}
		}
		if err := d.add(&r); err != nil {
			return err
		}
	}
	d.line = source.lineOfNextValue(in.InputOffset())
	if first == '[' {
		if _, err := in.Token(); err != nil {
			return err
		}
	}
	if _, err := in.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more text follows the end of the history")
	}
	return nil
}

func keyword(value any) []byte {
	if name, ok := value.(string); ok {
		return []byte(":" + strings.TrimPrefix(name, ":"))
	}
	return nil
}

// appendEDN writes a decoded JSON value as scanner.form would.
func appendEDN(text []byte, value any) []byte {
	var items [][]byte
	switch value := value.(type) {
	case nil:
		return append(text, "nil"...)
	case string:
		return append(text, quote(value)...)
	case []any:
		for _, item := range value {
			items = append(items, appendEDN(nil, item))
		}
		return append(text, enclose("[", items, "]")...)
	case map[string]any:
		for name, item := range value {
			items = append(items, appendEDN([]byte(quote(name)+" "), item))
		}
		return append(text, enclose("{", items, "}")...)
	}
	return fmt.Append(text, value)
}

// lineCounter turns a JSON decoder's offsets into lines. It keeps what the decoder has read and not yet used.
type lineCounter struct {
	r      io.Reader
	ahead  []byte
	offset int64
	line   int
}

func (c *lineCounter) Read(p []byte) (int, error) {
	if len(c.ahead) > maxForm {
		return 0, fmt.Errorf("an operation is longer than the limit of %d MiB", maxForm>>20)
	}
	n, err := c.r.Read(p)
	c.ahead = append(c.ahead, p[:n]...)
	return n, err
}

func (c *lineCounter) lineOfNextValue(offset int64) int {
	used := c.ahead[:offset-c.offset]
	c.ahead, c.offset, c.line = c.ahead[len(used):], offset, c.line+bytes.Count(used, []byte{'\n'})
	gap := len(c.ahead) - len(bytes.TrimLeft(c.ahead, ", \t\r\n"))
	return c.line + bytes.Count(c.ahead[:gap], []byte{'\n'})
}
