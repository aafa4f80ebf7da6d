//go:build unix

package shell

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
)

const shellPath = "/bin/sh"

// firstProgram matches a line that starts with a plain word, which does not define a function.
var firstProgram = regexp.MustCompile(`^\s*([\w./][\w./+-]*)(?:\s*$|\s+[^\s(])`)

func check(ctx context.Context, line string) error {
	if complaint, err := exec.CommandContext(ctx, shellPath, "-n", "-c", line).CombinedOutput(); len(complaint) > 0 && err != nil {
		return errors.New(strings.TrimSpace(string(complaint)))
	}
	word := firstProgram.FindStringSubmatch(line)
	if word != nil && exec.CommandContext(ctx, shellPath, "-c", `command -v "$1"`, "sh", word[1]).Run() != nil && ctx.Err() == nil {
		return fmt.Errorf("there is no program %s", word[1])
	}
	return nil
}
