name: app
description: Your own application, given by --app, under lost replies, cuts, an expiry, a crash and faults of the servers.
nodes: 3
duration: 20s                    # the steps take about 20 s and one session timeout
apps:
  - {name: app}                  # --app, --replicas and --acts fill this in
script:
  # A quiet time shows which nodes the replicas follow.
  - {wait: 3s..4s}
  # From here on, each kind of write that a replica is seen to make loses its reply once.
  - {kind: lose-reply, app: app}
  - {wait: 1s}
  # A new connection on the same session.
  - {kind: cut, app: app, replica: all}
  - {wait: 1s..2s}
  # A new session, after another replica has taken over.
  - {kind: expire, app: app}
  - {wait: 1s..2s}
  # The servers fail under it.
  - {kind: crash, target: leader, for: 1s..2s}
  - {wait: 2s}
  - {until: serving}
  - {kind: delay, app: app, replica: any, delay: 50ms..200ms, for: 2s}
  - {kind: partition, target: any, for: 1.5s..2s}
  - {wait: 2s}
  - {until: serving}
  # A silence that most sessions outlive, and a new process beside the old one's session.
  - {kind: partition, app: app, for: 1s..2s}
  - {kind: crash, app: app, replica: standby, for: 0.5s..1s}
  - {wait: 2s}
