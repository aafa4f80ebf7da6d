package host

import (
	"regexp"
	"runtime/debug"
	"time"
)

// protocolVersion is the ZooKeeper release whose answers zabd gives. Clients choose features by it.
const protocolVersion = "3.9.3"

// Version names this build, in only the letters, digits, dots and hyphens that clients' parsers accept.
func Version() string {
	version := protocolVersion + "-zabd"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		version += "-" + regexp.MustCompile(`[^A-Za-z0-9.]`).ReplaceAllString(info.Main.Version, "-")
	}
	return version
}

// fullVersion adds the time of the build's commit, in the form that go-zookeeper can parse.
func fullVersion() string {
	built := time.Unix(0, 0)
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if t, err := time.Parse(time.RFC3339, setting.Value); setting.Key == "vcs.time" && err == nil {
				built = t
			}
		}
	}
	return Version() + ", built on " + built.UTC().Format("01/02/2006 15:04 MST")
}
