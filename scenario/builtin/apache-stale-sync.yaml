# ZOOKEEPER-1675. A leader answers sync without asking a quorum. Here its followers'
# packets are answered with resets, so they elect a new leader at once, while the old
# one hears nothing and serves its clients until syncLimit runs out.
name: apache-stale-sync
description: Reads behind a sync on a deposed leader, and asks for strict sync, which Apache ZooKeeper does not give.
nodes: 3
duration: 5 syncLimit
config: {syncLimit: 25}
claims: [strict-sync]
workloads:
  - {kind: register, clients: 6}
script:
  - {until: operations, count: 200}
  - &depose {kind: partition, shape: one-way, target: leader, reject: true}
  - &linger {wait: 1.2 syncLimit}
  - &rejoin {heal: all}
  - &settle {until: serving}
  - {until: operations, count: 200}
  - *depose
  - *linger
  - *rejoin
  - *settle
  - {until: operations, count: 200}
  - *depose
  - *linger
  - *rejoin
