package agent

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// dataFiles lists the regular files in the data directories, but for myid.
func dataFiles(dirs []sidecar.Dir) ([]string, error) {
	var files []string
	for _, dir := range dirs {
		err := filepath.WalkDir(dir.Volume, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && path != filepath.Join(dirs[0].Volume, "myid") {
				files = append(files, path)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// wipe leaves the empty directories, so that triggers go on watching them.
func wipe(dirs []sidecar.Dir) (int, error) {
	files, err := dataFiles(dirs)
	for _, file := range files {
		if err := os.Remove(file); err != nil {
			return 0, err
		}
	}
	return len(files), err
}

// corrupt damages the newest file that matches and holds data.
func corrupt(dirs []sidecar.Dir, glob string, damage cluster.Corruption) (string, error) {
	files, err := dataFiles(dirs)
	if err != nil {
		return "", err
	}
	files = slices.DeleteFunc(files, func(path string) bool {
		matched, _ := filepath.Match(glob, filepath.Base(path))
		return !matched || strings.HasSuffix(path, ".tmp")
	})
	// Names end in a zxid, which may not be padded.
	slices.SortFunc(files, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(b, a)) })
	for _, path := range files {
		content, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		// A log may be preallocated, and damage to its zeros would prove nothing.
		if data := bytes.TrimRight(content, "\x00"); len(data) > 0 {
			return damageFile(path, data, damage)
		}
	}
	return "", nil
}

func damageFile(path string, data []byte, damage cluster.Corruption) (string, error) {
	random := rand.New(rand.NewPCG(damage.Seed, 0))
	offset := random.Int64N(int64(len(data)))
	if damage.Truncate {
		return fmt.Sprintf("cut %s from %d bytes to %d", filepath.Base(path), len(data), offset), os.Truncate(path, offset)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	bit := random.IntN(8)
	_, err = file.WriteAt([]byte{data[offset] ^ 1<<bit}, offset)
	return fmt.Sprintf("flipped bit %d of byte %d in %s", bit, offset, filepath.Base(path)), err
}
