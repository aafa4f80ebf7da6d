# ZOOKEEPER-4466, fixed in 3.9.0. A server keeps one mode of watch for each connection
# and path, so a read that sets a one-shot watch ends a persistent one. It takes no fault.
name: apache-watch-modes
description: Sets watches of several modes on one path, and asks that they be independent. Apache ZooKeeper 3.8 drops events.
nodes: 3
duration: 10 syncLimit
claims: [independent-watches]
workloads:
  - {kind: watch, clients: 8}
