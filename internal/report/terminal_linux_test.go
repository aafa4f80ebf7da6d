package report

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/internal/testenv"
)

func TestWhatAnOutputCanShow(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		testenv.Missing(t, "no pseudo-terminal: %v", err)
	}
	defer terminal.Close()
	require.NoError(t, unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	file, err := os.Create(t.TempDir() + "/log")
	require.NoError(t, err)
	defer file.Close()

	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	assert.Equal(t, screen{width: 80, colour: true}, screenOf(terminal))
	assert.Equal(t, screen{}, screenOf(file))
	t.Setenv("NO_COLOR", "1")
	assert.Equal(t, screen{width: 80}, screenOf(terminal))
	t.Setenv("TERM", "dumb")
	assert.Equal(t, screen{}, screenOf(terminal))
}
