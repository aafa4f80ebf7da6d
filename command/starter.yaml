# A scenario for zabotage. Every key but "kind" has a default.
# "zabotage list" describes the workloads and the faults.

nodes: 5
duration: 30s

# zoo.cfg keys, passed to every server. A short tick gives many elections in a short run.
config:
  tickTime: 200

# What the clients do. Each has its own part of the tree, and its own checks.
workloads:
  - {kind: register, clients: 4}
  - {kind: set, clients: 2}
  - {kind: watch, clients: 4}

# Faults are drawn from the seed, and are free to overlap.
#   target: leader, follower, any, minority, majority, all, or node numbers
#   every:  the time from one start to the next
#   for:    how long each lasts
# A length is 500ms, 5s, 10 ticks or 2 syncLimit, or a range such as 3s..8s.
faults:
  - {kind: partition, target: leader, every: 5s..10s, for: 1s..3s}
  - {kind: crash, target: minority, every: 10s, for: 2s}
  - {kind: clock, target: any, every: 7s, for: 4s}
  # A trigger aims at a moment of the protocol: here, a server that has just stored a new epoch.
  # - {kind: crash, when: epoch-stored, every: 10s, for: 1s}

# Where this machine cannot inject a kind of fault, run without it, and say so in the report.
skipUnsupported: true

# A script tells an exact story, step by step, beside the faults above or instead of them.
# script:
#   - {until: operations, count: 100}
#   - {name: old, target: leader}
#   - {kind: pause, target: old}
#   - {until: leader}
#   - {heal: old}
