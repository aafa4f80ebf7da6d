//go:build !linux

package host

func newPoller() (poller, error) { return &portablePoller{}, nil }
