# Knows no particular bug. Servers fall behind, leaders fall, and whichever server
# is recovering is killed at a random step of its election or its catch-up, with or
# without the others, which then come back one by one in a random order.
name: hunt
description: A long search for recovery bugs, with crashes aimed at random steps of elections and catch-up.
nodes: 3
duration: 30m
workloads:
  - {kind: set, clients: 2, rate: 4}
  - {kind: register, clients: 2, rate: 5}
  - {kind: session, clients: 2, rate: 5}
  - {kind: watch, clients: 2, rate: 5}
respite: 15..25 syncLimit        # or a JVM on a busy machine would never get to serve
faults:
  - {kind: crash, target: follower, every: 12..24 syncLimit, for: 3..9 syncLimit}
  - {kind: crash, target: leader, every: 12..24 syncLimit, for: 3..12 syncLimit}
  - {kind: partition, target: follower, reject: true, every: 15..30 syncLimit, for: 2..8 syncLimit}
  - {kind: partition, shape: any, every: 40..80 syncLimit, for: 1..4 syncLimit}
  - {kind: pause, target: any, every: 40..80 syncLimit, for: 1..3 syncLimit}
  - {kind: crash, target: any, when: any, every: 60..120 syncLimit, for: 1..3 syncLimit}
  - &ambush {kind: crash, target: 1, when: any, also: all, every: 40..80 syncLimit, for: 1 tick, stagger: 1..5 syncLimit}
  - {<<: *ambush, target: 2}
  - {<<: *ambush, target: 3}
