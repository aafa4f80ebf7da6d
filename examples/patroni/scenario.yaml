# From this folder, with Debian's patroni, postgresql and python3-kazoo:  zabotage run scenario.yaml
name: patroni
description: Three PostgreSQL servers under Patroni, whose primary loses its session.
nodes: 3
duration: 30s
apps:
  - name: patroni
    replicas: 3
    acts: the leader with the lock|promoted self to leader
    user: postgres               # PostgreSQL refuses to run as root
    patience: 3m
    run: >-
      PATRONI_NAME=pg$ZABOTAGE_REPLICA
      PATRONI_ZOOKEEPER_HOSTS=$ZABOTAGE_CONNECT
      PATRONI_RESTAPI_LISTEN=127.0.0.1:1800$ZABOTAGE_REPLICA
      PATRONI_RESTAPI_CONNECT_ADDRESS=127.0.0.1:1800$ZABOTAGE_REPLICA
      PATRONI_POSTGRESQL_LISTEN=127.0.0.1:1543$ZABOTAGE_REPLICA
      PATRONI_POSTGRESQL_CONNECT_ADDRESS=127.0.0.1:1543$ZABOTAGE_REPLICA
      PATRONI_POSTGRESQL_DATA_DIR=$ZABOTAGE_DIR/data
      PATRONI_POSTGRESQL_PGPASS=$ZABOTAGE_DIR/pgpass
      patroni patroni.yml
script:
  - {wait: 20s}                  # the standbys copy the primary
  - {kind: crash, target: leader, for: 2s}
  - {wait: 5s}
  - {kind: expire, app: patroni, for: 15s}
  - {wait: 10s}
