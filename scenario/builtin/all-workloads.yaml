name: all-workloads
description: Every workload but large, sweep and edges under the default scenario's faults, light enough for three JVMs on a small machine.
nodes: 3
duration: 30 syncLimit
workloads:
  - {kind: register, clients: 3, rate: 6}
  - {kind: set, clients: 2, rate: 6}
  - {kind: watch, clients: 4, rate: 6}
  - {kind: session, clients: 4, rate: 6}
  - {kind: bank, clients: 2, rate: 6}
  - {kind: tree, clients: 3, rate: 6}
  - {kind: config, clients: 3, rate: 6}
  - {kind: discovery, clients: 3, rate: 6}
  - {kind: sequencer, clients: 2, rate: 6}
  - {kind: lock, clients: 2, rate: 6}
  - {kind: fair-lock, clients: 3, rate: 6}
  - {kind: rwlock, clients: 3, rate: 6}
  - {kind: election, clients: 3, rate: 6}
faults:
  - {kind: partition, shape: any, every: 5..8 syncLimit, for: 1.5..3 syncLimit}
  - {kind: crash, target: leader, every: 10..14 syncLimit, for: 2..3 syncLimit}
  - {kind: crash, target: any, every: 8..14 syncLimit, for: 1..2 syncLimit}
  - {kind: clock, target: any, every: 5..9 syncLimit, for: 2..4 syncLimit}
