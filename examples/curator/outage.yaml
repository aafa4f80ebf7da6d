# A real bug of Curator 5.4, CURATOR-696. docs/applications.md says how to compile Scheduler.java.
name: curator-outage
description: LeaderLatch leads on a node of its old session, after an outage longer than the session timeout.
nodes: 3
duration: 10s
apps:
  - {name: latch, run: java Scheduler latch, acts: ran job}
script:
  - {wait: 2s}
  - {kind: crash, target: all, for: 12s}
  - {wait: 12s}
  - {until: serving}
  - {wait: 15s}                  # the new leader gives the old sessions their whole timeout again
