# ZOOKEEPER-4643 and 4785, fixed in 3.8.5 and 3.9.2. A follower that catches up
# stores the new epoch before the transactions that came with it. Killed between
# the two, it wins the next vote on its epoch, and makes the others drop what it lacks.
name: apache-lost-writes
description: Kills a follower just as it stores a new epoch. Apache ZooKeeper 3.8.0 loses acknowledged writes.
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
  - {kind: crash, target: Z, when: epoch-stored, also: X}
  - {heal: [X, Z]}                                      # Z starts to catch up with X...
  - {until: fired}                                      # ...and both are killed
  - {heal: [Y, Z]}
  - {until: serving, target: [Y, Z]}                    # Y has the writes, and Z the newer epoch
  - {heal: X}
  - {until: serving}
