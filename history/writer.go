package history

import "io"

// Writer writes a history a record at a time, as a Reader reads it.
type Writer struct{ file *encoder }

// NewWriter starts a history with its header.
func NewWriter(w io.Writer, header Header) *Writer { return &Writer{newEncoder(w, header)} }

// Add writes the next record, perhaps only to a buffer.
func (w *Writer) Add(r Record) { w.file.record(r) }

// Flush empties the buffer, and returns the first error in writing.
func (w *Writer) Flush() error { return w.file.flush() }
