# ZOOKEEPER-2354. A follower that catches up stores the leader's snapshot before its epoch, as it must.
# Stopped between the two, it takes its own files for damaged, and never starts again.
name: apache-old-epoch
description: Takes the power from a follower that has stored a snapshot from an epoch that it has yet to store. Apache ZooKeeper cannot start there again.
nodes: 3
duration: 5 syncLimit
config:
  commitLogCount: 500
  snapshotSizeFactor: -1                                # or Apache may send a DIFF from its files
workloads:
  - {kind: set, clients: 4, rate: 50}
script:
  - {until: operations, count: 20}
  - {name: X, target: leader}
  - {name: Z, target: follower}
  - {kind: crash, target: [X, Z]}
  - {heal: X}
  - {until: serving, target: X}
  - {until: operations, count: 700}                     # too many for a DIFF, in an epoch that Z misses
  - {kind: disk-slow, target: Z, delay: 1 tick, when: became-follower}   # so that the epoch is not synced in time
  - {kind: power-loss, target: Z, shape: drop, when: {file: "snapshot.*[0-9a-f]", action: renamed}}
  - {heal: Z}
  - {until: fired}
  - {heal: Z}
  - {until: serving}
