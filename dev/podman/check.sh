#!/usr/bin/env bash
# Tries a zabotage binary on the Podman that apart.sh has started.
set -euxo pipefail
[[ $DOCKER_HOST == */podman.sock ]]
zabotage=$1
runs=$(dirname "${DOCKER_HOST#unix://}")/runs
podman() { command podman --url "$DOCKER_HOST" "$@"; }

"$zabotage" doctor
"$zabotage" run default --out "$runs/default"
"$zabotage" run "$(dirname "$0")/apache.yaml" --server apache --out "$runs/apache"
[[ -z $(podman ps --all --quiet)$(podman volume ls --quiet) ]]

"$zabotage" image
podman run --detach --name everyday --network none zabotage:local
timeout 60 bash -c "until podman --url '$DOCKER_HOST' exec everyday /zabotage in-container health; do sleep 0.5; done"
[[ $(podman diff everyday) == *"A /datalog/"*log.* ]]
podman rm --force --time 0 everyday

"$zabotage" clean --images
[[ $(podman images --format '{{.Repository}}') != *zabotage-cache* ]]
