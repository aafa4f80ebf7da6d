package agent

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// fileWatcher tells of one kind of action on the files below some directories.
// It uses inotify itself because the usual library reports a rename's new name as a creation.
type fileWatcher struct {
	events *os.File
	mask   uint32
	dirs   map[int32]string
	tell   func(name string)
}

func watchFiles(dirs []sidecar.Dir, action cluster.FileAction, tell func(name string)) (*fileWatcher, error) {
	mask, ok := map[cluster.FileAction]uint32{cluster.FileCreated: unix.IN_CREATE, cluster.FileWritten: unix.IN_MODIFY, cluster.FileRenamed: unix.IN_MOVED_TO}[action]
	if !ok {
		return nil, fmt.Errorf("a trigger on a file being %s %w without %s", action, cluster.ErrUnsupported, cluster.DiskControl)
	}
	descriptor, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("inotify: %w", err)
	}
	w := &fileWatcher{events: os.NewFile(uintptr(descriptor), "inotify"), mask: mask, dirs: map[int32]string{}, tell: tell}
	for _, dir := range dirs {
		if err := w.add(dir.Volume, func(string) {}); err != nil {
			w.close()
			return nil, err
		}
	}
	go w.run()
	return w, nil
}

// add watches a tree, and passes found the files that are in it already.
func (w *fileWatcher) add(root string, found func(name string)) error {
	raw, err := w.events.SyscallConn()
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // it has just been removed
		}
		if !entry.IsDir() {
			found(entry.Name())
			return nil
		}
		var watch int
		if closed := raw.Control(func(descriptor uintptr) {
			watch, err = unix.InotifyAddWatch(int(descriptor), path, w.mask|unix.IN_CREATE)
		}); closed != nil {
			return closed
		}
		w.dirs[int32(watch)] = path
		return os.NewSyscallError("inotify_add_watch", err)
	})
}

func (w *fileWatcher) run() {
	buffer := make([]byte, 64<<10)
	for {
		n, err := w.events.Read(buffer)
		if err != nil {
			return
		}
		for rest := buffer[:n]; len(rest) > 0; {
			var event unix.InotifyEvent
			size, _ := binary.Decode(rest, binary.NativeEndian, &event)
			w.handle(event, string(bytes.TrimRight(rest[size:size+int(event.Len)], "\x00")))
			rest = rest[size+int(event.Len):]
		}
	}
}

func (w *fileWatcher) handle(event unix.InotifyEvent, name string) {
	switch {
	case event.Mask&unix.IN_ISDIR != 0:
		// The server may have been quicker to use its new directory than we were to watch it.
		_ = w.add(filepath.Join(w.dirs[event.Wd], name), w.tell)
	case event.Mask&w.mask != 0:
		w.tell(name)
	}
}

func (w *fileWatcher) close() { w.events.Close() }
