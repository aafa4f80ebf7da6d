# A server that wins a vote snapshots its whole log, with the writes that no quorum has yet.
# If it never leads and is later told to cut them from its log, it loads them again from that snapshot.
name: apache-dirty-snapshot
description: Kills a would-be leader that alone has some writes. Apache ZooKeeper keeps them on that server after the others have dropped them.
nodes: 3
duration: 5 syncLimit
workloads:
  - {kind: set, clients: 9}
script:
  - {until: operations, count: 50}
  - {name: X, target: leader}
  - {name: Y, target: follower}
  - {name: Z, target: follower}
  - {kind: pause, target: [Y, Z]}
  - {wait: 0.5 syncLimit}                               # writes that only X logs
  - {kind: crash, target: [X, Y, Z]}
  - {kind: crash, target: X, when: epoch-accepted, also: Y}
  - {heal: [X, Y]}                                      # X wins, and takes its snapshot...
  - {until: fired}                                      # ...and is killed before Y has the writes
  - {kind: crash, target: Y, when: epoch-stored, also: Z}
  - {heal: [Y, Z]}                                      # Y gets a newer epoch, and no write in it
  - {until: fired}
  - {heal: [X, Y]}                                      # so Y leads, and has X cut its log back
  - {until: serving, target: [X, Y]}
  - {heal: Z}
  - {until: serving}
