nodes: 3
duration: 10s
workloads:
  - {kind: careless-counter, params: {step: 5}}
faults:
  - {kind: partition, target: leader, every: 3s, for: 1s}
