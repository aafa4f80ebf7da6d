// Package rules holds the tests of what each package may depend on.
package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/zabotage/zabotage/"

func list(t *testing.T, format, pkg string) []string {
	out, err := exec.Command("go", "list", "-f", format, module+pkg).Output()
	require.NoError(t, err)
	return strings.Fields(strings.ReplaceAll(string(out), module, "./"))
}

func requireNoneUnder(t *testing.T, pkg string, imports []string, forbidden ...string) {
	require.NotEmpty(t, imports)
	for _, imported := range imports {
		for _, root := range forbidden {
			require.False(t, imported == root || strings.HasPrefix(imported, root+"/"), "%s depends on %s", pkg, imported)
		}
	}
}

func TestTheJudgeSharesNothingWithTheAccused(t *testing.T) {
	for _, pkg := range []string{"checker", "history", "workloads", "client"} {
		requireNoneUnder(t, pkg, list(t, `{{join .Deps " "}}`, pkg), "./zab", "./store", "./watch", "./internal/zabd")
	}
}

func TestTheServerHoldsNoHarness(t *testing.T) {
	requireNoneUnder(t, "zabd", list(t, `{{join .Deps " "}}`, "cmd/zabd"),
		"./checker", "./history", "./cluster", "./nemesis", "./workloads", "./scenario", "./runner", "./result",
		"./internal/report", "./internal/memfs", "github.com/docker")
}

func TestPurePackagesStayPure(t *testing.T) {
	for _, pkg := range []string{"zk", "zab", "store", "watch", "internal/zabd/server", "internal/zabd/streams"} {
		imports := slices.DeleteFunc(list(t, `{{join .Imports " "}}`, pkg), func(name string) bool { return name == "net/netip" })
		requireNoneUnder(t, pkg, imports, "net", "os", "syscall", "math/rand", "crypto/rand", "./sched")
		requireNoGoroutineOrClock(t, pkg)
	}
}

func TestSimulatedPackagesBlockOnlyThroughTheScheduler(t *testing.T) {
	for _, pkg := range []string{"client", "client/recipes", "workloads", "nemesis"} {
		requireNoGoroutineOrClock(t, pkg)
	}
}

func requireNoGoroutineOrClock(t *testing.T, pkg string) {
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}
	files := token.NewFileSet()
	for _, name := range list(t, `{{join .GoFiles " "}}`, pkg) {
		file, err := parser.ParseFile(files, filepath.Join("..", "..", pkg, name), nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.GoStmt, *ast.SelectStmt, *ast.ChanType:
				t.Errorf("%s: a goroutine or a channel", files.Position(node.Pos()))
			case *ast.SelectorExpr:
				if from, ok := node.X.(*ast.Ident); ok && from.Name == "time" && slices.Contains(clock, node.Sel.Name) {
					t.Errorf("%s: the real clock", files.Position(node.Pos()))
				}
			}
		}
	}
}

func TestInternalHoldsOnlyWhatIsShipped(t *testing.T) {
	shipped := list(t, `{{join .Deps " "}}`, "cmd/...")
	for _, pkg := range list(t, "{{.ImportPath}}", "internal/...") {
		if !strings.HasPrefix(pkg, "./internal/testenv") && pkg != "./internal/rules" {
			require.Contains(t, shipped, pkg, "move it under dev or internal/testenv")
		}
	}
	requireNoneUnder(t, "a command", shipped, "./internal/testenv")
}

func TestNothingImportsWhatOnlyDevelopersRun(t *testing.T) {
	for _, pkg := range []string{"cmd/...", "runner/...", "internal/..."} {
		requireNoneUnder(t, pkg, list(t, `{{join .Deps " "}}`, pkg), "./dev")
	}
}

func TestAScenarioBelongsToNoOneServer(t *testing.T) {
	for _, pkg := range []string{"scenario", "nemesis", "result", "internal/report"} {
		requireNoneUnder(t, pkg, list(t, `{{join .Deps " "}}`, pkg), "./zab", "./store", "./watch", "./internal/zabd", "./cluster/sim", "./cluster/docker")
	}
}

func TestTheSimulatorAndTheHarnesssEndOfTheSidecarHoldNoHost(t *testing.T) {
	for _, pkg := range []string{"cluster/sim", "cluster/docker/internal/sidecar/remote"} {
		requireNoneUnder(t, pkg, list(t, `{{join .Deps " "}}`, pkg), "./internal/zabd/host", "./cluster/docker/internal/sidecar/agent")
	}
}
