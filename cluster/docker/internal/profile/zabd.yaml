# zabd: the server in this executable, or a binary given by its path.
name: zabd
dataDir: /data
dataLogDir: /datalog
configFile: /conf/zoo.cfg
logs: log.*
snapshots: snapshot.*
claims: [strict-sync, independent-watches, exists-needs-read, event-zxids, ordered-acls, exact-reaping, exact-zxids]
lacks: [reconfig, sasl]
events:
  election-started: {log: election started}
  became-leader: {log: elected leader}
  became-follower: {log: following a leader}
  epoch-accepted: {renamed: acceptedEpoch}
  catch-up-started: {log: catching up by}
  log-truncated: {log: catching up by TRUNC}
  epoch-stored: {renamed: currentEpoch}
  serving: {log: serving clients}
  log-written: {written: log.*}
  log-synced: {synced: log.*}
  snapshot-started: {log: snapshot started}
  snapshot-stored: {log: snapshot stored}
