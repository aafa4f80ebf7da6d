# ZOOKEEPER-4712. A follower that loses its leader does not wait for its logging thread, which dies on the closed socket
# with writes still queued. It joins again from its memory, and its log goes on after a hole. The hole shows at its next start.
name: apache-stalled-log
description: Cuts a follower from its leader while its disk stalls. After a restart, Apache ZooKeeper 3.8 serves there without acknowledged writes.
nodes: 3
duration: 5 syncLimit
workloads:
  - {kind: set, clients: 6}
script:
  - {until: operations, count: 50}
  - {name: Z, target: follower}
  - {kind: disk-slow, target: Z, delay: 2 syncLimit}
  - {wait: 1 syncLimit}                                 # writes that Z applies, and has yet to log
  - {kind: cut, target: Z}
  - {wait: 2 syncLimit}
  - {heal: Z}
  - {until: serving}
  - {until: operations, count: 50}
  - {kind: crash, target: Z}
  - {heal: Z}
  - {until: serving}
