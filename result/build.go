package result

import (
	"runtime"
	"runtime/debug"
	"sync"
)

// Build says which program, on which processor, made a result. The server's build is Run.ServerVersion.
type Build struct {
	// Zabotage is the module's version, which for a checkout names its commit.
	Zabotage  string `json:"zabotage"`
	Go        string `json:"go"`
	OS        string `json:"os"`
	Processor string `json:"processor"`
}

// ThisBuild describes the running program.
func ThisBuild() Build {
	return Build{Zabotage: moduleVersion(), Go: runtime.Version(), OS: runtime.GOOS, Processor: runtime.GOARCH}
}

func (b Build) String() string {
	return "zabotage " + b.Zabotage + " (" + b.Go + ", " + b.OS + "/" + b.Processor + ")"
}

var moduleVersion = sync.OnceValue(func() string {
	const module = "github.com/zabotage/zabotage"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
})
