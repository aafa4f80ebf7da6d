package netfault

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Sockets lists the TCP sockets of this network namespace.
func Sockets() procfs.NetTCP {
	proc, _ := procfs.NewDefaultFS()
	v4, _ := proc.NetTCP()  //nolint:staticcheck // what replaces it needs a kernel option
	v6, _ := proc.NetTCP6() //nolint:staticcheck // and a kernel may have no IPv6
	return slices.Concat(v4, v6)
}

// borrowable lists connections that are aborted through a copy of their owner's
// descriptor, which any Linux from 5.6 gives to a process that may trace the owner.
func borrowable() (connections []connection, _ error) {
	descriptors, err := filepath.Glob("/proc/[0-9]*/fd/*")
	owners := map[string]string{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		owners[target] = descriptor
	}
	for _, socket := range Sockets() {
		var pid, fd int
		if _, err := fmt.Sscanf(owners[fmt.Sprintf("socket:[%d]", socket.Inode)], "/proc/%d/fd/%d", &pid, &fd); err == nil {
			connections = append(connections, connection{
				endpoint(socket.LocalAddr, uint16(socket.LocalPort)), endpoint(socket.RemAddr, uint16(socket.RemPort)), uint8(socket.St),
				func() error { return unlessGone(disconnect(pid, fd, socket.Inode)) },
			})
		}
	}
	return connections, err
}

func unlessGone(err error) error {
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EBADF) || errors.Is(err, unix.ENOTCONN) {
		return nil
	}
	return err
}

// disconnect sends the far end a reset, and fails the owner's calls, unless the descriptor has been used again since.
func disconnect(pid, fd int, inode uint64) error {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(process)
	socket, err := unix.PidfdGetfd(process, fd, 0)
	if err != nil {
		return os.NewSyscallError("pidfd_getfd", err)
	}
	defer unix.Close(socket)
	var stat unix.Stat_t
	if err := unix.Fstat(socket, &stat); err != nil || stat.Ino != inode {
		return err
	}
	nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere)); errno != 0 {
		return unix.Shutdown(socket, unix.SHUT_RDWR) // Linux 6.3 to 6.5 refuse while a thread waits on the socket
	}
	return nil
}
