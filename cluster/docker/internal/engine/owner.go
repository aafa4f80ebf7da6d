package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/procfs"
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
	stat, err := procfs.Read("/proc/self")
	if space := processSpace(); err == nil && space != "" {
		return fmt.Sprintf("%s %d %s", space, os.Getpid(), stat.Started)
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
	stat, err := procfs.Read(fmt.Sprint("/proc/", pid))
	if err == nil {
		return stat.Started == started && !stat.Ended(), true
	}
	// /proc may hide other users' processes, which a signal still finds.
	process, _ := os.FindProcess(pid)
	defer process.Release() //nolint:errcheck // it cannot fail on Linux
	return false, errors.Is(err, fs.ErrNotExist) && errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
