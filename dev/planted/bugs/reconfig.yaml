- name: old-voters-commit-a-change
  like: ZOOKEEPER-1699
  story: A change of membership, and what follows it, commits without a majority of the new voters.
  faults: 2
  liveness: true
  edits:
    - file: zab/leader.go
      find: for i := range n.members.inForce {
      replace: for i := range n.members.inForce[:1] {

- name: change-in-force-at-once
  story: A membership holds alone from the moment that it is logged, which is safe only for one server at a time.
  faults: 2
  edits:
    - file: zab/membership.go
      find: n.enforce(from, to)
      replace: _ = from; n.enforce(to)

- name: restart-forgets-a-pending-change
  story: A server that starts goes by the membership that it has applied, and not by one that it has only logged.
  faults: 3
  edits:
    - file: zab/membership.go
      find: for _, proposal := range n.log.after(n.applied) { n.noteChange(proposal) }
      replace: ""

- name: change-missed-in-a-diff
  like: ZOOKEEPER-2172
  story: A follower takes no notice of a change of membership that reaches it while it catches up.
  faults: 3
  edits:
    - file: zab/follower.go
      find: n.addToLog(proposal)
      replace: |-
        if n.following.phase == receivingHistory {
          n.log.add(proposal)
        } else {
          n.addToLog(proposal)
        }

- name: change-missed-in-a-snapshot
  story: A follower keeps its old membership when it installs the leader's snapshot.
  faults: 3
  edits:
    - file: zab/follower.go
      find: n.store(f.install, nil) n.loadMembership()
      replace: n.store(f.install, nil)

- name: proposed-change-taken-for-committed
  story: A server drops the old voters on hearing that a peer has merely logged the change.
  faults: 2
  edits:
    - file: zab/membership.go
      find: if p.status.settled == n.members.latest().Version { n.settle(p.status.settled)
      replace: if p.status.latest == n.members.latest().Version { n.settle(p.status.latest)

- name: two-changes-at-once
  story: The leader proposes a change while the one before is not yet committed.
  faults: 3
  edits:
    - file: internal/zabd/server/reconfig.go
      find: "case s.lastReconfig > n.zab.Committed(): return zk.ErrReconfigInProgress"
      replace: ""

- name: leader-counts-itself-among-the-new-voters
  story: A leader that is being removed counts its own acknowledgement towards the new voters' majority.
  faults: 2
  liveness: true
  edits:
    - file: zab/leader.go
      find: if slices.Contains(voters, n.config.ID) { tally = append(tally, own) }
      replace: tally = append(tally, own)

- name: removed-server-still-votes
  story: An election counts the vote of a server that an earlier change removed.
  faults: 2
  edits:
    - file: zab/membership.go
      find: count := 0 for _, id := range voters {
      replace: |-
        count := 0
        for _, id := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(voters, n.config.Voters)))) {
