// Package corruption decides what a cluster.Corruption does to a node's files, for every kind of cluster.
package corruption

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/cluster"
)

// Files is a node's disk, while its server is down.
type Files struct {
	Names []string
	Read  func(name string) ([]byte, error)
	// Write replaces a file's content, durably.
	Write func(name string, content []byte) error
}

// Corrupt damages the newest finished file that matches its glob and holds data. It says how, or "" if there is none.
func (f Files) Corrupt(logs, snapshots string, damage cluster.Corruption) (string, error) {
	glob := logs
	if damage.Snapshot {
		glob = snapshots
	}
	names := slices.DeleteFunc(f.Names, func(name string) bool {
		matched, _ := path.Match(glob, path.Base(name))
		return !matched || strings.HasSuffix(name, ".tmp")
	})
	// Names end in a zxid, which may not be padded.
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(b, a)) })
	for _, name := range names {
		content, err := f.Read(name)
		if err != nil {
			return "", err
		}
		// A log may be preallocated, and damage to its zeros would prove nothing.
		size := uint64(len(bytes.TrimRight(content, "\x00")))
		if size == 0 {
			continue
		}
		place, bit := damage.Seed%size, damage.Seed/size%8
		if damage.Truncate {
			return fmt.Sprintf("cut %s from %d bytes to %d", path.Base(name), size, place), f.Write(name, content[:place])
		}
		content[place] ^= 1 << bit
		return fmt.Sprintf("flipped bit %d of byte %d in %s", bit, place, path.Base(name)), f.Write(name, content)
	}
	return "", nil
}
