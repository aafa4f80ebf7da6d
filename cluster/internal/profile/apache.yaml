# Apache ZooKeeper 3.6 or later, laid out as in the official image.
name: apache
dataDir: /data
dataLogDir: /datalog
configFile: /conf/zoo.cfg
logs: log.*
snapshots: snapshot.*
epochFile: version-2/currentEpoch
ignoreLog: Processing srvr command|The list of (known|enabled) four letter word
config:
  admin.enableServer: "false"
  # In KiB. The default of 64 MiB makes each new log slow to read and to damage.
  preAllocSize: "1024"
# Apache turns zoo.cfg's other keys into system properties by putting "zookeeper." before them, so these cannot be set there.
properties: [zookeeper.*, jute.maxbuffer, znode.container.*, readonlymode.enabled, leader.nodelay, follower.nodelay, java.*, jdk.*, sun.*, com.sun.*]
claims: []
claimsSince:
  exact-zxids: 3.4.4
  independent-watches: 3.9.0
  event-zxids: 3.9.0
  exists-needs-read: 3.8.4, 3.9.2
lacks: []
events:
  election-started: {log: New election\.}
  became-leader: {log: LEADING - LEADER ELECTION TOOK}
  became-follower: {log: FOLLOWING - LEADER ELECTION TOOK}
  epoch-accepted: {renamed: acceptedEpoch}
  catch-up-started: {log: Getting a (diff|snapshot) from|Truncating log to get in sync}
  log-truncated: {after: Truncating log to get in sync, log: Reading snapshot}
  epoch-stored: {renamed: currentEpoch}
  serving: {log: 'Peer state changed: \w+ - broadcast'}
  log-written: {written: log.*}
  log-synced: {synced: log.*}
  snapshot-started: {log: 'Snapshotting: '}
  snapshot-stored: {log: Snapshot taken in}
