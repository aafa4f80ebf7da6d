package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
)

const (
	module            = "github.com/zabotage/zabotage"
	standalonePackage = module + "/cluster/docker/internal/sidecar/standalone"
)

// built keeps what the Go toolchain made, by processor, for the life of the process.
var built = struct {
	sync.Mutex
	programs map[string]program
}{programs: map[string]program{}}

// ownProgram finds a Linux executable that holds the sidecar and the built-in server.
func (b *Builder) ownProgram(ctx context.Context) (program, error) {
	arch := b.Engine.Arch
	executable, err := os.Executable()
	if err != nil {
		return program{}, err
	}
	if b.SelfContained && runtime.GOOS == "linux" && runtime.GOARCH == arch {
		// This path still leads to the running program after its file is rebuilt or removed.
		return readProgram(ctx, fmt.Sprintf("/proc/%d/exe", os.Getpid()), arch)
	}
	if target, err := filepath.EvalSymlinks(executable); err == nil {
		executable = target
	}
	companion := filepath.Join(filepath.Dir(executable), "zabotage-linux-"+arch)
	if _, err := os.Stat(companion); err == nil {
		return readProgram(ctx, companion, arch)
	}

	built.Lock()
	defer built.Unlock()
	if _, ok := built.programs[arch]; !ok {
		b.Progress("building a Linux binary with the Go toolchain")
		content, err := compile(ctx, arch)
		if err != nil {
			return program{}, fmt.Errorf("containers need a Linux binary: put the release archive's %s beside this executable, or install Go (%w)", filepath.Base(companion), err)
		}
		built.programs[arch] = program{executable: source{content: content}}
	}
	return built.programs[arch], nil
}

// compile builds the standalone sidecar from the same source as this program.
func compile(ctx context.Context, arch string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "zabotage-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	output := filepath.Join(scratch, "zabotage")
	build := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", output, standalonePackage}

	dir, steps := sourceDir(), [][]string{build}
	if info, ok := debug.ReadBuildInfo(); dir == "" && ok && info.Main.Path == module && strings.HasPrefix(info.Main.Version, "v") {
		dir, steps = scratch, [][]string{{"mod", "init", "scratch"}, {"get", standalonePackage + "@" + info.Main.Version}, build}
	}
	for _, args := range steps {
		cmd := exec.CommandContext(ctx, "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0")
		if complaint, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("go %s: %w %s", args[0], err, strings.TrimSpace(string(complaint)))
		}
	}
	return os.ReadFile(output)
}

// sourceDir is a directory in which the go command finds this program's source, or "" if none is known.
// The working directory then serves for a test, since it lies in the module under test.
func sourceDir() string {
	_, file, _, _ := runtime.Caller(0)
	root := filepath.Join(file, "..", "..", "..", "..", "..")
	if _, err := os.Stat(filepath.Join(root, "go.mod")); err != nil || !filepath.IsAbs(root) {
		return ""
	}
	return root
}
