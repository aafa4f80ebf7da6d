// Package processes answers a few questions about Linux's process groups.
package processes

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// Ended reports whether only the exit status is left of a process or a thread.
func Ended(stat procfs.ProcStat) bool { return stat.State == "Z" || stat.State == "X" }

// Members returns a process group's live processes.
func Members(group int) []procfs.Proc {
	all, _ := procfs.AllProcs()
	return slices.DeleteFunc(all, func(process procfs.Proc) bool {
		stat, err := process.Stat()
		return err != nil || stat.PGRP != group || Ended(stat)
	})
}

// States has a letter for each live thread of a process, such as R for running.
func States(process procfs.Proc) (states string) {
	threads, _ := procfs.AllThreads(process.PID)
	for _, thread := range threads {
		if stat, err := thread.Stat(); err == nil && !Ended(stat) {
			states += stat.State
		}
	}
	return states
}

// AwaitStopped waits a while for SIGSTOP to take hold of a process group, and reports whether it did.
func AwaitStopped(group int) bool {
	// A thread that is stuck in the kernel, as in a slow fsync, will stop on its way out.
	runs := func(process procfs.Proc) bool {
		states := States(process)
		return !strings.Contains(states, "T") || strings.Trim(states, "TD") != ""
	}
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(200 * time.Microsecond) {
		if !slices.ContainsFunc(Members(group), runs) {
			return true
		}
	}
	return false
}
