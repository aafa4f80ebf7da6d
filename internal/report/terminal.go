package report

import (
	"io"
	"os"

	"golang.org/x/term"

	"github.com/zabotage/zabotage/checker"
)

// screen is what an output can show. The zero value is a file or a pipe.
type screen struct {
	// width is zero off a terminal.
	width  int
	colour bool
}

func screenOf(w io.Writer) screen {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return screen{}
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return screen{}
	}
	return screen{width: width, colour: os.Getenv("NO_COLOR") == ""}
}

// Select Graphic Rendition codes.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
)

func (s screen) paint(style, text string) string {
	if !s.colour {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func styleOf(verdict checker.Verdict) string {
	switch verdict {
	case checker.Valid:
		return green
	case checker.Invalid:
		return red
	default:
		return yellow
	}
}
