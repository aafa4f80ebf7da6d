package apachedata

import (
	"bytes"
	"compress/gzip"
	"errors"
	"hash"
	"hash/adler32"
	"io"
	"path"
	"time"

	"github.com/klauspost/compress/snappy/xerial"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

const (
	snapshotMagic = "ZKSN"
	// headerSize is that of both kinds of file: the magic, a version and an unused id.
	headerSize = 16
	// openACLNumber stands for world:anyone, and is not in a snapshot's table.
	openACLNumber = -1
	configPath    = "/zookeeper/config"
)

// snapshotReader reads a header, the sessions, a table of ACLs and the nodes, depth
// first, and then a checksum. From 3.6 a digest follows, with another checksum.
type snapshotReader struct {
	*recovery
	*wire.Fields
	file    file
	content []byte
	// record is where the record being read starts.
	record int
	acls   map[int64][]zk.ACL
	// sum covers the first summed bytes.
	sum    hash.Hash32
	summed int
}

func loadSnapshot(f file) (*recovery, error) {
	content, err := f.read()
	if err != nil {
		return nil, err
	}
	if content, err = expand(f.name, content); err != nil {
		return nil, f.damage(len(content), "it is unfinished, or does not decompress: %v", err)
	}
	if len(content) < headerSize {
		return nil, f.damage(0, unfinished)
	} else if !bytes.HasPrefix(content, []byte(snapshotMagic)) {
		return nil, f.damage(0, "it does not start as a snapshot does")
	}
	s := snapshotReader{
		recovery: &recovery{
			State: State{Snapshot: f.path(), Sessions: map[zk.SessionID]time.Duration{}},
			owned: map[zk.SessionID]map[string]bool{}, unknownACLs: map[*Node]*Damage{},
		},
		Fields: wire.FieldsOf(content[headerSize:]), file: f, content: content, sum: adler32.New(),
	}
	s.readTables()
	if err := s.readNodes(); err != nil {
		return nil, err
	}
	if s.begin(); !s.sealed() {
		if s.Failed() {
			return nil, f.damage(s.record, unfinished)
		}
		return nil, f.damage(s.record, "the checksum there does not match the bytes before it")
	}
	// The digest is of the last transaction that was applied when the snapshot ended.
	if last, _, _ := zk.Zxid(s.Long()), s.Int(), s.Long(); s.sealed() {
		s.horizon = max(s.horizon, last)
	}
	return s.recovery, nil
}

const unfinished = "it is unfinished, or a length in this record is wrong"

// snappyRatio is more than Snappy can shrink anything by.
const snappyRatio = 32

func expand(name string, content []byte) ([]byte, error) {
	switch path.Ext(name) {
	case ".gz":
		r, err := gzip.NewReader(bytes.NewReader(content))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	case ".snappy":
		// Each block claims a size, which must not be taken on trust.
		for ratio := 4; ; ratio *= 2 {
			expanded, err := xerial.DecodeCapped(make([]byte, 0, ratio*len(content)), content)
			if !errors.Is(err, xerial.ErrDstTooSmall) || ratio >= snappyRatio {
				return expanded, err
			}
		}
	}
	return content, nil
}

// begin starts a record, and reports whether all is well so far.
func (s *snapshotReader) begin() bool {
	if !s.Failed() {
		s.record = len(s.content) - s.Left()
	}
	return !s.Failed()
}

func (s *snapshotReader) sealed() bool {
	end := len(s.content) - s.Left()
	s.sum.Write(s.content[s.summed:end])
	s.summed = end
	stored, mark := s.Long(), s.Buffer()
	return stored == int64(s.sum.Sum32()) && string(mark) == "/"
}

func (s *snapshotReader) readTables() {
	s.begin()
	for range s.Count(12) {
		s.Sessions[zk.SessionID(s.Long())] = time.Duration(s.Int()) * time.Millisecond
	}
	s.acls = map[int64][]zk.ACL{openACLNumber: zk.OpenACL()}
	s.begin()
	for range s.Count(12) {
		s.begin()
		number := s.Long()
		s.acls[number] = readACL(s.Fields)
	}
}

// readACL is never nil. ZooKeeper lets anyone past an empty list.
func readACL(f *wire.Fields) []zk.ACL {
	if acl := f.ACL(); len(acl) > 0 {
		return acl
	}
	return zk.OpenACL()
}

func (s *snapshotReader) readNodes() error {
	// Most nodes have the same parent as the one before.
	var parent *Node
	var parentPath []byte
	for s.begin() {
		path := s.Buffer()
		if string(path) == "/" && s.Root != nil {
			return nil
		}
		n, slash := s.readNode(path), bytes.LastIndexByte(path, '/')
		switch {
		case s.Failed():
		case s.Root == nil && len(path) == 0:
			s.Root, parent = n, n
		case s.Root == nil || slash < 0:
			return s.file.damage(s.record, "%.100q is not a node's path", path)
		default:
			if !bytes.Equal(path[:slash], parentPath) {
				parent, parentPath = s.Root.Find(string(path[:slash])), path[:slash]
			}
			if parent == nil {
				return s.file.damage(s.record, "%.100q has no parent", path)
			}
			parent.Adopt(string(path[slash+1:]), n)
		}
	}
	return s.file.damage(s.record, unfinished)
}

func (s *snapshotReader) readNode(path []byte) *Node {
	data, aclNumber := s.Buffer(), s.Long()
	n := &Node{
		Data: data, ACL: s.acls[aclNumber], Czxid: zk.Zxid(s.Long()), Mzxid: zk.Zxid(s.Long()),
		Ctime: s.Long(), Mtime: s.Long(), Version: s.Int(), Creates: s.Int(), Aversion: s.Int(),
	}
	if owner := s.Long(); owner != 0 {
		n.setLifetime(owner, s.Sessions)
	}
	if n.Pzxid = zk.Zxid(s.Long()); n.Owner != 0 {
		s.own(n.Owner, string(path))
	}
	if n.ACL == nil {
		s.unknownACLs[n] = s.file.damage(s.record, "%.100q has ACL number %d, which neither the snapshot nor the logs define", path, aclNumber)
	}
	// A leader stamps the configuration with a zxid that no transaction has.
	if string(path) != configPath {
		s.horizon = max(s.horizon, n.Mzxid, n.Pzxid)
	}
	return n
}
