package checker

import (
	"errors"
	"io"

	"github.com/zabotage/zabotage/checker/internal/checks"
	"github.com/zabotage/zabotage/history"
)

// ErrNoVisualization says that Porcupine has no failure to show for a violation.
var ErrNoVisualization = errors.New("no failure that Porcupine can show")

// Visualize writes Porcupine's own page for the node that a violation is about.
// It returns ErrNoVisualization unless Porcupine finds that node's operations not linearizable.
func Visualize(w io.Writer, h *history.History, v Violation) error {
	shown, err := checks.Visualize(w, h, v.Path)
	if !shown {
		return ErrNoVisualization
	}
	return err
}
