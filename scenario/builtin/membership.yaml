# Each change is undone at its end, so a removal is followed by an addition, and a demotion by a promotion.
name: membership
description: Removes, adds, demotes, promotes and replaces members, the leader too, under crashes and partitions.
nodes: 5
observers: 2
duration: 30 syncLimit
respite: 6..9 syncLimit
faults:
  - {kind: reconfig, shape: remove, target: leader, every: 9..14 syncLimit, for: 2..3 syncLimit}
  - {kind: reconfig, shape: demote, target: leader, every: 12..20 syncLimit, for: 2..3 syncLimit}
  - {kind: reconfig, shape: remove, target: follower, every: 9..14 syncLimit, for: 2..3 syncLimit}
  - {kind: reconfig, shape: promote, every: 9..14 syncLimit, for: 2..4 syncLimit}
  - {kind: reconfig, shape: replace, target: [3, 4, 5], every: 12..20 syncLimit, for: 2..4 syncLimit}
  - {kind: crash, every: 6..10 syncLimit, for: 1..2 syncLimit}
  - {kind: partition, shape: isolate, every: 8..12 syncLimit, for: 1..2 syncLimit}
