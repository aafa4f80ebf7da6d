// Package deploy_test runs what the CI and Kubernetes files say, as nearly as one machine can.
package deploy_test

import (
	"errors"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// exitCode runs a command, and returns its code and all that it printed.
func exitCode(t *testing.T, command *exec.Cmd) (int, string) {
	t.Helper()
	output, err := command.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	return command.ProcessState.ExitCode(), string(output)
}

func succeed(t *testing.T, command *exec.Cmd) {
	t.Helper()
	code, output := exitCode(t, command)
	require.Zero(t, code, "%v printed:\n%s", command, output)
}
