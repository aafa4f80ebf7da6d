name: demo-lost-writes
description: Fails on purpose, to show a report. In mid-run every node is stopped, wiped and restarted.
nodes: 3
duration: 10 syncLimit
workloads:
  - {kind: set}
script:
  - {wait: 4 syncLimit}
  - {kind: wipe, target: all, for: 1 syncLimit}
