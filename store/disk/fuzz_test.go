package disk_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/store/disk"
)

// requireSoundIfOpened checks that a directory that boots takes an entry, and boots again with it.
func requireSoundIfOpened(t *testing.T, o disk.Options) {
	first := &history{}
	d, state, err := disk.Open(o, first)
	if err != nil || state.Last >= math.MaxInt64-1 {
		return
	}
	require.Equal(t, first.last, state.Last)
	write(t, d, state.Last+1, state.Last+1)
	_, _, second := open(t, o)
	require.Equal(t, first.text+text(state.Last+1, state.Last+1), second.text)
}

func FuzzLog(f *testing.F) {
	original := populated(f)
	names := find(f, options(original), "log.")
	for i, name := range names {
		f.Add(uint8(i), readFile(f, original, name), false)
		f.Add(uint8(i), readFile(f, original, name), true)
	}
	f.Fuzz(func(t *testing.T, which uint8, content []byte, reseal bool) {
		if content = bytes.Clone(content); reseal {
			disk.Reseal(content)
		}
		o := options(original.Clone())
		writeFile(t, o.FS, names[int(which)%len(names)], content)
		requireSoundIfOpened(t, o)
	})
}

func FuzzSnapshotFile(f *testing.F) {
	original := populated(f)
	name := find(f, options(original), "snapshot.")[0]
	f.Add(readFile(f, original, name))
	f.Fuzz(func(t *testing.T, content []byte) {
		o := options(original.Clone())
		writeFile(t, o.FS, name, content)
		requireSoundIfOpened(t, o)
	})
}
