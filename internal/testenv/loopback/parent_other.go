//go:build !linux

package loopback

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
