package clock

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
)

const witnessVariable = "ZABOTAGE_TEST_WITNESS"

func TestMain(m *testing.M) {
	if os.Getenv(witnessVariable) != "" {
		Witness()
		return
	}
	m.Run()
}

func TestOnlyTheWallClockStepsBack(t *testing.T) {
	m := model{}.with(cluster.Skew{Offset: time.Minute, DriftPPM: 100_000}, 0)
	assert.Equal(t, time.Minute, m.Monotonic)
	assert.Equal(t, 1000*time.Hour, m.drift(10_000*time.Hour))
	m = m.with(cluster.Skew{Offset: -time.Hour}, 10*time.Second)
	assert.Equal(t, model{Since: 10 * time.Second, Wall: -time.Hour, Monotonic: time.Minute + time.Second}, m)
}

func TestAChannelOutlastsAServerThatDoesNotRead(t *testing.T) {
	var channel Channel
	_, seen := channel.Measure()
	assert.False(t, seen)
	socket, err := channel.Open()
	require.NoError(t, err)
	defer socket.Close()
	for range 3 {
		require.NoError(t, channel.Set(cluster.Skew{Offset: time.Hour}))
	}

	clock, err := Obey(socket)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		offset, _ := channel.Measure()
		return offset == time.Hour
	}, time.Minute, time.Millisecond)
	monotonic, wall := clock.Now()
	assert.InDelta(t, time.Hour, monotonic, float64(2*time.Minute))
	assert.WithinDuration(t, time.Now().Add(time.Hour), wall, time.Minute)
}

func TestAPatchedProcessSeesAnotherTime(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the patch is x86-64 code")
	}
	witness := exec.Command(os.Args[0])
	witness.Env = append(os.Environ(), witnessVariable+"=1")
	assert.NoError(t, probe(witness))
}
