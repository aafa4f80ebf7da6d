package apachedata

import (
	"bytes"
	"encoding/binary"
	"hash/adler32"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

// A log is a header and records, and then the zeros with which it was preallocated.
// A record is an Adler-32 in 8 bytes, a length, a transaction and recordEnd.
const (
	logMagic       = "ZKLG"
	recordHeadSize = 12
	recordEnd      = 'B'
	// txnHeadSize covers a session, an xid, a zxid, a time and a type.
	txnHeadSize = 32
)

func (r *recovery) replayLogs(dir Dir) error {
	logs, err := dir.list(logName)
	if err != nil {
		return err
	}
	base := r.Zxid
	for i, log := range logs {
		if i+1 < len(logs) && logs[i+1].zxid <= base+1 {
			continue
		}
		if err := r.replayLog(log, base); err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) replayLog(f file, base zk.Zxid) error {
	content, err := f.read()
	if err != nil {
		return err
	}
	if written := len(bytes.TrimRight(content, "\x00")); written == 0 || len(content) < headerSize {
		return nil // the server died as it made the file
	} else if !bytes.HasPrefix(content, []byte(logMagic)) {
		return f.damage(0, "it does not start as a transaction log does")
	}
	for offset := headerSize; ; {
		txn, sum := cutRecord(content[offset:])
		if txn == nil {
			return r.endLog(f, content, offset)
		}
		if adler32.Checksum(txn) != sum {
			return f.damage(offset, "the record fails its checksum")
		}
		fields := wire.FieldsOf(txn)
		if h := readHeader(fields); h.zxid > base {
			if h.zxid > r.Zxid && !follows(r.Zxid, h.zxid) {
				return f.damage(offset, "the transactions between %v and %v are missing, so a log was lost or cut short", r.Zxid, h.zxid)
			}
			if !r.apply(h, fields) {
				return f.damage(offset, "transaction %v, of type %d, cannot be read", h.zxid, h.op)
			}
			r.reach(h.zxid)
			r.Replayed++
		}
		offset += recordHeadSize + len(txn) + 1
	}
}

func follows(previous, next zk.Zxid) bool {
	return next == previous+1 || next.Epoch() > previous.Epoch() && next.Counter() <= 1
}

// cutRecord returns nil unless rest starts with a record that is all there.
func cutRecord(rest []byte) (txn []byte, sum uint32) {
	if len(rest) <= recordHeadSize {
		return nil, 0
	}
	end := recordHeadSize + int64(binary.BigEndian.Uint32(rest[8:]))
	if end < recordHeadSize+txnHeadSize || end >= int64(len(rest)) || rest[end] != recordEnd || binary.BigEndian.Uint32(rest) != 0 {
		return nil, 0
	}
	return rest[recordHeadSize:end], binary.BigEndian.Uint32(rest[4:])
}

// searchEffort bounds the checksums that the search for a later record computes, as a multiple of the bytes searched.
const searchEffort = 16

// endLog judges what follows the last whole record. ZooKeeper stops there in any
// case, but a torn write has nothing sound after it, and damage does.
func (r *recovery) endLog(f file, content []byte, offset int) error {
	written := len(bytes.TrimRight(content, "\x00"))
	if written <= offset {
		return nil
	}
	effort := searchEffort * (written - offset)
	for later := offset + 1; later < written; later++ {
		if txn, sum := cutRecord(content[later:written]); txn != nil {
			if effort -= len(txn); effort < 0 || adler32.Checksum(txn) == sum {
				return f.damage(offset, "the record is broken, and another follows at offset %d", later)
			}
		}
	}
	if isWholeButForItsFrame(content[offset:written]) {
		return f.damage(offset, "the record was written whole, and its length or its end is now wrong")
	}
	r.note("%s ends in a torn record at offset %d, which was never acknowledged and is left out", f.path(), offset)
	return nil
}

// isWholeButForItsFrame tells the last record, if it was damaged later, from one that was torn.
func isWholeButForItsFrame(last []byte) bool {
	return len(last) > recordHeadSize+txnHeadSize && adler32.Checksum(last[recordHeadSize:len(last)-1]) == binary.BigEndian.Uint32(last[4:])
}
