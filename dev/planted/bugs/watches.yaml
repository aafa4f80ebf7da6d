- name: event-after-the-reply
  like: ClickHouse Keeper 28197
  story: The writer is answered, and its pipelined reads too, before the change's events go out.
  faults: 0
  edits:
    - file: internal/zabd/server/replica.go
      find: n.fireWatches(proposal.Zxid, n.result.Changes)
      replace: defer n.fireWatches(proposal.Zxid, n.result.Changes)

- name: one-mode-per-path
  like: ZOOKEEPER-4466
  story: A one-shot data watch replaces a persistent or recursive one on the same path.
  faults: 0
  edits:
    - file: watch/table.go
      find: t.sets[k].add(w, path)
      replace: |-
        if k == zk.WatchData {
          t.Remove(w, path, zk.WatchPersistent)
          t.Remove(w, path, zk.WatchRecursive)
        }
        t.sets[k].add(w, path)

- name: child-watch-misses-the-gap
  story: On reconnecting, a child watch is compared with mzxid, not pzxid.
  faults: 1
  edits:
    - file: internal/zabd/server/watches.go
      find: "case stat.Pzxid > set.Since:"
      replace: "case stat.Mzxid > set.Since:"

- name: watch-fires-for-a-seen-change
  like: ZOOKEEPER-1412
  story: On reconnecting, a data watch fires for the very change that the client saw last.
  faults: 1
  edits:
    - file: internal/zabd/server/watches.go
      find: "case stat.Mzxid > set.Since:"
      replace: "case stat.Mzxid >= set.Since:"

- name: child-watch-misses-deletion
  story: Deleting a node does not fire the child watches on it.
  faults: 0
  edits:
    - file: watch/table.go
      find: if typ == zk.NodeChildrenChanged || typ == zk.NodeDeleted {
      replace: if typ == zk.NodeChildrenChanged {

- name: expiry-fires-nothing
  story: Ephemerals removed by an expiry fire no watches.
  faults: 0
  edits:
    - file: internal/zabd/server/replica.go
      find: n.fireWatches(proposal.Zxid, n.result.Changes)
      replace: if !n.result.Closed || from.conn != 0 { n.fireWatches(proposal.Zxid, n.result.Changes) }

- name: watchers-kept-across-snap
  story: Idle connections stay open through an election, so a SNAP changes the tree under their watches.
  faults: 2
  edits:
    - file: internal/zabd/server/replica.go
      find: for _, c := range n.sortedConns() { n.closeConn(c) }
      replace: for _, c := range n.sortedConns() { if c.state != established || len(c.queue) > 0 { n.closeConn(c) } }
    - file: internal/zabd/server/errand.go
      find: func (n *Node) toLeader(e *errand) {
      replace: func (n *Node) toLeader(e *errand) { if c := n.conns[e.conn]; c != nil && !n.serving() { n.closeConn(c); return }
