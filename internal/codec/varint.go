package codec

import "encoding/binary"

// AppendInts appends signed varints.
func AppendInts(dst []byte, values ...int64) []byte {
	for _, value := range values {
		dst = binary.AppendVarint(dst, value)
	}
	return dst
}

// AppendUints appends unsigned varints.
func AppendUints(dst []byte, values ...uint64) []byte {
	for _, value := range values {
		dst = binary.AppendUvarint(dst, value)
	}
	return dst
}

// AppendField appends a signed length, which leaves -1 for null, and the value.
func AppendField[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}

// AppendBytes appends an unsigned length and the value.
func AppendBytes[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// Reader reads values until one fails, and zeros from then on. The slices that it returns are parts of Rest.
type Reader struct {
	Rest   []byte
	Failed bool
}

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.Rest, r.Failed = nil, true }

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	value, n := binary.Uvarint(r.Rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.Rest = r.Rest[n:]
	return value
}

// Int reads a signed varint, which is an unsigned one with the sign in its lowest bit.
func (r *Reader) Int() int64 {
	value := r.Uint()
	return int64(value>>1) ^ -int64(value&1)
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte { return r.take(r.Uint()) }

// Field reads what AppendField wrote, or null.
func (r *Reader) Field() []byte {
	if length := r.Int(); length != -1 {
		return r.take(uint64(length))
	}
	return nil
}

func (r *Reader) take(length uint64) (value []byte) {
	if length > uint64(len(r.Rest)) {
		r.Fail()
		return nil
	}
	value, r.Rest = r.Rest[:length], r.Rest[length:]
	return value
}
