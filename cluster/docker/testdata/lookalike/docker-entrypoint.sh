#!/bin/bash
# Like the official image's entrypoint, this starts as root, hands the directories
# to the zookeeper user, and leaves a zoo.cfg and a myid that exist alone.
set -e
if [[ $EUID == 0 ]]; then
	chown -R zookeeper /data /datalog /logs /conf
	exec setpriv --reuid=zookeeper --regid=1000 --clear-groups "$0" "$@"
fi
[[ -f /conf/zoo.cfg && $(</data/myid) == "$ZOO_MY_ID" ]]
while read -r key value; do
	[[ $key != CapEff: ]] || echo "running as $EUID with capabilities $value"
done </proc/self/status
exec "$@"
