# The leader lists every spent container at once, and then deletes them one by one, by path alone.
# It does not look again at what kind of node is there, so it deletes an ordinary one that has taken the name.
name: apache-reaper
description: Puts ordinary nodes in the place of spent containers during a sweep. Apache ZooKeeper deletes them.
nodes: 3
duration: 15 syncLimit
config:
  znode.container.checkIntervalMs: 1000
  znode.container.maxPerMinute: 3000
workloads:
  - {kind: sweep}
