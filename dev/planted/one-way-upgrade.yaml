# The first release cannot read format 2, so this is rolling-upgrade without the way back.
nodes: 3
duration: 25 syncLimit
config: {snapCount: 500}
workloads:
  - {kind: register, clients: 2, rate: 10}
  - {kind: set, clients: 2, rate: 10}
  - {kind: watch, clients: 3, rate: 10}
  - {kind: session, clients: 2, rate: 5}
  - {kind: tree, clients: 2, rate: 10}
faults:
  - {kind: partition, shape: any, every: 12..20 syncLimit, for: 1.5..2 syncLimit}
  - {kind: crash, target: any, every: 12..20 syncLimit, for: 1..2 syncLimit}
script:
  - {until: operations, count: 200}
  - {kind: upgrade, target: follower}
  - {kind: crash, target: leader, for: 2 syncLimit}
  - {wait: 4 syncLimit}
  - {until: operations, count: 200}
  - {kind: upgrade, target: all}
  - {until: operations, count: 200}
