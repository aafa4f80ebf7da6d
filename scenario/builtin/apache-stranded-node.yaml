# A would-be leader stores its new epoch before any other server hears of it. Stopped
# there twice, it is ahead of the epoch that the others then agree on. It refuses their
# leader, who carries on without it, so it stays out until some other election passes it.
name: apache-stranded-node
description: Twice cuts the power just as a would-be leader accepts its epoch. Apache ZooKeeper 3.8.0 never takes that server back.
nodes: 3
duration: 5 syncLimit
workloads:
  - {kind: set, clients: 1}
script:
  - {until: operations, count: 20}
  - {name: Z, target: leader}
  - {name: X, target: follower}
  - {name: Y, target: follower}
  - {kind: crash, target: [X, Y]}                       # Z has the longest log, so it wins each vote
  - {kind: crash, target: Z}
  - {kind: power-loss, target: Z, when: epoch-accepted, also: X}
  - {heal: [X, Z]}
  - {until: fired}
  - {kind: power-loss, target: Z, when: epoch-accepted, also: X}
  - {heal: [X, Z]}
  - {until: fired}
  - {heal: [X, Y]}
  - {until: serving, target: [X, Y]}
  - {until: operations, count: 20}
  - {heal: Z}
