# A short run with many faults. The tests put each workload in it in turn.
nodes: 3
duration: 6s
config:
  tickTime: 100
  snapCount: 40
  commitLogCount: 20
  extendedTypesEnabled: true
  znode.container.checkIntervalMs: 200
sim:
  latency: 200us..3ms
  fsync: 500us..8ms
workloads:
  - {kind: register}
faults:
  - {kind: partition, shape: any, every: 800ms..2s, for: 200ms..900ms}
  - {kind: crash, target: leader, every: 1s..3s, for: 100ms..500ms}
  - {kind: power-loss, target: majority, every: 1500ms..4s, for: 50ms..300ms}
  - {kind: pause, target: any, every: 1s..3s, for: 100ms..800ms}
  - {kind: clock, target: any, every: 2s..5s, for: 300ms..1s}
