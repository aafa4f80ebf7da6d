package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

const (
	acceptedEpochFile = "acceptedEpoch"
	currentEpochFile  = "currentEpoch"
)

// epochText begins with the epoch in decimal, for an operator to read.
func epochText(epoch zk.Epoch, format int) []byte {
	text := fmt.Appendf(nil, "%d\nzabd %d ", epoch, format)
	return fmt.Appendf(text, "%08x\n", checksum(text))
}

// SetAcceptedEpoch stores the highest epoch that this server has promised to follow.
func (d *Disk) SetAcceptedEpoch(epoch zk.Epoch) error { return d.setEpoch(acceptedEpochFile, epoch) }

// SetCurrentEpoch stores the epoch of the leader whose history this server holds.
func (d *Disk) SetCurrentEpoch(epoch zk.Epoch) error { return d.setEpoch(currentEpochFile, epoch) }

func (d *Disk) setEpoch(name string, epoch zk.Epoch) error {
	return d.afterSync(func() error {
		return publishBytes(d.options.FS, path.Join(d.options.DataDir, name), epochText(epoch, formatVersion))
	})
}

// readEpoch returns zero if the epoch was never stored.
func readEpoch(files FS, name string) (zk.Epoch, error) {
	f, err := files.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer f.Close()
	text := make([]byte, 64)
	n, err := f.ReadAt(text, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	digits, _, _ := strings.Cut(string(text[:n]), "\n")
	epoch, _ := strconv.ParseUint(digits, 10, 32)
	for format := oldestFormat; format <= formatVersion; format++ {
		if string(epochText(zk.Epoch(epoch), format)) == string(text[:n]) {
			return zk.Epoch(epoch), nil
		}
	}
	return 0, &CorruptionError{name, 0, fmt.Sprintf("it is not an epoch in a format from %d to %d with its checksum", oldestFormat, formatVersion)}
}
