package trial

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/runner/internal/input"
)

func TestZabdsLimitsBindOnlyZabd(t *testing.T) {
	s := shortRun(t, "config: {minSessionTimeout: 9000, maxSessionTimeout: 1000}")
	_, err := Settings{Options: Options{Server: "apache"}}.Suits(s)
	require.NoError(t, err)
	_, err = Settings{Options: Options{Server: OwnServer}}.Suits(s)
	require.ErrorIs(t, err, input.ErrBad)
	require.ErrorContains(t, err, "minSessionTimeout")
}
