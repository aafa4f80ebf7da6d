# zabd: the server in this executable and in the simulator, or a binary given by its path.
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
  log-truncated: {after: catching up by TRUNC, renamed: log.*} # a new log file carries it out
  epoch-stored: {renamed: currentEpoch}
  serving: {log: serving clients}
  log-written: {written: 'log.*[0-9a-f]'} # not one that is being made
  log-synced: {synced: 'log.*[0-9a-f]'}
  snapshot-started: {log: snapshot started}
  snapshot-stored: {log: snapshot stored}
