package store

import (
	"unsafe"

	"github.com/zabotage/zabotage/zk"
)

// kind says what ends a node's life. The values appear in logs and snapshots.
type kind uint8

const (
	persistent kind = iota
	ephemeral
	container
	expiring // a TTL node
)

// node is a znode. Its fields are ordered to leave no padding between them.
type node struct {
	// blob is the node's name followed by its data, in one allocation.
	blob string
	acl  *sharedACL

	czxid, mzxid, pzxid zk.Zxid
	ctime, mtime        int64
	// owner is an ephemeral's session, or a TTL in milliseconds.
	owner             int64
	version, aversion int32
	// creates counts the children ever created, and numbers the sequential ones.
	creates, children int32

	// Siblings form a ring in order of creation, and oldest is the first of this node's children.
	parent, oldest, next, previous slot

	nameLength uint32
	kind       kind
	nullData   bool
	// unsummed is set while the node is left out of the tree's checksum.
	unsummed bool
}

func (n *node) setBlob(name string, data []byte) {
	// Appending always copies, whereas name + "" would pin whatever name was cut from.
	blob := append(append(make([]byte, 0, len(name)+len(data)), name...), data...)
	n.blob = unsafe.String(unsafe.SliceData(blob), len(blob))
	n.nameLength, n.nullData = uint32(len(name)), data == nil
}

func (n *node) name() string { return n.blob[:n.nameLength] }

func (n *node) dataLength() int { return len(n.blob) - int(n.nameLength) }

// data returns the node's own bytes, which nobody may modify.
func (n *node) data() []byte {
	switch {
	case n.nullData:
		return nil
	case n.dataLength() == 0:
		return []byte{}
	}
	return unsafe.Slice(unsafe.StringData(n.blob[n.nameLength:]), n.dataLength())
}

func (n *node) stat() zk.Stat {
	stat := zk.Stat{
		Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.pzxid, Ctime: n.ctime, Mtime: n.mtime,
		Version: n.version, Aversion: n.aversion, Cversion: 2*n.creates - n.children,
		DataLength: int32(n.dataLength()), NumChildren: n.children,
	}
	if n.kind == ephemeral {
		stat.EphemeralOwner = zk.SessionID(n.owner)
	}
	return stat
}

// nextVersion skips -1, which in a request means any version.
func nextVersion(version int32) int32 {
	if version+1 == zk.AnyVersion {
		return 0
	}
	return version + 1
}
