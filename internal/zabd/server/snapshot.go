package server

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zab"
	"github.com/zabotage/zabotage/zk"
)

// A snapshot on disk is lineageMagic, a length and the lineage, and then the store's
// own snapshot. That alone, as format 1 has it, says nothing of the history before it.
const (
	lineageMagic = "LINE"
	// maxLineageBytes is far above the longest.
	maxLineageBytes = 1 << 20
)

// frozen is a state that is to be saved.
type frozen struct {
	*store.View
	lineage zab.Lineage
}

func (f *frozen) content() io.Reader {
	lineage, _ := f.lineage.AppendBinary(nil) // never fails
	head := binary.BigEndian.AppendUint32([]byte(lineageMagic), uint32(len(lineage)))
	return io.MultiReader(bytes.NewReader(append(head, lineage...)), f.Reader())
}

// readLineage leaves content at the start of the store's snapshot.
func readLineage(zxid zk.Zxid, content *bufio.Reader) (lineage zab.Lineage, err error) {
	const headBytes = len(lineageMagic) + 4
	head, err := content.Peek(headBytes)
	if err != nil || !bytes.HasPrefix(head, []byte(lineageMagic)) {
		return zab.LineageFrom(zxid), err
	}
	length := binary.BigEndian.Uint32(head[len(lineageMagic):])
	if length > maxLineageBytes {
		return lineage, fmt.Errorf("its lineage claims %d bytes", length)
	}
	record := make([]byte, headBytes+int(length))
	if _, err := io.ReadFull(content, record); err != nil {
		return lineage, err
	}
	err = lineage.UnmarshalBinary(record[headBytes:])
	return lineage, err
}
