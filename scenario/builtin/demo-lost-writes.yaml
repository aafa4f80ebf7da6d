name: demo-lost-writes
description: Fails on purpose, to show a report. In mid-run every node is stopped, wiped and restarted.
nodes: 3
duration: 15 syncLimit
workloads:
  - {kind: set}
script:
  - {wait: 5 syncLimit}
  - {kind: wipe, target: all, for: 1 syncLimit}
