- name: epoch-before-history
  like: ZOOKEEPER-4643
  story: A follower stores the new currentEpoch before the history that comes with it.
  faults: 3
  edits:
    - file: zab/follower.go
      find: "switch m.kind {"
      replace: |-
        n.currentEpoch = f.epoch
        n.store(Write{Kind: SetCurrentEpoch, Epoch: f.epoch}, nil)
        switch m.kind {

- name: newleader-acknowledged-early
  like: ZOOKEEPER-3911
  story: NEWLEADER is acknowledged when its writes are queued, not when they are durable.
  faults: 3
  edits:
    - file: zab/follower.go
      find: "n.store(Write{Kind: SetCurrentEpoch, Epoch: f.epoch}, func() { f.phase = awaitingUpToDate n.sendLeader(Message{kind: kindAckNewLeader}) })"
      replace: |-
        n.store(Write{Kind: SetCurrentEpoch, Epoch: f.epoch}, nil)
        f.phase = awaitingUpToDate
        n.sendLeader(Message{kind: kindAckNewLeader})

- name: diff-without-trunc
  like: ZOOKEEPER-1154
  story: A follower keeps a proposal that the leader lacks, and appends the DIFF after it.
  faults: 2
  edits:
    - file: zab/follower.go
      find: "n.log.truncate(m.zxid) n.durable = m.zxid n.store(Write{Kind: Truncate, Zxid: m.zxid}, nil)"
      replace: n.durable = m.zxid
    - file: zab/follower.go
      find: if previous != n.log.last() {
      replace: if previous > n.log.last() {

- name: trunc-in-memory-only
  like: ZOOKEEPER-1489
  story: TRUNC never reaches the disk, so the dropped proposals return at the next restart.
  faults: 3
  edits:
    - file: zab/follower.go
      find: "n.store(Write{Kind: Truncate, Zxid: m.zxid}, nil)"
      replace: ""

- name: snapshot-labelled-too-high
  like: ZOOKEEPER-3104
  story: SNAP claims the last proposed zxid for the state at the last applied one.
  faults: 1
  edits:
    - file: zab/learner.go
      find: sendingSnapshot, n.host.Snapshot(), n.applied
      replace: sendingSnapshot, n.host.Snapshot(), n.log.last()
    - file: internal/zabd/server/recovery.go
      find: if tree.Zxid() != zxid {
      replace: if tree.Zxid() > zxid {

- name: broken-snap-earns-a-diff
  like: ZOOKEEPER-3642
  story: A follower adopts a snapshot's zxid before it has the snapshot, and its log accepts the hole.
  faults: 2
  edits:
    - file: zab/follower.go
      find: n.host.Reached(StepSnap, f.leader.id)
      replace: |-
        n.host.Reached(StepSnap, f.leader.id)
        n.log.reset(m.zxid, lineage)
        n.committed, n.applied = m.zxid, m.zxid
    - file: store/disk/frame.go
      find: next == previous+1 ||
      replace: next.Epoch() == previous.Epoch() ||

- name: diff-across-a-gap
  like: ZOOKEEPER-2418
  story: A follower that is behind the recent log gets a DIFF, not a SNAP, if that log is of a later epoch.
  faults: 2
  edits:
    - file: zab/learner.go
      find: kind := kindDiff
      replace: |-
        kind := kindDiff
        if f.last.Epoch() < n.log.base.Epoch() && len(n.log.proposals) > 0 {
          f.sent = f.last
          n.sendLearner(p, Message{kind: kind, zxid: f.sent})
          return
        }

- name: tree-ahead-of-trunc
  like: ZOOKEEPER-2845
  story: Recovery applies the whole log, and TRUNC does not rebuild the tree.
  faults: 2
  edits:
    - file: internal/zabd/server/recovery.go
      find: n.storage.disk = opened
      replace: n.storage.disk = opened; _ = r.Committed(state.Last)
    - file: zab/conflict.go
      find: n.log.pointAt(n.applied), last
      replace: n.log.pointAt(n.log.base), last
    - file: zab/follower.go
      find: if m.zxid < n.applied || n.log.floor
      replace: n.applied = min(n.applied, m.zxid); n.committed = n.applied; if n.log.floor
