# ZOOKEEPER-2332. A server creates a log file, and then writes its header. Killed between the two, it cannot read that file.
name: apache-empty-log
description: Kills followers as they create log files. Apache ZooKeeper 3.8 cannot start there again.
nodes: 3
duration: 25 syncLimit
config:
  snapCount: 20                                         # each snapshot begins a new log file
  zabd.segmentBytes: 2048                               # and this does in zabd
workloads:
  - {kind: set, clients: 3}
faults:                                                 # many times, as the gap is short
  - {kind: crash, target: follower, when: {file: "log.*", action: created}, every: 1.5..2 syncLimit, for: 1 tick}
