package store

import "strings"

// splitPath cuts a path at its last slash, which it must have.
func splitPath(path string) (parent, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 1)], path[i+1:]
}

// splittable is the little that create and delete ask of a path before they look for its parent.
func splittable(path string) bool {
	return strings.Contains(path, "/") && !strings.Contains(path, "\x00")
}

func validPath(path string) bool {
	if path == "/" {
		return true
	}
	rest, ok := strings.CutPrefix(path, "/")
	if !ok {
		return false
	}
	for name := range strings.SplitSeq(rest, "/") {
		if !validName(name) {
			return false
		}
	}
	return true
}

// validName follows ZooKeeper, which tests UTF-16 units and so refuses everything
// above U+FFFF. Invalid UTF-8 decodes to U+FFFD, which is refused too.
func validName(name string) bool {
	for _, r := range name {
		if r < 0x20 || r == '/' || r >= 0x7f && (r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0) {
			return false
		}
	}
	return name != "" && name != "." && name != ".."
}
