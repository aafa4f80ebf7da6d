package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/internal/zoocfg"
)

// claimDirectories keeps other processes out of the data directories until
// release is called or this one dies. It locks the directories themselves, so
// a refused process has written nothing.
func claimDirectories(cfg *zoocfg.Config) (release func(), err error) {
	var held []*os.File
	release = func() {
		for _, dir := range held {
			dir.Close()
		}
	}
	for _, path := range []string{cfg.Node.DataDir, cfg.Node.LogDir} {
		if slices.ContainsFunc(held, func(dir *os.File) bool { return isFile(dir, path) }) {
			continue
		}
		dir, err := lockDirectory(path)
		if err != nil {
			release()
			return nil, err
		}
		held = append(held, dir)
	}
	return release, nil
}

func isFile(file *os.File, path string) bool {
	a, errA := file.Stat()
	b, errB := os.Stat(path)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

func lockDirectory(path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o750); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		dir.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("%s is in use by another zabd", path)
		}
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return dir, nil
}

// storeID writes an id that came from the environment, so that the data stays tied to it.
func storeID(cfg *zoocfg.Config) error {
	if cfg.IDIsStored || len(cfg.Members) == 0 {
		return nil
	}
	path := filepath.Join(cfg.Node.DataDir, zoocfg.IDFile)
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, cfg.Node.ID)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
