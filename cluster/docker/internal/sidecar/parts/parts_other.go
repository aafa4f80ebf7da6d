//go:build !linux

package parts

import "errors"

var errNotLinux = errors.New("this part runs only in a Linux container")

func runSidecar() error { return errNotLinux }

func runServer([]string) int { return fail(errNotLinux) }

func runWitness() int { return fail(errNotLinux) }
