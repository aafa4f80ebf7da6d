package workloads_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The example is a module of its own, so it can use only what this one exports.
func TestAnotherModuleAddsAWorkloadAndACheck(t *testing.T) {
	test := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=all", "./...")
	test.Dir = filepath.Join("..", "examples", "counter")
	test.Env = append(os.Environ(), "GOWORK=auto", "GOFLAGS="+strings.ReplaceAll(os.Getenv("GOFLAGS"), "-mod=mod", ""))
	output, err := test.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestTheDocsShowTheExampleAsItIs(t *testing.T) {
	page, err := os.ReadFile("../docs/extending.md")
	require.NoError(t, err)
	source, err := os.ReadFile("../examples/counter/counter.go")
	require.NoError(t, err)
	tests, err := os.ReadFile("../examples/counter/counter_test.go")
	require.NoError(t, err)
	main, err := os.ReadFile("../examples/counter/cmd/zabotage/main.go")
	require.NoError(t, err)
	blocks := strings.Split(string(page), "```go\n")[1:]
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		code, _, _ := strings.Cut(block, "```")
		require.Contains(t, string(source)+string(tests)+string(main), code)
	}
}
