# ZOOKEEPER-4882. A follower applies what the others have committed, whether or not it has logged it. If its disk
# then fails, it joins again from its memory, and its log goes on after a hole. The hole shows at its next start.
name: apache-log-hole
description: Stalls and then fails a follower's disk. After a restart, Apache ZooKeeper serves there without acknowledged writes.
nodes: 3
duration: 5 syncLimit
workloads:
  - {kind: set, clients: 6}
script:
  - {until: operations, count: 50}
  - {name: Z, target: follower}
  - {kind: disk-slow, target: Z, delay: 2 syncLimit}
  - {wait: 1 syncLimit}                                 # writes that Z applies, and has yet to log
  - {kind: disk-error, target: Z}
  - {wait: 2 syncLimit}
  - {heal: Z}
  - {until: serving}
  - {until: operations, count: 50}
  - {kind: crash, target: Z}
  - {heal: Z}
  - {until: serving}
