package image

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// tree is the files of an image, by their absolute path in it.
type tree map[string]source

// source is a file's content, from this machine's disk or from memory, or else an empty directory.
type source struct {
	file    string
	content []byte
	dirMode int64
	owner   int
}

// addDirectory adds the files below a directory, following links to files.
func (t tree) addDirectory(to, from string) error {
	from, err := filepath.EvalSymlinks(from)
	if err != nil {
		return err
	}
	return filepath.WalkDir(from, func(file string, _ fs.DirEntry, err error) error {
		if info, dangling := os.Stat(file); err == nil && dangling == nil && info.Mode().IsRegular() {
			t[path.Join(to, filepath.ToSlash(strings.TrimPrefix(file, from)))] = source{file: file}
		}
		return err
	})
}

// writeTo writes a tar archive that depends on nothing but the names and the contents.
func (t tree) writeTo(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if err := t[name].writeTo(archive, strings.TrimPrefix(name, "/")); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (s source) writeTo(archive *tar.Writer, name string) error {
	if s.dirMode != 0 {
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: s.dirMode, Uid: s.owner, Gid: s.owner})
	}
	var content io.Reader = bytes.NewReader(s.content)
	size := int64(len(s.content))
	if s.file != "" {
		file, err := os.Open(s.file)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		content, size = file, info.Size()
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

// stream returns the archive. Closing it stops the writing.
func (t tree) stream() io.ReadCloser {
	r, w := io.Pipe()
	go func() { w.CloseWithError(t.writeTo(w)) }()
	return r
}

// digest names the tree's content, with whatever else goes into an image.
func (t tree) digest(also ...string) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", also)
	err := t.writeTo(hash)
	return fmt.Sprintf("%x", hash.Sum(nil)[:8]), err
}
