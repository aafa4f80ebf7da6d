package disk

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"github.com/zabotage/zabotage/zk"
)

const readBytes = 64 << 10

// logReader reads the frames of one log file.
type logReader struct {
	path   string
	header logHeader
	source *bufio.Reader
	// offset is the end of the frames passed so far, and last the zxid reached.
	size, offset int64
	last         zk.Zxid
	// entriesEnd is the end of the last frame with entries, and synced the most that a frame called durable.
	entriesEnd, synced int64

	frameHeader [frameHeaderSize]byte
	body        []byte
}

func (l *logReader) damaged(reason string) error { return &CorruptionError{l.path, l.offset, reason} }

// read returns the frame at offset, if it is intact.
func (l *logReader) read() (f frame, body []byte, ok bool, err error) {
	left := l.size - l.offset - frameHeaderSize
	if left < 0 {
		return f, nil, false, nil
	}
	if _, err := io.ReadFull(l.source, l.frameHeader[:]); err != nil {
		return f, nil, false, fmt.Errorf("reading %s: %w", l.path, err)
	}
	if f, ok = parseFrame(l.frameHeader[:], l.header.marker, l.offset); !ok || int64(f.length) > left {
		return f, nil, false, nil
	}
	if cap(l.body) < int(f.length) {
		l.body = make([]byte, f.length)
	}
	body = l.body[:f.length]
	if _, err := io.ReadFull(l.source, body); err != nil {
		return f, nil, false, fmt.Errorf("reading %s: %w", l.path, err)
	}
	return f, body, checksum(body) == f.sum, nil
}

// pass moves beyond the frame that read returned.
func (l *logReader) pass(f frame) {
	l.offset += frameHeaderSize + int64(f.length)
	l.synced = max(l.synced, f.synced)
	if f.length > 0 {
		l.entriesEnd = l.offset
	}
}

// inspectTail judges what follows the intact frames of the last file. Unsynced
// writes survive in any order, so an intact frame further on proves nothing,
// unless it says that the log had been synced beyond offset.
func (l *logReader) inspectTail(file File) (torn bool, err error) {
	marker := bigEndian.AppendUint64(nil, l.header.marker)
	buffer := make([]byte, min(l.size-l.offset, readBytes+frameHeaderSize))
	for start := l.offset; start < l.size; start += readBytes {
		window := buffer[:min(l.size-start, int64(len(buffer)))]
		if n, err := file.ReadAt(window, start); n < len(window) {
			return false, fmt.Errorf("reading %s: %w", l.path, err)
		}
		torn = torn || bytes.Count(window, []byte{0}) < len(window)
		for i := 0; ; i++ {
			skip := bytes.Index(window[i:], marker)
			if skip < 0 {
				break
			}
			i += skip
			if f, ok := parseFrame(window[i:], l.header.marker, start+int64(i)); ok && f.synced > l.offset {
				return false, l.damaged(fmt.Sprintf("a frame fails its checksum, and the one at offset %d shows that it was synced", f.offset))
			}
		}
	}
	return torn, nil
}
