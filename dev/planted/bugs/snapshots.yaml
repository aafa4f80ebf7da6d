- name: snapshot-not-synced
  like: ZOOKEEPER-2872
  story: A snapshot is renamed into place without an fsync.
  faults: 1
  edits:
    - file: store/disk/files.go
      find: if err = fill(f); err == nil {
      replace: if err = fill(f); err == nil && !strings.HasPrefix(path.Base(name), "snapshot") {

- name: fuzzy-snapshot
  like: ZOOKEEPER-3127
  story: setData writes through to a frozen view, so a snapshot can hold a change that is replayed again.
  faults: 1
  edits:
    - file: store/apply.go
      find: n := a.replaceData(at, data) n.version, n.mzxid, n.mtime = nextVersion(n.version), a.zxid, a.now
      replace: |-
        old := a.tree.at(at)
        n := a.replaceData(at, data)
        n.version, n.mzxid, n.mtime = nextVersion(n.version), a.zxid, a.now
        *old = *n

- name: snapshot-loses-pzxid
  like: ZOOKEEPER-3145
  story: A childless node comes out of a snapshot with the pzxid of its creation.
  faults: 1
  edits:
    - file: store/view.go
      find: int64(n.pzxid-n.czxid),
      replace: int64(n.pzxid-n.czxid)*int64(min(n.children, 1)),

- name: snapshot-loses-the-sequence
  story: A snapshot stores a node's number of children in place of its number of creates.
  faults: 1
  edits:
    - file: store/view.go
      find: int64(n.creates))
      replace: int64(n.children))

- name: loaded-ephemerals-unowned
  like: ZOOKEEPER-1367
  story: Ephemerals loaded from a snapshot are missing from their session's list, and outlive it.
  faults: 2
  edits:
    - file: store/loader.go
      find: ancestor{s.insert(parent.at, pathLength, &n), pathLength})
      replace: |-
        ancestor{s.insert(parent.at, pathLength, &n), pathLength})
        if n.kind == ephemeral {
          s.sessions.byID[zk.SessionID(n.owner)].ephemerals = nil
        }
    - file: store/store.go
      find: delete(s.sessions.byID[zk.SessionID(n.owner)].ephemerals, at)
      replace: if e := s.sessions.byID[zk.SessionID(n.owner)]; e != nil { delete(e.ephemerals, at) }
