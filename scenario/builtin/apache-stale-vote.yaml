# A follower that catches up logs its DIFF and stores the new epoch, but applies the DIFF only once its leader serves.
# If the leader falls first, the follower votes with the new epoch and its tree's old zxid, and wins.
name: apache-stale-vote
description: Kills a leader just as its follower stores a new epoch. Apache ZooKeeper 3.8.6 loses acknowledged writes.
nodes: 3
duration: 5 syncLimit
workloads:
  - {kind: set, clients: 3}
script:
  - {until: operations, count: 50}
  - {name: X, target: leader}
  - {name: Y, target: follower}
  - {name: Z, target: follower}
  - {kind: crash, target: Z}
  - {until: operations, count: 100}                     # writes that Z lacks
  - {kind: crash, target: [X, Y]}
  - {kind: pause, target: Z, when: epoch-stored}
  - {heal: [X, Z]}                                      # Z catches up with X...
  - {until: fired}
  - {kind: crash, target: X}                            # ...which never hears that it has
  - {heal: [Y, Z]}
  - {until: serving, target: [Y, Z]}                    # Y has the writes, and Z the newer epoch
  - {heal: X}
  - {until: serving}
