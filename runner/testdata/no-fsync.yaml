description: Servers that never sync lose power among many harmless faults.
nodes: 5
duration: 30s
config: {forceSync: no}
workloads:
  - {kind: set}
  - {kind: register}
  - {kind: watch}
faults:
  - {kind: power-loss, target: all, every: 10s, for: 1s}
  - {kind: partition, every: 2s..4s, for: 500ms..1s}
  - {kind: crash, every: 2s..4s, for: 500ms}
  - {kind: pause, every: 2s..4s, for: 500ms}
  - {kind: clock, every: 2s..4s, for: 1s}
