package sim

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/store/disk"
)

// What the simulator knows of a data directory, from docs/data-directory.md. It shares no code with the server's reading of it.
const (
	logPrefix, snapshotPrefix, keepPrefix = "log.", "snapshot.", "keep."
	// A header holds the format's number, and ends in its checksum.
	formatAt, logSumAt, snapshotSumAt = 8, 52, 28
	frameHeaderBytes                  = 56
)

// The names of logs and snapshots begin with a generation and end with a zxid, each of one width.
func generationOf(name string) string { return name[strings.Index(name, ".")+1:][:8] }
func zxidOf(name string) string       { return name[len(name)-16:] }

func isKind(name, prefix string) bool { return strings.HasPrefix(path.Base(name), prefix) }

func finished(files []string, prefix string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !isKind(name, prefix) || strings.HasSuffix(name, ".tmp") })
}

func (m *machine) diskOptions(fs disk.FS) disk.Options {
	return disk.Options{FS: fs, DataDir: m.config.DataDir, LogDir: m.config.LogDir}
}

// filing is the driver's record of what a process has done with its files.
type filing struct {
	open int
	// logEnd is how far the log's file is written, unless the process has yet to write to it.
	logEnd int64
	// earlyLogs counts the files of the log that were begun before the last was full, and reasons the steps that call for one.
	earlyLogs, reasons int
	// stored counts the snapshots since one came from a leader.
	stored int
	// keeps is set once it has said that it keeps the files that such a snapshot replaces.
	keeps bool
}

// watchedFS is a disk as one process uses it.
type watchedFS struct {
	disk.FS
	process *process
}

func (f watchedFS) Open(name string) (disk.File, error) {
	file, err := f.FS.Open(name)
	return f.watch(file, err, isKind(name, logPrefix))
}

func (f watchedFS) Create(name string) (disk.File, error) {
	file, err := f.FS.Create(name)
	if p := f.process; err == nil && isKind(name, logPrefix) {
		p.cluster.promises.beganLog(p)
	}
	return f.watch(file, err, false)
}

func (f watchedFS) watch(file disk.File, err error, isLog bool) (disk.File, error) {
	if err != nil {
		return nil, err
	}
	f.process.filing.open++
	return watchedFile{file, f.process, isLog}, nil
}

type watchedFile struct {
	disk.File
	process *process
	isLog   bool
}

func (f watchedFile) WriteAt(content []byte, offset int64) (int, error) {
	// A frame begins with a marker, and padding with zeros.
	if p := f.process; f.isLog && slices.Max(content[:min(len(content), 8)]) != 0 {
		const leastFull = 1 << 10 // below which a file may hold nothing but frames without entries
		p.filing.logEnd = offset + int64(len(content))
		if len(content) > frameHeaderBytes && offset >= max(p.segmentBytes(), leastFull) && !p.dead {
			p.cluster.promises.neglected(p, "added to a file of its log that was full at %d bytes", offset)
		}
	}
	return f.File.WriteAt(content, offset)
}

func (f watchedFile) Close() error {
	f.process.filing.open--
	return f.File.Close()
}

func (m *machine) segmentBytes() int64 { return cmp.Or(m.config.SegmentBytes, 64<<20) }

func (w *promises) beganLog(p *process) {
	f := &p.filing
	if f.logEnd != 0 && f.logEnd < p.segmentBytes() {
		f.earlyLogs++
	}
	// A snapshot is announced only after its file of the log is begun.
	if f.logEnd = 0; f.earlyLogs > f.reasons+1 {
		w.neglected(p, "began a new file of its log, with room left in the last")
	}
}

func (w *promises) checkLeftovers(p *process) {
	files := p.drive.fs.Files()
	logs := finished(files, logPrefix)
	if len(logs) == 0 {
		return
	}
	for _, name := range files {
		spent := (isKind(name, logPrefix) || isKind(name, snapshotPrefix)) &&
			generationOf(name) != generationOf(logs[len(logs)-1]) && !slices.Contains(files, dataDir+keepPrefix+generationOf(name))
		if spent || strings.HasSuffix(name, ".tmp") {
			w.neglected(p, "started and left %s behind", name)
		}
	}
}

func (w *promises) checkKept(p *process) {
	files := p.drive.fs.Files()
	marks := finished(files, keepPrefix)
	isKept := func(log string) bool { return len(marks) > 0 && generationOf(log) == generationOf(marks[len(marks)-1]) }
	if !slices.ContainsFunc(finished(files, logPrefix), isKept) {
		w.neglected(p, "removed the files that it had said it would keep")
	}
}

func (w *promises) checkPurge(p *process) {
	files, retain := p.drive.fs.Files(), p.config.RetainSnapshots
	logs, snapshots := finished(files, logPrefix), finished(files, snapshotPrefix)
	if len(logs) == 0 || len(snapshots) == 0 || generationOf(snapshots[0]) != generationOf(logs[len(logs)-1]) || generationOf(logs[0]) != generationOf(snapshots[0]) {
		return // a snapshot from the leader is on its way in
	}
	switch stored := p.filing.stored; {
	case retain > 0 && len(snapshots) > retain, len(snapshots) < stored && (retain == 0 || len(snapshots) < retain):
		w.neglected(p, "has %d snapshots after storing %d, and is to retain %d", len(snapshots), stored, retain)
	case zxidOf(logs[len(logs)-1]) < zxidOf(snapshots[len(snapshots)-1]):
		w.neglected(p, "went on with %s, which can never be purged by %s", logs[len(logs)-1], snapshots[len(snapshots)-1])
	case len(snapshots) != retain:
	case zxidOf(logs[0]) > zxidOf(snapshots[0]):
		w.neglected(p, "purged the log that %s needs", snapshots[0])
	case len(logs) > 1 && zxidOf(logs[1]) <= zxidOf(snapshots[0]) && retain > 1:
		w.neglected(p, "kept %s, which no snapshot needs", logs[0])
	}
}
