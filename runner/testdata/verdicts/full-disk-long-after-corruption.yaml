# Node 1 survives the corruption, and has served for 18 s when its disk fills up.
nodes: 3
duration: 30s
workloads: [{kind: set}]
script:
  - {at: 1s, kind: corrupt, target: 1, shape: truncate, file: log, for: 1s}
  - {at: 20s, kind: disk-full, target: 1, for: 150ms}
