// Package version names this build of zabd.
package version

import (
	"regexp"
	"runtime/debug"
)

// protocolVersion is the ZooKeeper release whose answers zabd gives. Clients choose features by it.
const protocolVersion = "3.9.3"

// String names this build, in only the letters, digits, dots and hyphens that clients' parsers accept.
func String() string {
	version := protocolVersion + "-zabd"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		version += "-" + regexp.MustCompile(`[^A-Za-z0-9.]`).ReplaceAllString(info.Main.Version, "-")
	}
	return version
}
