# Patroni's own configuration. What differs between replicas comes from PATRONI_* variables, which scenario.yaml sets.
scope: example

bootstrap:
  dcs:
    ttl: 20
    loop_wait: 2
    retry_timeout: 5
    postgresql:
      parameters:
        shared_buffers: 16MB
        unix_socket_directories: ""
  initdb:
    - no-sync
    - encoding: UTF8
    - locale: C
  pg_hba:
    - host all all 127.0.0.1/32 md5
    - host replication replicator 127.0.0.1/32 md5

postgresql:
  bin_dir: /usr/lib/postgresql/15/bin
  basebackup:
    - no-sync
    - checkpoint: fast
  authentication:
    superuser: {username: postgres, password: example-superuser}
    replication: {username: replicator, password: example-replicator}

# By default Patroni arms /dev/watchdog if it can, and a crash fault would then reboot the machine.
watchdog:
  mode: "off"
