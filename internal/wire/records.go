package wire

import "github.com/zabotage/zabotage/zk"

// Fields reads jute, in which Apache ZooKeeper writes its files as well as its protocol.
// After the first fault every field is zero, so a caller checks Failed once for a record.
type Fields struct{ d decoder }

// FieldsOf returns a reader whose buffers are parts of encoded.
func FieldsOf(encoded []byte) *Fields { return &Fields{decoder{rest: encoded}} }

// Int reads 32 bits.
func (f *Fields) Int() int32 { return f.d.int() }

// Long reads 64 bits.
func (f *Fields) Long() int64 { return f.d.long() }

// Bool reads one byte.
func (f *Fields) Bool() bool { return f.d.bool() }

// Buffer reads bytes or a string, and is nil for null.
func (f *Fields) Buffer() []byte { return f.d.buffer() }

// Count reads the length of a vector whose items have at least this size.
func (f *Fields) Count(leastItemSize int) int { return f.d.count(leastItemSize) }

// ACL reads a list, which may be shared and must not be modified.
func (f *Fields) ACL() []zk.ACL { return f.d.sharedACL() }

// Left is how many bytes are unread.
func (f *Fields) Left() int { return len(f.d.rest) }

// Failed reports whether a field was cut short or impossible.
func (f *Fields) Failed() bool { return f.d.bad }
