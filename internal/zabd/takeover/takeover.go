// Package takeover turns the data of an Apache ZooKeeper server into a zabd data directory.
package takeover

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/internal/apachedata"
	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

// Source is where Apache's files are. LogDir may be left empty.
type Source struct{ DataDir, LogDir string }

// Import fills cfg's directories, which must hold no data of zabd's, and writes what it did to report.
// If it fails they are as they were. Keeping a server out meanwhile is the caller's job.
func Import(from Source, cfg *nodecfg.Config, report io.Writer) error {
	if err := refuseExistingData(cfg); err != nil {
		return err
	}
	snapshots, logs, err := from.find(cfg)
	if err != nil {
		return err
	}
	state, err := apachedata.Read(snapshots, logs)
	if err != nil {
		return err
	}
	// Clients see an epoch's first zxid before its first transaction, and leave a server that is behind them.
	last := state.Zxid
	state.Zxid = max(last, zk.MakeZxid(state.CurrentEpoch, 0))
	epoch := max(1, state.AcceptedEpoch, state.Zxid.Epoch())
	notes := slices.Concat(state.Notes, unusableSchemes(state.Root, cfg))
	summary := fmt.Sprintf("read %s, and %d transactions up to %v from %s", state.Snapshot, state.Replayed, last, logs.Path)

	tree, err := convert(state)
	if err != nil {
		return fmt.Errorf("%s: zabd cannot hold this tree: %w", snapshots.Path, err)
	}
	if err := install(cfg, tree, epoch); err != nil {
		return err
	}
	for _, note := range notes {
		fmt.Fprintln(report, "warning:", note)
	}
	counts := tree.Counts()
	fmt.Fprintf(report, "%s\nimported into %s: zxid %v, nodes %d, ephemerals %d, sessions %d\n",
		summary, cfg.DataDir, tree.Zxid(), counts.Nodes, counts.Ephemerals, counts.Sessions)
	return nil
}

// find never settles for a snapshot alone, since that would lose every write after it without a word.
func (s Source) find(cfg *nodecfg.Config) (snapshots, logs apachedata.Dir, err error) {
	for _, dir := range []string{s.DataDir, cmp.Or(s.LogDir, s.DataDir)} {
		if _, err := os.ReadDir(dir); err != nil {
			return snapshots, logs, err
		}
	}
	snapshots = apachedata.DirAt(s.DataDir)
	configured := apachedata.DirAt(cfg.LogDir)
	// The configured log directory is another server's if the configured data directory is.
	own := apachedata.DirAt(cfg.DataDir)
	isCandidate := configured.HasLogs() && (!own.HasSnapshots() || sameDir(own.Path, snapshots.Path))
	const ask = "name Apache's dataLogDir with --log-dir"
	switch {
	case !snapshots.HasSnapshots():
		err = fmt.Errorf("%s holds no snapshot of Apache ZooKeeper: give its dataDir, which has a folder version-2", s.DataDir)
	case s.LogDir != "":
		if logs = apachedata.DirAt(s.LogDir); !logs.HasLogs() && (snapshots.HasLogs() || !sameDir(logs.Path, snapshots.Path)) {
			err = fmt.Errorf("%s holds no transaction log", logs.Path)
		}
	case snapshots.HasLogs() && isCandidate && !sameDir(snapshots.Path, configured.Path):
		err = fmt.Errorf("both %s and %s hold transaction logs: %s", snapshots.Path, configured.Path, ask)
	case snapshots.HasLogs():
		logs = snapshots
	case isCandidate:
		logs = configured
	default:
		err = fmt.Errorf("%s holds no transaction log: %s, or the same folder again if the server has logged nothing", snapshots.Path, ask)
	}
	return snapshots, logs, err
}

func sameDir(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// unusableSchemes warns of ACL entries that no client could match under cfg.
func unusableSchemes(root *apachedata.Node, cfg *nodecfg.Config) (notes []string) {
	usable := map[string]bool{"world": true, "ip": true, "digest": true, "sasl": cfg.SASL.Passwords != nil, "x509": cfg.Store.X509}
	unusable := map[string]int{}
	for n := range root.All() {
		for _, entry := range n.ACL {
			if !usable[entry.Scheme] {
				unusable[entry.Scheme]++
			}
		}
	}
	for _, scheme := range slices.Sorted(maps.Keys(unusable)) {
		notes = append(notes, fmt.Sprintf("no client can prove an identity in the scheme %q with this configuration; ACL entries that name it: %d", scheme, unusable[scheme]))
	}
	return notes
}

// dataFiles are how the names of zabd's files start, in the order in which an import puts them in place.
// zabd refuses a log without its snapshot, so it starts on no directory that a crash left half filled.
var dataFiles = []string{"log.", "acceptedEpoch", "currentEpoch", "snapshot."}

func rank(name string) int {
	return slices.IndexFunc(dataFiles, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func refuseExistingData(cfg *nodecfg.Config) error {
	for _, dir := range []string{cfg.DataDir, cfg.LogDir} {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			if rank(entry.Name()) >= 0 {
				return fmt.Errorf("%s already holds data, such as %s: an import replaces nothing, so move the logs, snapshots and epoch files away first", dir, entry.Name())
			}
		}
	}
	return nil
}

// stagingName is the folder, in each directory, where the files are made.
const stagingName = "import.tmp"

func install(cfg *nodecfg.Config, tree *store.Store, epoch zk.Epoch) error {
	data, logs := filepath.Join(cfg.DataDir, stagingName), filepath.Join(cfg.LogDir, stagingName)
	if sameDir(cfg.DataDir, cfg.LogDir) {
		logs = data
	}
	clearStaging := func() error { return errors.Join(os.RemoveAll(data), os.RemoveAll(logs)) }
	if err := clearStaging(); err != nil {
		return err
	}
	err := write(disk.Options{FS: disk.OS(), DataDir: data, LogDir: logs, Salt: rand.Uint64()}, tree, epoch)
	if err == nil {
		err = moveUp(slices.Compact([]string{logs, data}))
	}
	return errors.Join(err, clearStaging())
}

func write(options disk.Options, tree *store.Store, epoch zk.Epoch) error {
	d, _, err := disk.Open(options, nil) // a new directory has nothing to recover
	if err != nil {
		return err
	}
	// After one error the disk gives it again, and does nothing more.
	return cmp.Or(d.Install(tree.Zxid(), tree.Freeze().Reader()), d.SetAcceptedEpoch(epoch), d.SetCurrentEpoch(epoch), d.Close())
}

// moveUp moves the files of each staging folder into its parent, all or none.
func moveUp(staging []string) error {
	var staged []string
	for _, dir := range staging {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			staged = append(staged, filepath.Join(dir, entry.Name()))
		}
	}
	slices.SortFunc(staged, func(a, b string) int { return cmp.Compare(rank(filepath.Base(a)), rank(filepath.Base(b))) })
	var moved []string
	for _, path := range staged {
		parent := filepath.Dir(filepath.Dir(path))
		moved = append(moved, filepath.Join(parent, filepath.Base(path)))
		if err := errors.Join(os.Rename(path, moved[len(moved)-1]), disk.OS().SyncDir(parent)); err != nil {
			for _, path := range slices.Backward(moved) {
				_ = os.Remove(path) // the last may not have arrived
			}
			return err
		}
	}
	return nil
}
