package agent

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/internal/corruption"
	"github.com/zabotage/zabotage/cluster/internal/datadir"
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

func corrupt(setup sidecar.Setup, how cluster.Corruption) (string, error) {
	names, err := dataFiles(setup.Dirs)
	if err != nil {
		return "", err
	}
	write := func(name string, content []byte) error { return os.WriteFile(name, content, 0o644) }
	return corruption.Files{Names: names, Read: os.ReadFile, Write: write}.Corrupt(setup.LogGlob, setup.SnapshotGlob, how)
}

// PackData names each file as the server does.
func (a *agent) PackData(_ sidecar.None, archive *[]byte) error {
	return a.server.WhileDown(func() error {
		a.writeBack()
		files, err := dataFiles(a.setup.Dirs)
		if err != nil {
			return err
		}
		stored := map[string]string{}
		for _, dir := range a.setup.Dirs {
			for _, file := range files {
				if name, within := strings.CutPrefix(file, dir.Volume+"/"); within {
					stored[filepath.Join(dir.Path, name)] = file
				}
			}
		}
		*archive, err = datadir.Zip(slices.Sorted(maps.Keys(stored)), func(name string) (io.ReadCloser, error) { return os.Open(stored[name]) })
		return err
	})
}
