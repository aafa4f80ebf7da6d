// Package datadir packs a node's files for a failed run's folder, in either world.
package datadir

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// Limit is the most that one node's files may take, compressed.
const Limit = 32 << 20

var errTooLarge = fmt.Errorf("they take more than %d MiB, compressed", Limit>>20)

type bounded struct{ archive bytes.Buffer }

func (b *bounded) Write(p []byte) (int, error) {
	if b.archive.Len()+len(p) > Limit {
		return 0, errTooLarge
	}
	return b.archive.Write(p)
}

// Zip packs the files of the given absolute names.
func Zip(names []string, open func(name string) (io.ReadCloser, error)) ([]byte, error) {
	var out bounded
	archive := zip.NewWriter(&out)
	add := func(name string) error {
		file, err := open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		header := &zip.FileHeader{Name: strings.TrimPrefix(name, "/"), Method: zip.Deflate}
		header.SetMode(fs.FileMode(0o644))
		entry, err := archive.CreateHeader(header)
		if err == nil {
			_, err = io.Copy(entry, file)
		}
		return err
	}
	for _, name := range names {
		if err := add(name); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.archive.Bytes(), err
}
