// Package apachedata reads the snapshots and transaction logs of Apache ZooKeeper
// 3.5 to 3.9, and gives the state that a server would start with. It only reads,
// and shares no code with zabd's tree.
package apachedata

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// State is a server's data after its last logged transaction.
type State struct {
	Zxid zk.Zxid
	// The epochs are zero for a server that has always been standalone.
	AcceptedEpoch, CurrentEpoch zk.Epoch
	// Sessions has each open session's timeout.
	Sessions map[zk.SessionID]time.Duration
	Root     *Node

	// Snapshot is the file that was loaded, and Replayed counts the transactions after it.
	Snapshot string
	Replayed int
	// Notes say what was passed over, such as an unfinished snapshot or a torn record.
	Notes []string
}

// Damage is a fault in a file.
type Damage struct {
	File string
	// Offset is where the bad record starts. In a compressed snapshot it counts the bytes once expanded.
	Offset int
	Reason string
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s", d.File, d.Offset, d.Reason)
}

// Dir is a folder of snapshots, logs or both.
type Dir struct {
	// Path is for messages.
	Path string
	FS   fs.FS
}

// DirAt takes a dataDir or dataLogDir, or the folder version-2 within it.
func DirAt(path string) Dir {
	if inner := filepath.Join(path, "version-2"); isDir(inner) {
		path = inner
	}
	return Dir{path, os.DirFS(path)}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// HasLogs reports whether the folder can be read and holds a transaction log.
func (d Dir) HasLogs() bool {
	logs, _ := d.list(logName)
	return len(logs) > 0
}

// HasSnapshots is like HasLogs.
func (d Dir) HasSnapshots() bool {
	snapshots, _ := d.list(snapshotName)
	return len(snapshots) > 0
}

// file is named for a zxid: the first in a log, or the last applied before a snapshot began.
type file struct {
	dir  Dir
	name string
	zxid zk.Zxid
}

var (
	snapshotName = regexp.MustCompile(`^snapshot\.([0-9a-f]+)(\.gz|\.snappy)?$`)
	logName      = regexp.MustCompile(`^log\.([0-9a-f]+)$`)
)

// list is in order of zxid.
func (d Dir) list(pattern *regexp.Regexp) (files []file, err error) {
	entries, err := fs.ReadDir(d.FS, ".")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Path, err)
	}
	for _, entry := range entries {
		if match := pattern.FindStringSubmatch(entry.Name()); match != nil {
			if zxid, err := strconv.ParseInt(match[1], 16, 64); err == nil {
				files = append(files, file{d, entry.Name(), zk.Zxid(zxid)})
			}
		}
	}
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(a.zxid, b.zxid) })
	return files, nil
}

func (f file) path() string { return filepath.Join(f.dir.Path, f.name) }

func (f file) read() ([]byte, error) {
	content, err := fs.ReadFile(f.dir.FS, f.name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.dir.Path, err)
	}
	return content, nil
}

func (f file) damage(offset int, format string, args ...any) *Damage {
	return &Damage{f.path(), offset, fmt.Sprintf(format, args...)}
}

// Read loads the newest whole snapshot, and replays the logs over it. Unlike ZooKeeper,
// it fails wherever it can tell that transactions are missing. Bad bytes give a *Damage.
func Read(snapshots, logs Dir) (*State, error) {
	r, err := loadNewest(snapshots)
	if err != nil {
		return nil, err
	}
	if err := r.replayLogs(logs); err != nil {
		return nil, err
	}
	for _, skipped := range r.skipped {
		if !skipped.bridged {
			return nil, fmt.Errorf("%w; and the logs in %s do not lead to it from %s", skipped.damage, logs.Path, r.Snapshot)
		}
		r.note("%v; the older %s and the logs take its place", skipped.damage, filepath.Base(r.Snapshot))
	}
	if r.horizon > r.Zxid {
		return nil, fmt.Errorf("%s holds changes up to %v, but the logs in %s end at %v: a log is missing or cut short", r.Snapshot, r.horizon, logs.Path, r.Zxid)
	}
	if r.AcceptedEpoch, err = readEpoch(file{dir: snapshots, name: "acceptedEpoch"}); err != nil {
		return nil, err
	}
	if r.CurrentEpoch, err = readEpoch(file{dir: snapshots, name: "currentEpoch"}); err != nil {
		return nil, err
	}
	if err := r.finish(); err != nil {
		return nil, err
	}
	return &r.State, nil
}

// skippedSnapshot could not be loaded. It is bridged once the logs have reached its zxid.
type skippedSnapshot struct {
	zxid    zk.Zxid
	damage  *Damage
	bridged bool
}

func loadNewest(dir Dir) (*recovery, error) {
	snapshots, err := dir.list(snapshotName)
	if err != nil {
		return nil, err
	}
	var skipped []skippedSnapshot
	for _, snapshot := range slices.Backward(snapshots) {
		r, err := loadSnapshot(snapshot)
		if damage, ok := errors.AsType[*Damage](err); ok {
			skipped = append(skipped, skippedSnapshot{zxid: snapshot.zxid, damage: damage})
			continue
		}
		if err == nil {
			r.skipped = skipped
			r.reach(snapshot.zxid)
		}
		return r, err
	}
	if len(skipped) > 0 {
		return nil, fmt.Errorf("%w; and no older snapshot is whole", skipped[0].damage)
	}
	return nil, fmt.Errorf("%s holds no snapshot of Apache ZooKeeper", dir.Path)
}

func readEpoch(f file) (zk.Epoch, error) {
	text, err := f.read()
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	epoch, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 31)
	if err != nil {
		return 0, f.damage(0, "it is not an epoch")
	}
	return zk.Epoch(epoch), nil
}

// SessionPassword is what a client shows to resume a session. ZooKeeper stores
// none: it takes 16 bytes from a java.util.Random that the id seeds.
func SessionPassword(id zk.SessionID) []byte {
	const salt, multiplier, increment, mask = 0xB3415C00, 0x5DEECE66D, 0xB, 1<<48 - 1
	var password []byte
	for state := (uint64(id) ^ salt ^ multiplier) & mask; len(password) < 16; {
		state = (state*multiplier + increment) & mask
		password = binary.LittleEndian.AppendUint32(password, uint32(state>>16))
	}
	return password
}
