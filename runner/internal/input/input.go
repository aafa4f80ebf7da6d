// Package input marks the errors that the caller can put right.
package input

import (
	"errors"
	"fmt"
)

// ErrBad matches every error from Errorf.
var ErrBad = errors.New("bad input")

type marked struct{ error }

func (marked) Is(target error) bool { return target == ErrBad }
func (e marked) Unwrap() error      { return e.error }

// Errorf is fmt.Errorf for a bad option, scenario or folder.
func Errorf(format string, args ...any) error { return marked{fmt.Errorf(format, args...)} }
