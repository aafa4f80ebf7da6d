package disk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"path"

	"github.com/zabotage/zabotage/zk"
)

// replayer hands the log's entries to a Recovery.
type replayer struct {
	*Options
	recovery  Recovery
	entries   entries
	committed zk.Zxid
	torn      bool
}

// replay reads the files in order, and returns the last one, open at the end of its intact frames.
func (r *replayer) replay(names []logName) (*segment, error) {
	headers, err := r.readHeaders(names)
	if err != nil {
		return nil, err
	}
	// Each file counts up to the lowest point that a later one continues from.
	limits := make([]zk.Zxid, len(names))
	for i, limit := len(names)-1, zk.Zxid(math.MaxInt64); i >= 0; i-- {
		limits[i], limit = limit, min(limit, names[i].after)
	}
	for i, header := range headers[:len(headers)-1] {
		if err := r.replayEarlier(header, headers[i+1].earlierSize, limits[i]); err != nil {
			return nil, err
		}
	}
	return r.replayLast(headers[len(headers)-1])
}

func (r *replayer) path(name logName) string { return path.Join(r.LogDir, name.String()) }

func (r *replayer) readHeaders(names []logName) ([]logHeader, error) {
	headers := make([]logHeader, len(names))
	for i, name := range names {
		file := r.path(name)
		if i > 0 && name.serial != names[i-1].serial+1 {
			return nil, fmt.Errorf("the log has a hole: the file between %s and %s is missing", r.path(names[i-1]), file)
		}
		f, err := r.FS.Open(file)
		if err != nil {
			return nil, err
		}
		var generation, serial, after, marker, earlierSize uint64
		format, err := readHeader(io.NewSectionReader(f, 0, logHeaderSize), file, logMagic, &generation, &serial, &after, &marker, &earlierSize)
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
		headers[i] = logHeader{logName{uint32(generation), uint32(serial), zk.Zxid(after)}, marker, int64(earlierSize), format}
		if headers[i].name != name {
			return nil, &CorruptionError{file, 0, "it was written as " + headers[i].name.String()}
		}
	}
	return headers, nil
}

// replayEarlier reads a file that was synced up to end before the next was made.
func (r *replayer) replayEarlier(header logHeader, end int64, limit zk.Zxid) error {
	f, size, err := openSized(r.FS, r.path(header.name))
	if err != nil {
		return err
	}
	defer f.Close()
	log := r.newLogReader(f, header, min(size, end))
	if err := r.replayFrames(log, limit); err != nil {
		return err
	}
	if log.offset < end {
		return log.damaged("a frame is missing or fails its checksum, and a later file shows that it was synced")
	}
	return nil
}

func (r *replayer) replayLast(header logHeader) (*segment, error) {
	f, size, err := openSized(r.FS, r.path(header.name))
	if err != nil {
		return nil, err
	}
	log := r.newLogReader(f, header, size)
	if err = r.replayFrames(log, math.MaxInt64); err == nil {
		r.torn, err = log.inspectTail(f)
	}
	if err == nil && log.last < r.entries.snapshot {
		err = log.damaged(fmt.Sprintf("the log ends at %v, before the snapshot of %v", log.last, r.entries.snapshot))
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &segment{
		name: header.name, file: f, marker: header.marker, outdated: header.format < formatVersion,
		size: log.offset, synced: log.offset, unrecorded: log.entriesEnd > log.synced,
	}, nil
}

// replayFrames goes on to the end of the file, or to the first frame that is not intact.
func (r *replayer) replayFrames(log *logReader, limit zk.Zxid) error {
	if after := log.header.name.after; after <= limit && after > r.entries.last() {
		return &CorruptionError{log.path, 0, fmt.Sprintf("the log has a hole: this file continues from %v, but the entries before it end at %v", after, r.entries.last())}
	}
	for {
		f, body, ok, err := log.read()
		if !ok {
			return err
		}
		if f.continued {
			return fmt.Errorf("the log file that follows %s is missing", log.path)
		}
		if f.previous != log.last {
			return log.damaged(fmt.Sprintf("the log has a hole: this frame continues from %v, but the one before ends at %v", f.previous, log.last))
		}
		if err := r.replayEntries(log, body, limit); err != nil {
			return err
		}
		// A hint may cover entries that were later dropped, and says nothing of their replacements.
		if committed := min(f.committed, r.entries.last()); committed > r.committed {
			r.committed = committed
			if err := r.recovery.Committed(committed); err != nil {
				return fmt.Errorf("replaying %s at offset %d: %w", log.path, log.offset, err)
			}
		}
		log.pass(f)
	}
}

func (r *replayer) replayEntries(log *logReader, body []byte, limit zk.Zxid) error {
	for len(body) > 0 {
		entry, rest, ok := cutEntry(body, log.last)
		if !ok || !follows(log.last, entry.Zxid) {
			return log.damaged(fmt.Sprintf("the entry after %v is malformed or leaves a hole", log.last))
		}
		if entry.Zxid > r.entries.snapshot && entry.Zxid <= limit {
			if log.last != r.entries.last() {
				return log.damaged(fmt.Sprintf("the log has a hole: %v continues from %v, not from %v", entry.Zxid, log.last, r.entries.last()))
			}
			r.entries.add(entry.Zxid)
			log.body = nil // the payload may be kept
			if err := r.recovery.Replay(entry); err != nil {
				return fmt.Errorf("replaying %s at offset %d: %w", log.path, log.offset, err)
			}
		}
		log.last, body = entry.Zxid, rest
	}
	return nil
}

func (r *replayer) newLogReader(f File, header logHeader, size int64) *logReader {
	frames := io.NewSectionReader(f, logHeaderSize, max(size-logHeaderSize, 0))
	return &logReader{
		path: r.path(header.name), header: header, source: bufio.NewReaderSize(frames, int(min(frames.Size(), readBytes))),
		size: size, offset: logHeaderSize, last: header.name.after,
	}
}
