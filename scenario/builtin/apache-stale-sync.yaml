# ZOOKEEPER-1675. A leader answers sync without asking a quorum. Here it hears nothing
# from its followers, so it serves its clients until syncLimit runs out. The followers'
# packets are answered with resets, so they elect a new leader at once.
name: apache-stale-sync
description: Reads behind a sync on a deposed leader, and asks for strict sync, which Apache ZooKeeper does not give.
nodes: 3
duration: 1 syncLimit
config: {initLimit: 50, syncLimit: 50}
claims: [strict-sync]
workloads:
  - {kind: register, clients: 6}
script:
  - {until: operations, count: 200}
  - {name: old, target: leader}
  - {kind: partition, shape: one-way, target: old}
  - {kind: partition, shape: one-way, target: old, reject: true}
  - {wait: 1.2 syncLimit}
  - {heal: old}
  - {until: serving}
