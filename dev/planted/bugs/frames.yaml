- name: write-gets-system-error
  story: The leader answers one setData in sixteen with SystemError.
  faults: 0
  edits:
    - file: store/prepare.go
      find: "case r.Op == zk.OpCloseSession: p.closeSession(c.Session)"
      replace: |-
        case r.Op == zk.OpSetData && zxid%16 == 0:
          code = zk.ErrSystem
        case r.Op == zk.OpCloseSession:
          p.closeSession(c.Session)

- name: live-session-told-expired
  story: The leader now and then refuses a write as if its session had expired, and lets that session write on.
  faults: 0
  edits:
    - file: store/prepare.go
      find: "case r.Op == zk.OpCloseSession: p.closeSession(c.Session)"
      replace: |-
        case r.Op == zk.OpSetData && zxid%16 == 0:
          code = zk.ErrSessionExpired
        case r.Op == zk.OpCloseSession:
          p.closeSession(c.Session)

- name: deletion-event-cut-short
  story: A NodeDeleted event lacks the last byte of its path, so it does not decode.
  faults: 0
  edits:
    - file: internal/zabd/server/watches.go
      find: "Path: path, Zxid: zxid})"
      replace: |-
        Path: path, Zxid: zxid})
        if what == zk.NodeDeleted {
          n.frame = n.frame[:len(n.frame)-1]
          n.frame[3]--
        }

- name: resume-opens-a-new-session
  like: ClickHouse Keeper
  story: A client that asks to resume its session is given a new one.
  faults: 0
  edits:
    - file: internal/zabd/server/handshake.go
      find: if request.Session == 0 {
      replace: "{"

- name: multi-fails-with-no-culprit
  story: A failed multi reports every step as undone, and none as the one that failed.
  faults: 0
  edits:
    - file: store/prepare.go
      find: if i < culprit {
      replace: if i <= culprit {

- name: deposed-leader-keeps-its-title
  story: A server that has once led goes on calling itself the leader when it follows, so an epoch shows two.
  faults: 1
  edits:
    - file: internal/zabd/server/status.go
      find: "case n.sequencer != nil: return Leader"
      replace: |-
        case n.sequencer != nil || n.hasLed:
          n.hasLed = true
          return Leader
    - file: internal/zabd/server/node.go
      find: type Node struct {
      replace: |-
        type Node struct {
          hasLed bool
