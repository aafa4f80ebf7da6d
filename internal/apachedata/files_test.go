package apachedata_test

import (
	"encoding/binary"
	"fmt"
	"hash/adler32"
	"testing/fstest"

	"github.com/zabotage/zabotage/internal/apachedata"
	"github.com/zabotage/zabotage/zk"
)

// jute encodes an int in 4 bytes, an int64 in 8, and a string with its length. Bytes go in as they are.
func jute(fields ...any) (b []byte) {
	for _, field := range fields {
		switch v := field.(type) {
		case int:
			b = binary.BigEndian.AppendUint32(b, uint32(v))
		case int64:
			b = binary.BigEndian.AppendUint64(b, uint64(v))
		case string:
			b = append(binary.BigEndian.AppendUint32(b, uint32(len(v))), v...)
		case []byte:
			b = append(b, v...)
		default:
			panic(fmt.Sprintf("%T", field))
		}
	}
	return b
}

func seal(b []byte) []byte { return jute(b, int64(adler32.Checksum(b)), "/") }

const session int64 = 0x100000a0b0c0001

// saved is a node in a snapshot, with the open ACL unless it has another's number.
type saved struct {
	path, data               string
	czxid, pzxid, acl, owner int64
	creates                  int
}

// snapshotBody has one session.
func snapshotBody(nodes ...saved) []byte {
	b := jute(1, session, 4000, 0)
	for _, n := range nodes {
		b = jute(b, n.path, n.data, n.acl-1, n.czxid, n.czxid, int64(0), int64(0), 0, n.creates, 0, n.owner, max(n.czxid, n.pzxid))
	}
	return jute(b, "/")
}

func sealedSnapshot(body []byte) []byte { return seal(jute([]byte("ZKSN"), 2, int64(-1), body)) }

// snapshot is as 3.5 writes it.
func snapshot(nodes ...saved) []byte { return sealedSnapshot(snapshotBody(nodes...)) }

func record(zxid int64, op zk.Op, body ...any) []byte {
	txn := jute(session, 1, zxid, zxid*1000, int(op), jute(body...))
	return jute(int64(adler32.Checksum(txn)), string(txn), []byte("B"))
}

func log(records ...any) []byte {
	return jute([]byte("ZKLG"), 2, int64(0), jute(records...), make([]byte, 300))
}

var annOnly = jute(1, 31, "sasl", "ann")

func create(zxid int64, path string, creates int) []byte {
	return record(zxid, zk.OpCreate, path, "new", annOnly, []byte{0}, creates)
}

type files map[string][]byte

func (f files) read() (*apachedata.State, error) {
	fsys := fstest.MapFS{}
	for name, content := range f {
		fsys[name] = &fstest.MapFile{Data: content}
	}
	dir := apachedata.Dir{Path: "dir", FS: fsys}
	return apachedata.Read(dir, dir)
}
