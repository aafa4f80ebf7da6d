- name: expiry-keeps-ephemerals
  story: A session that expires is closed, but its ephemeral nodes stay for ever.
  faults: 0
  edits:
    - file: internal/zabd/server/lease.go
      find: "s.request = zk.Request{Op: zk.OpCloseSession}"
      replace: "s.request = zk.Request{Op: zk.OpCloseSession, Watch: true}"
    - file: store/prepare.go
      find: p.closeSession(c.Session)
      replace: |-
        if r.Watch {
          p.putSession(shadowSession{Session: Session{ID: c.Session}, zxid: zxid})
          return append(txn, 0)
        }
        p.closeSession(c.Session)
    - file: store/apply.go
      find: for _, path := range a.Ephemerals(id) {
      replace: |-
        if len(a.Rest) > 0 {
          // The session stays in the table, so that its nodes can still be saved and deleted, but with no timer or password.
          a.Rest, a.out.Closed = nil, true
          a.sessions.put(Session{ID: id, Timeout: 1 << 50})
          return nil
        }
        for _, path := range a.Ephemerals(id) {

- name: ttl-counted-twice-as-fast
  story: A TTL node is reaped when half of its time is up.
  faults: 0
  edits:
    - file: store/pending.go
      find: now-n.mtime > n.owner
      replace: now-n.mtime > n.owner/2

- name: ttl-never-runs-out
  story: The leader takes a TTL in milliseconds for one in minutes.
  faults: 0
  edits:
    - file: store/pending.go
      find: now-n.mtime > n.owner
      replace: (now-n.mtime)/60_000 > n.owner

- name: containers-never-reaped
  story: A container that has lost its last child is taken for one that never had any.
  faults: 0
  edits:
    - file: store/pending.go
      find: n.kind == container && n.creates != 0
      replace: n.kind == container && n.creates < 0

- name: wedged-after-an-election
  story: After a second election one server still opens sessions and answers reads, but passes on no write.
  faults: 1
  liveness: true
  edits:
    - file: internal/zabd/server/errand.go
      find: func (n *Node) toLeader(e *errand) {
      replace: |-
        func (n *Node) toLeader(e *errand) {
          if e.kind == errandWrite && n.config.ID == 2 && n.epoch > 1 {
            return
          }

- name: cut-off-leader-serves-on
  story: A leader that has lost every follower stays in office until it hears of a newer one, and goes on answering reads.
  faults: 1
  edits:
    - file: zab/leader.go
      find: return n.hasQuorum((*learner).synced)
      replace: |-
        for _, p := range n.peers {
          if p.learner == nil && n.recent(p).role != 0 {
            return n.hasQuorum((*learner).synced)
          }
        }
        return true
