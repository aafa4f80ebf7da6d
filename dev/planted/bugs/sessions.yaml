- name: new-leader-grants-no-timeout
  like: etcd 15247
  story: A new leader gives inherited sessions only a sweep to come back in.
  faults: 1
  edits:
    - file: internal/zabd/server/sequencer.go
      find: s.grant(session, origin{})
      replace: s.grant(session, origin{}); s.leases[session.ID].deadline = n.now.Monotonic + n.heartbeat()

- name: new-leader-forgets-sessions
  like: ZOOKEEPER-1367
  story: A new leader times only the sessions that come back, so a dead client's never expires.
  faults: 1
  edits:
    - file: internal/zabd/server/sequencer.go
      find: s.grant(session, origin{})
      replace: _ = session

- name: follower-keeps-renewals
  story: A follower does not report pings and reads, so only writes keep its sessions alive.
  faults: 0
  edits:
    - file: internal/zabd/server/sequencer.go
      find: if l := s.leases[e.session]; l != nil {
      replace: if l := s.leases[e.session]; l != nil && server == s.node.config.ID {

- name: closing-session-can-write
  like: ZOOKEEPER-1208
  story: A session can still write while its close is proposed and not yet applied.
  faults: 0
  edits:
    - file: store/prepare.go
      find: "case !p.isOpen(c.Session):"
      replace: "case !p.isOpen(c.Session) && (r.Op == zk.OpCloseSession || r.Mode.IsEphemeral() || p.store.sessions.byID[c.Session] == nil):"

- name: old-connection-can-write
  story: The leader accepts a write from a connection that its session has left.
  faults: 0
  edits:
    - file: internal/zabd/server/sequencer.go
      find: "case l.owner != from:"
      replace: "case l.owner == origin{}:"

- name: resume-on-a-lagging-server
  like: ClickHouse Keeper 90016
  story: A server resumes a session without checking that it has caught up with the client.
  faults: 1
  edits:
    - file: internal/zabd/server/handshake.go
      find: "case request.LastZxid > n.tree.Zxid():"
      replace: "case request.LastZxid.Epoch() > n.epoch:"
    - file: internal/zabd/server/lease.go
      find: s.confirm(from.server, e, s.node.zab.Last())
      replace: s.confirm(from.server, e, 0)

- name: read-stamped-too-new
  like: ZOOKEEPER-1412
  story: A read's reply carries the last logged zxid, not the last applied.
  faults: 0
  edits:
    - file: internal/zabd/server/local.go
      find: n.tree.Read(c.caller(), request, reply)
      replace: n.tree.Read(c.caller(), request, reply); reply.Zxid = n.zab.Last()
