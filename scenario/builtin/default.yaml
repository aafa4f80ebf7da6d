name: default
description: Registers, sets and watches on five nodes, under partitions, crashes and clock skew.
nodes: 5
duration: 30 syncLimit           # 30 s, with a tickTime of 200 and a syncLimit of 5
workloads:
  - {kind: register}
  - {kind: set}
  - {kind: watch}
faults:
  - {kind: partition, shape: any, every: 5..8 syncLimit, for: 1.5..3 syncLimit}
  - {kind: crash, target: leader, every: 10..14 syncLimit, for: 2..3 syncLimit}
  - {kind: crash, target: any, every: 8..14 syncLimit, for: 1..2 syncLimit}
  - {kind: clock, target: any, every: 5..9 syncLimit, for: 2..4 syncLimit}
