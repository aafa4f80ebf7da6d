nodes: 3
duration: 1s
seed: 1
workloads:
  - {kind: set}
script:
  - {until: operations, count: 30}
  - {kind: crash, target: leader}
  - {until: leader}
  - {until: operations, count: 30}
