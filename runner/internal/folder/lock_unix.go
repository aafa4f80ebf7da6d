//go:build unix

package folder

import (
	"errors"
	"os"
	"syscall"
)

// heldElsewhere locks the folder if it can. A file system without locks is used all the same.
func heldElsewhere(dir *os.File) bool {
	return errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
