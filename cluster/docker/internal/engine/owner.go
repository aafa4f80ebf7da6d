package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/processes"
)

// processSpace names the set of processes whose ids mean the same as ours. It is empty without Linux's /proc.
func processSpace() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	if bootErr != nil || namespaceErr != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + "/" + namespace
}

// thisProcess names this process so that no other, here or elsewhere, has the same name.
func thisProcess() string {
	stat, err := statOf(os.Getpid())
	if space := processSpace(); err == nil && space != "" {
		return fmt.Sprintf("%s %d %d", space, os.Getpid(), stat.Starttime)
	}
	return "unknown"
}

// processAlive reports whether the process of that name runs, if that can be seen from here.
func processAlive(name string) (alive, known bool) {
	var space, started string
	var pid int
	if _, err := fmt.Sscan(name, &space, &pid, &started); err != nil || space != processSpace() {
		return false, false
	}
	stat, err := statOf(pid)
	if err == nil {
		return fmt.Sprint(stat.Starttime) == started && !processes.Ended(stat), true
	}
	// /proc may hide other users' processes, which a signal still finds.
	process, _ := os.FindProcess(pid)
	defer process.Release() //nolint:errcheck // it cannot fail on Linux
	return false, errors.Is(err, fs.ErrNotExist) && errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

func statOf(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}
