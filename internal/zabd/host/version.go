package host

import (
	"runtime/debug"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/version"
)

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
	return version.String() + ", built on " + built.UTC().Format("01/02/2006 15:04 MST")
}
