- name: follower-acknowledges-early
  story: A follower acknowledges a proposal on receipt, before its fsync.
  faults: 2
  edits:
    - file: zab/follower.go
      find: n.durable > f.acked { f.acked = n.durable
      replace: n.log.last() > f.acked { f.acked = n.log.last()

- name: leader-votes-early
  story: The leader counts its own vote before its fsync.
  faults: 2
  edits:
    - file: zab/leader.go
      find: n.quorumValue(uint64(n.durable),
      replace: n.quorumValue(uint64(n.log.last()),

- name: lone-server-replies-early
  like: etcd 14370
  story: A server that is the only voter replies before its log is synced.
  faults: 1
  edits:
    - file: zab/leader.go
      find: l.sentRound = l.wantedRound n.storeProposed()
      replace: |-
        l.sentRound = l.wantedRound
        n.storeProposed()
        if n.isOnlyVoter() && n.serving {
          n.durable, n.committed = n.log.last(), n.log.last()
          n.applyCommitted()
        }

- name: majority-of-those-connected
  story: A commit needs a majority of the servers that are connected, not of the ensemble.
  faults: 2
  edits:
    - file: zab/leader.go
      find: return tally[len(tally)-majority(voters)]
      replace: return tally[(len(tally)-1)/2]

- name: follower-applies-uncommitted
  story: A follower treats a proposal as committed once it has logged it.
  faults: 1
  edits:
    - file: zab/follower.go
      find: "Zxid: n.applied}, nil) return n.commit(m.commit)"
      replace: "Zxid: n.applied}, nil); return n.commit(previous)"

- name: sync-without-a-quorum
  like: ZOOKEEPER-1675
  story: The leader answers sync without asking whether it still leads.
  faults: 1
  edits:
    - file: internal/zabd/server/sequencer.go
      find: s.confirm(server, e, s.node.zab.Committed())
      replace: "s.answer(server, &errand{kind: errandBarrier, conn: e.conn, boot: e.boot, zxid: s.node.zab.Committed()})"

- name: sync-before-apply
  story: sync waits for what the leader has applied, which can be less than it has committed.
  faults: 0
  edits:
    - file: internal/zabd/server/sequencer.go
      find: s.confirm(server, e, s.node.zab.Committed())
      replace: s.confirm(server, e, s.node.tree.Zxid())

- name: read-sees-a-later-write
  story: A read between two pipelined writes is answered after the second is applied.
  faults: 0
  edits:
    - file: internal/zabd/server/pipeline.go
      find: n.answerDue(c) n.makeReady(c)
      replace: n.makeReady(c)
    - file: internal/zabd/server/pipeline.go
      find: "case c.state == established && c.writes > 0:"
      replace: "case c.state == established && c.writes > 0: n.answerDue(c)"

- name: pending-change-forgotten
  story: The leader forgets a node's pending state when the first of two proposals for it is applied.
  faults: 0
  edits:
    - file: store/pending.go
      find: if p.nodes[e.path].zxid <= zxid {
      replace: if p.nodes[e.path].zxid <= zxid || p.nodes[e.path].exists && p.nodes[e.path].version > 0 {
