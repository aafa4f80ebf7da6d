# ZOOKEEPER-2332. A server creates a log file, and then writes its header. Stopped between the two, it cannot read that file.
name: apache-empty-log
description: Takes the power from a follower as it creates a log file. Apache ZooKeeper 3.8 cannot start there again.
nodes: 3
duration: 5 syncLimit
config:
  snapCount: 60                                         # each snapshot begins a new log file
  zabd.segmentBytes: 4096                               # and this does in zabd
workloads:
  - {kind: set, clients: 3}
script:
  - {until: operations, count: 20}
  - {name: Z, target: follower}
  - {kind: disk-slow, target: Z, delay: 1 tick}         # so that the header is not synced in time
  - {kind: power-loss, target: Z, shape: drop, when: {file: "log.*", action: created}}
  - {until: fired}
  - {heal: Z}
  - {until: serving}
