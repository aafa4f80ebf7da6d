nodes: 3
duration: 10s
workloads:
  - {kind: counter}
faults:
  - {kind: partition, target: leader, every: 3s, for: 1s}
