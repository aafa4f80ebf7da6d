package model

import "strings"

// LongestPath keeps the work on a path's ancestors, which is quadratic, small. Longer paths are not judged.
const LongestPath = 1 << 14

// SystemName is the top-level node under which servers keep their own affairs.
const SystemName = "zookeeper"

// SequenceDigits is the length of the number that ends a sequential node's name.
const SequenceDigits = 10

// SplitPath cuts a path that has a slash at its last one.
func SplitPath(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 1)], path[i+1:]
}

// JoinPath is the path of a child.
func JoinPath(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

// TopOf is the first name in a path.
func TopOf(path string) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return top
}

// WellFormed reports whether a path could name a node other than the root.
func WellFormed(path string) bool {
	if !strings.HasPrefix(path, "/") {
		return false
	}
	for name := range strings.SplitSeq(path[1:], "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	return !strings.ContainsFunc(path, func(r rune) bool {
		return r < 0x20 || r >= 0x7f && r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0
	})
}

// CouldBeSequential reports whether a path ends as those of sequential nodes do.
func CouldBeSequential(path string) bool {
	for i := 1; i <= SequenceDigits; i++ {
		if i > len(path) || path[len(path)-i] < '0' || path[len(path)-i] > '9' {
			return false
		}
	}
	return true
}
