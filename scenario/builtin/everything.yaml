name: everything
description: The workloads of all-workloads under every fault within ZAB's model, all free to overlap.
nodes: 5
duration: 60 syncLimit
config:                          # small, so that a short run takes snapshots and sends them
  snapCount: 2000
  commitLogCount: 500
workloads:
  - {kind: register, clients: 3, rate: 10}
  - {kind: set, clients: 2, rate: 10}
  - {kind: watch, clients: 4, rate: 10}
  - {kind: session, clients: 4, rate: 10}
  - {kind: bank, clients: 2, rate: 10}
  - {kind: tree, clients: 3, rate: 10}
  - {kind: config, clients: 3, rate: 10}
  - {kind: discovery, clients: 3, rate: 10}
  - {kind: sequencer, clients: 2, rate: 10}
  - {kind: lock, clients: 2, rate: 10}
  - {kind: fair-lock, clients: 3, rate: 10}
  - {kind: rwlock, clients: 3, rate: 10}
  - {kind: election, clients: 3, rate: 10}
faults:
  - {kind: partition, shape: any, every: 12..20 syncLimit, for: 1..3 syncLimit}
  - {kind: partition, target: leader, reject: true, flap: 2..6 ticks, every: 25..45 syncLimit, for: 2..3 syncLimit}
  - {kind: partition, target: any, between: clients, every: 20..40 syncLimit, for: 1..5 syncLimit}
  - {kind: delay, between: all, every: 15..30 syncLimit, for: 2..5 syncLimit}
  - {kind: loss, between: all, every: 15..30 syncLimit, for: 2..4 syncLimit}
  - {kind: cut, between: all, every: 10..25 syncLimit}
  - {kind: crash, target: minority, every: 20..40 syncLimit, for: 1..3 syncLimit}
  - {kind: crash, when: any, every: 15..30 syncLimit, for: 1..2 syncLimit}
  - {kind: pause, target: leader, every: 20..40 syncLimit, for: 1..3 syncLimit}
  - {kind: restart, target: majority, shape: any, every: 30..50 syncLimit}
  - {kind: clock, shape: any, every: 10..20 syncLimit, for: 2..5 syncLimit}
  - {kind: power-loss, target: all, shape: any, every: 30..50 syncLimit, for: 1 syncLimit}
  - {kind: disk-slow, every: 20..40 syncLimit, for: 2..4 syncLimit}
  - {kind: disk-full, every: 25..50 syncLimit, for: 1..3 syncLimit}
  - {kind: disk-error, every: 25..50 syncLimit, for: 1..3 syncLimit}
