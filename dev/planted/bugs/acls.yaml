- name: pending-acl-ignored
  story: A setACL binds later writes only once it is applied.
  faults: 0
  edits:
    - file: store/prepare.go
      find: n.acl, n.aversion = acl, nextVersion(n.aversion)
      replace: n.aversion = nextVersion(n.aversion)

- name: delete-needs-the-wrong-permission
  story: delete accepts CREATE on the parent in place of DELETE.
  faults: 0
  edits:
    - file: store/prepare.go
      find: p.access(c, parentPath, zk.PermDelete)
      replace: p.access(c, parentPath, zk.PermDelete|zk.PermCreate)

- name: identities-cached-for-good
  story: The leader keeps the identities of a connection's first write, and misses a later auth.
  faults: 0
  edits:
    - file: internal/zabd/server/lease.go
      find: if string(encoded) != l.encoded {
      replace: if l.encoded == "" {
