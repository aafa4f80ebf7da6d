# Saved by zabotage, with every fault as it was drawn.
name: stored
nodes: 3
duration: 4s
seed: 1
config:
  initLimit: 10
  syncLimit: 5
  tickTime: 200
workloads:
  - {kind: set, clients: 1, ops: 24}
  - {kind: watch, clients: 2, ops: 16}
  - {kind: tree, clients: 1, ops: 40}
  - {kind: lock, clients: 1, ops: 24}
script:
  - {at: 500ms, kind: partition, target: leader, shape: isolate, for: 1.5s}
  - {at: 3s, kind: wipe, target: all, for: 200ms}
limits:
  write_outage: 30s
  by_fault: {partition: {sessions_lost: 9}}
known:
  - {rule: stale-sync, why: ZOOKEEPER-1675}
