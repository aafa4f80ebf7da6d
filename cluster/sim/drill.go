package sim

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

// drillPercent is how many deaths of a server are followed by a drill.
const drillPercent = 25

// drill damages one file in a copy of a machine's disk, and opens that. The faults that damage real disks
// can strike only one follower at a time, and seldom meet a header or an older file.
func (w *promises) drill(p *process) {
	m := p.machine
	if w.waived || !w.dice.percent(drillPercent) || !w.auditor.affords(m.cluster.now(), urgent) {
		return
	}
	source, names := m.drive.fs.Durable()
	committed, sealed := p.sealed()
	if sealed {
		source = m.drive.fs // a seal need not be durable
	}
	// Opening the copy clears away what a crash left unfinished.
	copied := source.Clone()
	sound, err := p.readContents(copied)
	if err != nil || len(sound.sums) == 0 {
		return
	}
	w.auditor.credit -= 4 * (costOfLook(names) + sound.bytes)
	if sealed && sound.committed < committed {
		w.neglected(p, "let its log rest without a record that %v was committed", committed)
		return
	}
	files := copied.Files()
	// Names sort by age, and it is the newest of each kind that count.
	logs, snapshots := finished(files, logPrefix), finished(files, snapshotPrefix)
	targets := slices.Concat(logs[max(len(logs)-3, 0):], snapshots[max(len(snapshots)-1, 0):], []string{files[w.dice.IntN(len(files))]})
	target := targets[w.dice.IntN(len(targets))]
	if w.dice.percent(10) {
		w.drillFormat(p, copied, oneOf(w.dice, append(snapshots[max(len(snapshots)-1, 0):], logs[len(logs)-1])...), sound)
		return
	}
	if w.dice.percent(10) {
		w.drillDirectory(p, copied, sound)
		return
	}
	damaged, damage, err := w.damage(copied, target, files)
	if err != nil {
		return
	}
	found, err := p.readContents(damaged)
	if err != nil {
		return
	}
	// Nothing can show that the end of the log is gone, nor that its last batch was synced until that is sealed.
	mayLoseEnd := slices.Contains(logs[max(len(logs)-2, 0):], target) && damaged == copied && (!sealed || !strings.HasPrefix(damage, "changed"))
	// The newest file may itself be that end, as a truncation, if a crash kept the file before from recording it.
	if target == logs[len(logs)-1] && damage == "removed" {
		found.state.Last = min(found.state.Last, sound.state.Last)
	}
	if !found.agreesWith(sound, mayLoseEnd) {
		w.broken(ruleDamageUnnoticed, "With %s %s, node %d would have started on other data than it had stored.", target, damage, m.config.ID)
	}
}

// drillFormat marks a file as the first release's, which must open, or as that of a release to come, which must not.
func (w *promises) drillFormat(p *process, fs *memfs.FS, target string, sound *contents) {
	content, err := fs.ReadFile(target)
	sumAt := snapshotSumAt
	if isKind(target, logPrefix) {
		sumAt = logSumAt
	}
	if err != nil || len(content) < sumAt+crc32.Size {
		return
	}
	format := oneOf(w.dice, 1, binary.BigEndian.Uint32(content[formatAt:])+1)
	binary.BigEndian.PutUint32(content[formatAt:], format)
	binary.BigEndian.PutUint32(content[sumAt:], crc32.Checksum(content[:sumAt], castagnoli))
	if fs.Overwrite(target, content) != nil {
		return
	}
	found, err := p.readContents(fs)
	if format == 1 && (err != nil || !found.agreesWith(sound, false)) || format > 1 && err == nil {
		w.broken(ruleDamageUnnoticed, "With %s in format %d, node %d was wrong about whether it could start: %v.", target, format, p.config.ID, err)
	}
}

// drillDirectory does what an operator might: leave a file of their own or of Apache's, or clear out all of one kind.
func (w *promises) drillDirectory(p *process, fs *memfs.FS, sound *contents) {
	files := fs.Files()
	hasSnapshot, opens, deed := len(finished(files, snapshotPrefix)) > 0, true, ""
	leave := func(names ...string) {
		deed = oneOf(w.dice, names...)
		_, _ = fs.Create(dataDir + deed) // which memory never refuses
	}
	remove := func(what string, test func(name string) bool) {
		opens, deed = false, what
		for _, name := range slices.DeleteFunc(files, func(name string) bool { return !test(name) }) {
			_ = fs.Remove(name) // which is there
		}
	}
	switch roll := w.dice.IntN(3); {
	case roll == 0 && hasSnapshot && w.dice.percent(50):
		remove("nothing but snapshots", func(name string) bool { return !isKind(name, snapshotPrefix) })
	case roll == 0 && sound.state.AcceptedEpoch != 0:
		remove("no log", func(name string) bool { return isKind(name, logPrefix) })
	case roll == 1:
		opens = hasSnapshot // an import leaves Apache's files beside its snapshot
		leave("version-2", "log.1", "snapshot.2a.gz")
	default:
		leave("myid", "log.txt", "snapshot.old", "keep.me", "notes.1", "notes.tmp", "log.00000000-00000000-0000000000000000x")
	}
	before := len(fs.Files())
	found, err := p.readContents(fs)
	if (err == nil) != opens || opens && !found.agreesWith(sound, false) || len(fs.Files()) != before {
		w.broken(ruleDamageUnnoticed, "With %s in its directory, node %d was wrong about whether it could start, or removed a file: %v.", deed, p.config.ID, err)
	}
}

func (w *promises) damage(fs *memfs.FS, target string, files []string) (damaged *memfs.FS, words string, err error) {
	const headerBytes = 64
	if w.dice.percent(25) {
		calls := 1 + w.dice.IntN(40)
		words = fmt.Sprintf("intact, and call %d to the disk failing", calls)
		return fs.WithHooks(memfs.Hooks{Before: func(memfs.Call) error {
			if calls--; calls == 0 {
				return syscall.EIO
			}
			return nil
		}}), words, nil
	}
	content, err := fs.ReadFile(target)
	if err != nil || len(content) == 0 {
		return nil, "", io.ErrUnexpectedEOF
	}
	place := w.dice.IntN(len(content))
	if w.dice.percent(30) {
		place %= headerBytes
	}
	switch roll := w.dice.IntN(10); {
	case roll < 1 && !strings.HasSuffix(target, "Epoch"): // a missing epoch is one that was never stored
		return fs, "removed", fs.Remove(target)
	case roll < 2 && !strings.HasSuffix(target, "Epoch"):
		other := files[max(slices.Index(files, target)-1, 0)]
		if content, err = fs.ReadFile(other); err != nil {
			return nil, "", err
		}
		return fs, "replaced by " + other, fs.Overwrite(target, content)
	case roll < 5:
		return fs, fmt.Sprintf("cut to %d bytes", place), fs.Overwrite(target, content[:place])
	}
	content[place] ^= 1 << w.dice.IntN(8)
	return fs, fmt.Sprintf("changed at byte %d", place), fs.Overwrite(target, content)
}

// contents is a disk.Recovery that keeps a checksum of each entry, and under the negated zxid of the snapshot.
type contents struct {
	state     disk.State
	sums      map[zk.Zxid]uint32
	bytes     int64
	committed zk.Zxid
}

func (m *machine) readContents(fs disk.FS) (c *contents, err error) {
	c = &contents{sums: map[zk.Zxid]uint32{}}
	_, c.state, err = disk.Open(m.diskOptions(fs), c)
	return c, err
}

func (c *contents) agreesWith(sound *contents, mayLoseEnd bool) bool {
	for place, sum := range c.sums {
		if original, known := sound.sums[place]; known && original != sum {
			return false
		}
	}
	state := c.state
	if state.TornTail = sound.state.TornTail; mayLoseEnd {
		state.Last = max(state.Last, sound.state.Last)
	}
	return state == sound.state
}

func (c *contents) Restore(zxid zk.Zxid, snapshot io.Reader) (err error) {
	sum := crc32.New(castagnoli)
	c.bytes, err = io.Copy(sum, snapshot)
	c.sums[-zxid], c.committed = sum.Sum32(), zxid
	return err
}

func (c *contents) Replay(p zk.Proposal) error {
	c.sums[p.Zxid] = crc32.Checksum(p.Payload, castagnoli)
	c.bytes += entryCost + int64(len(p.Payload))
	return nil
}

func (c *contents) Committed(zxid zk.Zxid) error {
	c.committed = zxid
	return nil
}
