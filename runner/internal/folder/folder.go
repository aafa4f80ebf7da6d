// Package folder lays out the folders of runs and campaigns, and replaces nothing else.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/zabotage/zabotage/runner/internal/input"
)

var unsafeInName = regexp.MustCompile(`[^\w-]+`)

// newFolder makes a folder under zabotage-runs that no other run has, even one that starts in the same second.
func newFolder(label string) (string, error) {
	if err := os.MkdirAll(runsFolder, 0o755); err != nil {
		return "", err
	}
	base := filepath.Join(runsFolder, time.Now().Format("20060102-150405")+"-"+unsafeInName.ReplaceAllString(label, "-"))
	for dir, attempt := base, 2; ; dir, attempt = fmt.Sprintf("%s.%d", base, attempt), attempt+1 {
		if err := os.Mkdir(dir, 0o755); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
	}
}

// checkWritable finds out before the run, and leaves nothing behind.
func checkWritable(dir string) error {
	existing := dir
	for _, err := os.Stat(existing); errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing); _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	probe, err := os.MkdirTemp(existing, ".zabotage-")
	if err != nil {
		return input.Errorf("cannot write to %s (%w): name another folder with --out", dir, errors.Unwrap(err))
	}
	return os.Remove(probe)
}

// CheckApart refuses to replace a folder that is being read.
func CheckApart(out string, inputs []string) error {
	target, _ := os.Stat(out) // one that does not exist is the same as none
	if slices.ContainsFunc(inputs, func(dir string) bool {
		source, err := os.Stat(dir)
		return err == nil && os.SameFile(source, target)
	}) {
		return input.Errorf("--out %s is also a folder to read, and would be replaced: name another", out)
	}
	return nil
}

// Hold keeps every other zabotage out of an --out until release is called, or this process ends.
func Hold(out string) (release func(), err error) {
	if out == "" {
		return func() {}, nil // the folder will be a new one
	}
	_, absent := os.Stat(out)
	if err := os.MkdirAll(out, 0o755); err != nil {
		return nil, err
	}
	dir, err := os.Open(out)
	if err != nil {
		return nil, err
	}
	if heldElsewhere(dir) {
		dir.Close()
		return nil, input.Errorf("--out %s is in use by another zabotage: wait for that to end, or name another folder", out)
	}
	return func() {
		if absent != nil {
			_ = os.Remove(out) // only if nothing came of the run
		}
		dir.Close()
	}, nil
}

// litter matches what file managers, file systems and interrupted writes leave in a folder unasked, and the files that keep an empty one in git.
var litter = regexp.MustCompile(`(?i)^(\.DS_Store|\._.*|\.localized|Thumbs\.db|desktop\.ini|\.directory|lost\+found|\.nfs[0-9a-f]+|\.gitkeep|\.gitignore|(result|campaign)\.json\.tmp)$`)

// IsLitter reports whether a file of this name says nothing of whose the folder is.
func IsLitter(name string) bool { return litter.MatchString(name) }

// Entries lists a folder, less its litter.
func Entries(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return IsLitter(entry.Name()) }), err
}
