- name: failed-multi-stays-pending
  story: The steps before a multi's failure stay in the leader's pending state until it is applied.
  faults: 0
  edits:
    - file: store/prepare.go
      find: p.rollBack()
      replace: ""

- name: failed-multi-half-applied
  story: A multi that fails keeps the effects of its earlier steps.
  faults: 0
  edits:
    - file: store/prepare.go
      find: p.rollBack() return appendFailure(dst, len(ops), i, code), zk.OK
      replace: return appendFailure(txn, len(ops)-i, 0, code), zk.OK

- name: check-ignores-pending
  story: A multi's check looks at the applied tree, and misses a write that is proposed.
  faults: 0
  edits:
    - file: store/prepare.go
      find: if !matches(r.Version, n.version) { return dst, zk.ErrBadVersion } return codec.AppendInts(dst, stepCheck), zk.OK
      replace: |-
        if stat, ok := p.store.Stat(r.Path); ok {
          n.version = stat.Version
        }
        if !matches(r.Version, n.version) {
          return dst, zk.ErrBadVersion
        }
        return codec.AppendInts(dst, stepCheck), zk.OK
