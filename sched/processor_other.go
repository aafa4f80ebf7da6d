//go:build !unix

package sched

import "time"

// processorTime is not known here, so only a step that waits is noticed.
func processorTime() time.Duration { return 0 }
