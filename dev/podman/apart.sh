#!/usr/bin/env bash
# Runs a command with DOCKER_HOST naming a Podman of its own, as root. Podman's bridges, packet
# rules, mounts and processes stay in new namespaces, and its images in a folder that is then removed.
set -euo pipefail

if [[ ${1:-} != --inside ]]; then
	state=$(mktemp -d)
	trap 'rm -rf "$state"' EXIT
	unshare --net --mount --pid --fork --mount-proc --kill-child "$0" --inside "$state" "$@"
	exit
fi
state=$2
shift 2

ip link set lo up
# Podman keeps locks, namespaces and caches here, whatever it is told.
mkdir -p /var/lib/containers
for shared in /run /dev/shm /var/lib/containers; do
	mount -t tmpfs tmpfs "$shared"
done
cat >"$state/containers.conf" <<CONF
[containers]
cgroups = "no-conmon"
[network]
network_backend = "netavark"
network_config_dir = "$state/networks"
[engine]
# Debian's crun refuses a machine that mixes both versions of cgroups.
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
CONF
export CONTAINERS_CONF=$state/containers.conf DOCKER_HOST=unix://$state/podman.sock
podman --root "$state/storage" --log-level error system service --time 0 "$DOCKER_HOST" &
until [[ -S $state/podman.sock ]]; do
	kill -0 $!
	sleep 0.1
done

code=0
"$@" || code=$?
podman --root "$state/storage" rm --all --force --time 0 >/dev/null
exit "$code"
