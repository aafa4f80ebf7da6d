.PHONY: podman

podman: build ## doctor, default, Apache and the everyday image on Podman; needs root, and Debian's podman, runc, netavark and zookeeper
	dev/podman/apart.sh dev/podman/check.sh bin/zabotage
