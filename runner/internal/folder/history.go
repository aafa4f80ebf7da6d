package folder

import (
	"cmp"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
)

// longHistory is the size from which a history is compressed. A shorter one stays as text that grep can read.
const longHistory = 16 << 20

// FindHistory returns the path of a run folder's history. If a harness was killed while it changed over, the plain one is whole.
func FindHistory(dir string) string {
	plain := filepath.Join(dir, HistoryFile)
	if _, err := os.Stat(plain); err != nil {
		if _, err := os.Stat(plain + ".zst"); err == nil {
			return plain + ".zst"
		}
	}
	return plain
}

// History is a history file that is being written. What Write is given is in the file when it returns.
type History struct {
	file   *os.File
	packer *zstd.Encoder
	// room is what may still be written uncompressed.
	room   int
	failed func(error)
	err    error
}

// CreateHistory starts the file. Its first error goes to failed, and later comes from Close: a
// run goes on without its file, since the verdict does not depend on that.
func CreateHistory(dir string, failed func(error)) (*History, error) {
	file, err := os.Create(filepath.Join(dir, HistoryFile))
	return &History{file: file, room: longHistory, failed: failed}, err
}

func (h *History) Write(text []byte) (int, error) {
	if h.err == nil {
		if h.err = h.write(text); h.err != nil {
			h.failed(h.err)
		}
	}
	return len(text), nil
}

func (h *History) write(text []byte) error {
	if h.packer != nil {
		_, err := h.packer.Write(text)
		return cmp.Or(err, h.packer.Flush())
	}
	_, err := h.file.Write(text)
	if h.room -= len(text); h.room < 0 && err == nil {
		return h.compress()
	}
	return err
}

// compress moves what there is to a compressed file, and goes on there.
func (h *History) compress() (err error) {
	plain := h.file
	defer plain.Close()
	if h.file, err = os.Create(plain.Name() + ".zst"); err != nil {
		return err
	}
	if h.packer, err = zstd.NewWriter(h.file, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)); err != nil {
		return err
	}
	if _, err = io.Copy(h.packer, io.NewSectionReader(plain, 0, math.MaxInt64)); err != nil {
		return err
	}
	if err = cmp.Or(h.packer.Flush(), plain.Close()); err != nil {
		return err
	}
	return os.Remove(plain.Name())
}

// Close ends the file, and returns the first error in writing it.
func (h *History) Close() error {
	if h.packer != nil && h.err == nil {
		h.err = h.packer.Close()
	}
	return cmp.Or(h.err, h.file.Close())
}
