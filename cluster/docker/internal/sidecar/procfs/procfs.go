// Package procfs answers a few questions about Linux processes.
package procfs

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Stat is part of a process's or a thread's stat file.
type Stat struct {
	State byte
	Group int
	// Started is in clock ticks since boot. With the process id, it names one process for good.
	Started string
}

// Ended reports whether only the exit status is left.
func (s Stat) Ended() bool { return s.State == 'Z' || s.State == 'X' }

// Read reads the stat file in a directory of /proc.
func Read(dir string) (Stat, error) {
	text, err := os.ReadFile(filepath.Join(dir, "stat"))
	if err != nil {
		return Stat{}, err
	}
	// The command's name, in parentheses, may hold anything.
	fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
	const state, group, started = 0, 2, 19
	if len(fields) <= started {
		return Stat{}, fmt.Errorf("%s/stat is too short", dir)
	}
	groupID, err := strconv.Atoi(fields[group])
	return Stat{State: fields[state][0], Group: groupID, Started: fields[started]}, err
}

// Members returns the directories of a process group's live processes.
func Members(group int) []string {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	var members []string
	for _, dir := range dirs {
		if stat, err := Read(dir); err == nil && stat.Group == group && !stat.Ended() {
			members = append(members, dir)
		}
	}
	return members
}

// Threads returns the directories of a process's threads.
func Threads(process string) []string {
	dirs, _ := filepath.Glob(process + "/task/*")
	return dirs
}

// AwaitStopped waits a while for SIGSTOP to take hold of a process group, and reports whether it did.
func AwaitStopped(group int) bool {
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(200 * time.Microsecond) {
		if stopped(group) {
			return true
		}
	}
	return false
}

// stopped counts a thread that is stuck in the kernel, as in a slow fsync: it will stop on its way out.
func stopped(group int) bool {
	for _, process := range Members(group) {
		begun := false
		for _, thread := range Threads(process) {
			stat, err := Read(thread)
			if err != nil || stat.Ended() {
				continue
			}
			if stat.State != 'T' && stat.State != 'D' {
				return false
			}
			begun = begun || stat.State == 'T'
		}
		if !begun {
			return false
		}
	}
	return true
}
