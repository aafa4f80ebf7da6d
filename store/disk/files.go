package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

const (
	// formatVersion is that of each new file. A directory may hold files of any format since oldestFormat.
	formatVersion, oldestFormat = 2, 1
	temporarySuffix             = ".tmp"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	bigEndian  = binary.BigEndian
)

func checksum(p []byte) uint32 { return crc32.Checksum(p, castagnoli) }

// CorruptionError reports damage to data that had been synced.
type CorruptionError struct {
	Path string
	// Offset is where the damaged header, frame or chunk begins.
	Offset int64
	Reason string
}

func (e *CorruptionError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s", e.Path, e.Offset, e.Reason)
}

// A generation is a snapshot received from a leader, and all that was written on
// top of it. Only the highest one that has a snapshot counts, or 0 if none has,
// so one rename replaces everything older.

// logName identifies a log file. Serial numbers the files of a generation.
// The file continues the log from after, and voids any later entry in earlier files.
type logName struct {
	generation, serial uint32
	after              zk.Zxid
}

func (n logName) String() string {
	return fmt.Sprintf("log.%08x-%08x-%016x", n.generation, n.serial, int64(n.after))
}

type snapshotName struct {
	generation uint32
	zxid       zk.Zxid
}

func (n snapshotName) String() string {
	return fmt.Sprintf("snapshot.%08x-%016x", n.generation, int64(n.zxid))
}

// nameNumbers returns the numbers in a file name. Whoever uses them checks them by printing the name again.
func nameNumbers(name string) (numbers [3]int64) {
	_, rest, _ := strings.Cut(name, ".")
	for i := 0; i < len(numbers) && rest != ""; i++ {
		var digits string
		digits, rest, _ = strings.Cut(rest, "-")
		numbers[i], _ = strconv.ParseInt(digits, 16, 64)
	}
	return numbers
}

// listing is our files in one directory, oldest first.
type listing struct {
	logs      []logName
	snapshots []snapshotName
	temporary []string
	// kept are the generations that Keep has marked.
	kept []uint32
	// apache is a name that Apache ZooKeeper would have written.
	apache string
}

func list(files FS, dir string) (listing, error) {
	var l listing
	names, err := files.ReadDir(dir)
	for _, name := range names {
		base, temporary := strings.CutSuffix(name, temporarySuffix)
		n := nameNumbers(base)
		log, snapshot := logName{uint32(n[0]), uint32(n[1]), zk.Zxid(n[2])}, snapshotName{uint32(n[0]), zk.Zxid(n[1])}
		kind, _, _ := strings.Cut(base, ".")
		isLog, isSnapshot := kind == "log" && base == log.String(), kind == "snapshot" && base == snapshot.String()
		isKeep := kind == "keep" && base == keepName(log.generation)
		switch {
		case temporary && (isLog || isSnapshot || isKeep || base == acceptedEpochFile || base == currentEpochFile):
			l.temporary = append(l.temporary, name)
		case isLog:
			l.logs = append(l.logs, log)
		case isSnapshot:
			l.snapshots = append(l.snapshots, snapshot)
		case isKeep:
			l.kept = append(l.kept, log.generation)
		case isApacheName(name):
			l.apache = name
		}
	}
	return l, err
}

// isApacheName recognises Apache's directory, and the files in it, such as log.1 and snapshot.0.gz.
func isApacheName(name string) bool {
	prefix, rest, _ := strings.Cut(name, ".")
	zxid, _, _ := strings.Cut(rest, ".")
	_, err := strconv.ParseUint(zxid, 16, 64)
	return name == "version-2" || err == nil && (prefix == "log" || prefix == "snapshot")
}

// publish makes a file appear whole or not at all.
func publish(files FS, name string, fill func(File) error) error {
	temporary := name + temporarySuffix
	f, err := files.Create(temporary)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = files.Rename(temporary, name)
	}
	if err != nil {
		_ = files.Remove(temporary) // to free its space; the next Open tries again
		return err
	}
	return files.SyncDir(path.Dir(name))
}

func publishBytes(files FS, name string, content []byte) error {
	return publish(files, name, func(f File) error {
		_, err := f.WriteAt(content, 0)
		return err
	})
}

// remove does not mind that a purge and an Install may both want a file gone.
func remove(files FS, name string) error {
	if err := files.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// openSized opens a file and measures it.
func openSized(files FS, name string) (File, int64, error) {
	f, err := files.Open(name)
	if err != nil {
		return nil, 0, err
	}
	size, err := f.Size()
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, size, nil
}

// A file's header is 8 bytes of magic, the format's version, some 64-bit fields and a checksum.
func headerSize(fields int) int64 { return int64(8 + 4 + 8*fields + 4) }

func encodeHeader(magic string, fields ...uint64) []byte {
	header := bigEndian.AppendUint32([]byte(magic), formatVersion)
	for _, field := range fields {
		header = bigEndian.AppendUint64(header, field)
	}
	return bigEndian.AppendUint32(header, checksum(header))
}

func readHeader(r io.Reader, name, magic string, fields ...*uint64) (format uint32, err error) {
	header := make([]byte, headerSize(len(fields)))
	if _, err := io.ReadFull(r, header); isEOF(err) {
		return 0, &CorruptionError{name, 0, "the header is cut short"}
	} else if err != nil {
		return 0, err
	}
	if string(header[:8]) != magic {
		return 0, &CorruptionError{name, 0, "it does not begin with " + magic}
	}
	if format = bigEndian.Uint32(header[8:]); format < oldestFormat || format > formatVersion {
		return 0, &CorruptionError{name, 8, fmt.Sprintf("it has format %d, and this version reads formats %d to %d", format, oldestFormat, formatVersion)}
	}
	if end := len(header) - 4; checksum(header[:end]) != bigEndian.Uint32(header[end:]) {
		return 0, &CorruptionError{name, 0, "the header fails its checksum"}
	}
	for i, field := range fields {
		*field = bigEndian.Uint64(header[12+8*i:])
	}
	return format, nil
}

func isEOF(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }
