# zabotage run rolling-upgrade --server OLD --to NEW
# zabotage run rolling-upgrade --server apache --config OLD.cfg --to-config NEW.cfg
name: rolling-upgrade
description: Moves every node to --to or --to-config and back, with a stay at mixed versions, under crashes and partitions.
nodes: 3
duration: 40 syncLimit
config:                          # small, so that each server reads snapshots that the other wrote
  snapCount: 500
workloads:
  - {kind: register, clients: 2, rate: 10}
  - {kind: set, clients: 2, rate: 10}
  - {kind: watch, clients: 3, rate: 10}
  - {kind: session, clients: 2, rate: 5}
  - {kind: tree, clients: 2, rate: 10}
faults:
  - {kind: partition, shape: any, every: 12..20 syncLimit, for: 1.5..2 syncLimit}
  - {kind: crash, target: any, every: 12..20 syncLimit, for: 1..2 syncLimit}
script:
  - {until: operations, count: 200}
  # One node goes first. With the leader down, it is tried as a leader, or as the follower that a quorum needs.
  - {kind: upgrade, target: follower}
  - {kind: crash, target: leader, for: 2 syncLimit}
  - {wait: 4 syncLimit}
  - {until: operations, count: 200}
  - {kind: upgrade, target: all}
  - {wait: 2 syncLimit}
  - {until: operations, count: 200}
  - {heal: all}
  - {until: operations, count: 200}
