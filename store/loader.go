package store

import (
	"errors"
	"fmt"
	"math"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

// Loader builds a store from a snapshot that arrives in pieces.
type Loader struct {
	store   *Store
	err     error
	records int
	framer  codec.Framer
	spares  codec.Spares
	// sessions and nodes count the records still due.
	sessions, nodes int64
	acls            []*sharedACL
	// ancestors leads from the root to the node last loaded.
	ancestors []ancestor
}

type ancestor struct {
	at         slot
	pathLength int // zero for the root
}

// NewLoader returns a loader for one snapshot.
func NewLoader(options Options) *Loader { return &Loader{store: newEmpty(options)} }

// Write takes the next bytes of the snapshot, cut anywhere. After an error it only fails.
func (l *Loader) Write(p []byte) (int, error) {
	for rest := p; l.err == nil; {
		var record []byte
		if record, rest, l.err = l.framer.Next(rest, math.MaxInt32, &l.spares); record != nil {
			l.load(record)
		} else if l.err == nil {
			return len(p), nil
		}
	}
	return 0, l.err
}

// Finish returns the store, if the whole snapshot was written.
func (l *Loader) Finish() (*Store, error) {
	if l.err != nil {
		return nil, l.err
	}
	if l.records == 0 || l.nodes > 0 || len(l.framer.Partial) > 0 {
		return nil, fmt.Errorf("the snapshot ends early, after %d records", l.records)
	}
	s := l.store
	for _, path := range []string{systemPath, quotaPath, configPath} {
		if at := s.tree.find(path); at == none || s.tree.at(at).kind != persistent {
			return nil, fmt.Errorf("the snapshot lacks %s", path)
		}
	}
	s.quotas, s.config = s.tree.find(quotaPath), s.tree.find(configPath)
	return s, nil
}

func (l *Loader) load(record []byte) {
	d := decoder{codec.Reader{Rest: record}}
	var err error
	switch {
	case l.records == 0:
		err = l.loadHeader(&d)
	case l.sessions > 0:
		l.sessions--
		l.store.sessions.put(d.session())
	case l.nodes > 0:
		l.nodes--
		err = l.loadNode(&d)
	default:
		err = errors.New("it follows the last node")
	}
	if err == nil && (d.Failed || len(d.Rest) > 0) {
		err = errMalformed
	}
	if l.records++; err != nil {
		l.err = fmt.Errorf("record %d of the snapshot: %w", l.records, err)
	}
}

func (l *Loader) loadHeader(d *decoder) error {
	if version := d.Int(); version != snapshotVersion {
		return fmt.Errorf("it has format %d, and this version reads format %d", version, snapshotVersion)
	}
	l.store.zxid, l.sessions, l.nodes = zk.Zxid(d.Int()), d.Int(), d.Int()
	if l.store.zxid < 0 || l.sessions < 0 || l.nodes < 1 {
		return errMalformed
	}
	// The count is only a claim so far, so it buys a limited amount of memory.
	l.store.tree = newTree(int(min(l.nodes, 1<<20)))
	return nil
}

func (l *Loader) loadNode(d *decoder) error {
	depth, name, data := d.Int(), d.Field(), d.Field()
	n := node{kind: d.kind(), owner: d.Int(), czxid: zk.Zxid(d.Int())}
	n.mzxid, n.pzxid, n.ctime = n.czxid+zk.Zxid(d.Int()), n.czxid+zk.Zxid(d.Int()), d.Int()
	n.mtime = n.ctime + d.Int()
	n.version, n.aversion, n.creates = int32(d.Int()), int32(d.Int()), int32(d.Int())
	n.acl = l.loadACL(d)
	if d.Failed || n.acl == nil || depth < 0 || depth > int64(len(l.ancestors)) {
		return errMalformed
	}
	n.setBlob(string(name), data)
	s := l.store
	if depth == 0 {
		if len(l.ancestors) > 0 || len(name) > 0 || n.kind != persistent {
			return errors.New("it is not a valid root")
		}
		l.ancestors = append(l.ancestors, ancestor{at: s.insert(none, len("/"), &n)})
		return nil
	}
	parent := l.ancestors[depth-1]
	if !validName(n.name()) || s.tree.child(parent.at, n.name()) != none || s.tree.at(parent.at).kind == ephemeral ||
		n.kind == ephemeral && s.sessions.byID[zk.SessionID(n.owner)] == nil {
		return fmt.Errorf("node %q does not fit the tree", name)
	}
	pathLength := parent.pathLength + 1 + len(name)
	l.ancestors = append(l.ancestors[:depth], ancestor{s.insert(parent.at, pathLength, &n), pathLength})
	return nil
}

// loadACL reads a list's number, and the list itself if the number is new. It returns nil for nonsense.
func (l *Loader) loadACL(d *decoder) *sharedACL {
	switch number := d.Int(); {
	case number == int64(len(l.acls)):
		l.acls = append(l.acls, l.store.acls.intern(d.Field()))
		return l.acls[number]
	case number >= 0 && number < int64(len(l.acls)):
		l.acls[number].users++
		return l.acls[number]
	}
	return nil
}
