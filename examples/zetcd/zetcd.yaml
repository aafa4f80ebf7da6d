# zetcd, which serves ZooKeeper's protocol from etcd. Each node runs one of each.
# The image needs etcd, zetcd and sh on its PATH.
name: zetcd
server: image:zetcd:local
command: [sh, -c, "etcd --config-file /conf/etcd.yaml & exec zetcd --zkaddr :2181 --endpoints 127.0.0.1:2379"]
dataDir: /data
logs: "*.wal"
snapshots: "*.snap"
configFile: /conf/etcd.yaml
configTemplate: |
  name: n{{.ID}}
  data-dir: /data/etcd
  logger: zap
  listen-client-urls: http://127.0.0.1:2379
  advertise-client-urls: http://127.0.0.1:2379
  listen-peer-urls: http://{{.Address}}:2888
  initial-advertise-peer-urls: http://{{.Address}}:2888
  initial-cluster: {{range $i, $n := .Nodes}}{{if $i}},{{end}}n{{.ID}}=http://{{.Address}}:2888{{end}}
status:
  port: 2379
  path: /metrics
  leader: ^etcd_server_is_leader 1
  follower: ^etcd_server_has_leader 1
  version: ^etcd_server_version\{server_version="(.*)"
departures: [serves-cut-off, no-resume, other-errors]
lacks: [create2, createContainer, createTTL, multiRead, getACL, setACL, auth, addWatch, setWatches2, checkWatches, removeWatches,
  getEphemerals, getAllChildrenNumber, whoAmI, reconfig]
