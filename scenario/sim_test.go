package scenario_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/scenario"
)

func TestSimTuningOutOfRangeIsRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"latency: 1ms..1h": "latency must be from 0 to 1m0s",
		"splits: 100":      "splits must be from 0 to 90",
		"reflexSteps: -1":  "reflexSteps must be from 0",
	} {
		_, err := scenario.Parse("tuned", []byte("sim: {"+setting+"}"))
		require.ErrorContains(t, err, want)
	}
	_, err := scenario.Parse("tuned", []byte("sim: {latency: 100us..1ms, splits: 90}"))
	require.NoError(t, err)
}
