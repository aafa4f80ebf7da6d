name: timing
description: Sessions that expire, nodes that are reaped and a leader that is cut off, with calm between the faults to time them in.
nodes: 3
duration: 30 syncLimit
config:
  extendedTypesEnabled: true
  znode.container.checkIntervalMs: 500
workloads:
  - {kind: session, clients: 6, rate: 10}
  - {kind: tree, clients: 3, rate: 20}
  - {kind: fair-lock, clients: 3, rate: 10}
script:
  - {at: 6 syncLimit, kind: partition, shape: isolate, target: leader, for: 8 syncLimit}
  - {at: 18 syncLimit, kind: crash, target: all, for: 100ms}
  - {at: 23 syncLimit, kind: crash, target: leader, for: 2 syncLimit}
