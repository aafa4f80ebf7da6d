# A three-node zabd ensemble for everyday use, with no faults:
#
#   zabotage image && docker-compose up -d
#
# Clients connect to 127.0.0.1:2181,127.0.0.1:2182,127.0.0.1:2183.
# ZABD_PORT_1 to ZABD_PORT_3 choose other ports, and ZABD_IMAGE another image.

x-servers: &servers
  ZOO_SERVERS: server.1=zabd1:2888:3888;2181 server.2=zabd2:2888:3888;2181 server.3=zabd3:2888:3888;2181
  ZOO_4LW_COMMANDS_WHITELIST: srvr,ruok,stat,mntr,conf
  ZOO_AUTOPURGE_PURGEINTERVAL: "1"
  # Clients on this machine all arrive from one address.
  ZOO_MAX_CLIENT_CNXNS: "0"

x-zabd: &zabd
  image: ${ZABD_IMAGE:-zabotage:local}
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  labels:
    zabotage: compose
  healthcheck:
    # A node is healthy while it is part of a quorum.
    test: [CMD, /zabotage, in-container, health]
    interval: 2s
    timeout: 5s
    retries: 5
    start_period: 20s

services:
  zabd1:
    <<: *zabd
    environment: {<<: *servers, ZOO_MY_ID: "1"}
    ports: ["127.0.0.1:${ZABD_PORT_1-2181}:2181"]
    volumes: ["data1:/data", "datalog1:/datalog"]
  zabd2:
    <<: *zabd
    environment: {<<: *servers, ZOO_MY_ID: "2"}
    ports: ["127.0.0.1:${ZABD_PORT_2-2182}:2181"]
    volumes: ["data2:/data", "datalog2:/datalog"]
  zabd3:
    <<: *zabd
    environment: {<<: *servers, ZOO_MY_ID: "3"}
    ports: ["127.0.0.1:${ZABD_PORT_3-2183}:2181"]
    volumes: ["data3:/data", "datalog3:/datalog"]

volumes:
  data1: &labelled {labels: {zabotage: compose}}
  data2: *labelled
  data3: *labelled
  datalog1: *labelled
  datalog2: *labelled
  datalog3: *labelled

networks:
  default: *labelled
