package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/scenario"
)

// The exit codes.
const (
	exitValid       = 0
	exitInvalid     = 1
	exitBadInput    = 2
	exitUnknown     = 3
	exitEnvironment = 4
	exitInterrupted = 130
)

// exitError ends the program with a code, and prints its cause if it has one.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func (e exitError) Unwrap() error { return e.cause }

// badInput marks an error as the fault of a flag or an input file. An error with no mark is the environment's.
func badInput(err error) error { return exitError{exitBadInput, err} }

// verdictError is what a command returns once it has printed a verdict, given what else went wrong.
// A promise that was broken stays broken, so invalid outranks that.
func verdictError(verdict checker.Verdict, err error) error {
	switch {
	case verdict == checker.Invalid:
		return exitError{exitInvalid, err}
	case err != nil || verdict == checker.Valid:
		return err
	}
	return exitError{code: exitUnknown}
}

// unlessNobodyReads drops the error of writing to a pipe whose reader has had enough, as head does.
func unlessNobodyReads(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok && path.Path == os.Stdout.Name() && errors.Is(path, syscall.EPIPE) {
		return nil
	}
	return err
}

// execute runs the command line, prints its error and returns the exit code.
func execute(ctx context.Context, root *cobra.Command) int {
	understood := false
	for _, command := range root.Commands() {
		if run := command.RunE; run != nil {
			command.RunE = func(cmd *cobra.Command, args []string) error {
				understood = true
				return run(cmd, args)
			}
		}
	}
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil, !errors.As(err, new(exitError)) && unlessNobodyReads(err) == nil:
		return exitValid
	case ctx.Err() != nil:
		err = exitError{exitInterrupted, errors.New("interrupted")}
	case !understood:
		err = badInput(fmt.Errorf("%s\nRun '%s --help' for usage", strings.TrimSpace(err.Error()), command.CommandPath()))
	}
	prefix := "zabotage: "
	if errors.As(err, new(*scenario.Error)) {
		prefix = "" // editors and CI logs link lines that start with FILE:LINE
	}
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(root.ErrOrStderr(), prefix+report.Printable(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")))
		prefix = ""
	}
	return exitCode(err)
}

func exitCode(err error) int {
	var exit exitError
	switch {
	case errors.As(err, &exit):
		return exit.code
	case errors.Is(err, runner.ErrBadInput), errors.Is(err, docker.ErrBadServer), errors.As(err, new(*scenario.Error)):
		return exitBadInput
	}
	return exitEnvironment
}
