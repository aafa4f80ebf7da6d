- name: vote-ignores-log-length
  story: Histories of one epoch rank equal, so the highest id wins whatever its log lacks.
  faults: 2
  edits:
    - file: zab/status.go
      find: cmp.Or(cmp.Compare(h.epoch, other.epoch), cmp.Compare(h.last, other.last))
      replace: cmp.Compare(h.epoch, other.epoch)

- name: vote-ignores-epoch
  story: Histories rank by last zxid alone, so an abandoned proposal outranks one that a later leader committed.
  faults: 3
  edits:
    - file: zab/status.go
      find: cmp.Or(cmp.Compare(h.epoch, other.epoch), cmp.Compare(h.last, other.last))
      replace: cmp.Compare(h.last, other.last)

- name: half-is-a-quorum
  story: The quorum is rounded wrongly, so both halves of an even ensemble have one.
  faults: 1
  edits:
    - file: zab/membership.go
      find: len(voters)/2 + 1
      replace: (len(voters) + 1) / 2

- name: accepted-epoch-not-stored
  story: A follower promises an epoch in memory only, so after a restart the epoch can be given out again.
  faults: 2
  edits:
    - file: zab/follower.go
      find: "n.store(Write{Kind: SetAcceptedEpoch, Epoch: epoch}, answer)"
      replace: answer()

- name: leader-epoch-not-stored
  story: A leader never stores its own currentEpoch, so after a restart a follower with a shorter log outranks it.
  faults: 3
  edits:
    - file: zab/leader.go
      find: "n.store(Write{Kind: SetCurrentEpoch, Epoch: l.epoch}, func() { l.phase = syncing; n.establish() })"
      replace: l.phase = syncing; n.establish()

- name: observers-acknowledge
  like: ZOOKEEPER-2959
  story: Observers count in the quorum that commits.
  faults: 2
  edits:
    - file: zab/leader.go
      find: if p.learner != nil && p.learner.synced() && slices.Contains(voters, p.id) {
      replace: if p.learner != nil && p.learner.synced() {

- name: counter-carries
  like: ZOOKEEPER-1277
  story: A full zxid counter carries into the epoch.
  faults: 0
  edits:
    - file: zab/leader.go
      find: last.Counter() != math.MaxUint32
      replace: last != math.MaxInt64
