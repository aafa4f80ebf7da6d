# Waits for work and not for time, so that three JVMs on a busy machine still get a verdict.
nodes: 3
duration: 12 ticks   # writes count towards coverage from up to five ticks after the first fault
config: {tickTime: 1000}
workloads: [{kind: set, clients: 2, rate: 20}]
script:
  - {until: operations, count: 50, within: 3m}
  - {kind: cut, target: follower}
  - {kind: power-loss, target: leader, for: 1s}
  - {until: serving, within: 3m}
  - {until: operations, count: 50, within: 3m}
