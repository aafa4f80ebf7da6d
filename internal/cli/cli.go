// Package cli spells the commands that reports tell people to run.
package cli

import (
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Command is a zabotage command on a file or folder, quoted for a shell.
func Command(verb, path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return "zabotage " + verb + " " + shellescape.Quote(path)
}
