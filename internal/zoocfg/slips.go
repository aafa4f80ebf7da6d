package zoocfg

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// This file finds what ZooKeeper takes in silence, and the writer cannot have meant.

// Slip says how to mend a value that ZooKeeper would take literally, or is empty.
func Slip(value string) string {
	switch {
	case strings.Contains(value, " #"), strings.Contains(value, "\t#"):
		return "a comment must be on a line of its own"
	case strings.HasPrefix(value, `"`), strings.HasPrefix(value, "'"):
		return "write the value without quotes"
	case strings.ContainsRune(value, utf8.RuneError):
		return "is not UTF-8: save the file in that encoding"
	}
	return ""
}

const windowsRoot = `(?:[A-Za-z]:|\.\.?|\\)\\`

var (
	windowsPath     = regexp.MustCompile(`^` + windowsRoot)
	windowsPathLine = regexp.MustCompile(`(?m)^[ \t]*[\w.]*(?:Dir|File|Path|location|config)[ \t]*[=: \t][ \t]*` + windowsRoot + `.*$`)
)

// escapeWindowsPaths keeps the backslashes of a path such as C:\users\new\, which would otherwise start escapes.
func escapeWindowsPaths(text []byte) []byte {
	return windowsPathLine.ReplaceAllFunc(text, func(line []byte) []byte {
		if bytes.Count(line, []byte(`\`)) == 2*bytes.Count(line, []byte(`\\`)) {
			return line // as Java wants it
		}
		return bytes.ReplaceAll(line, []byte(`\`), []byte(`\\`))
	})
}

var memberLine = regexp.MustCompile(`(?m)^[ \t]*(server\.[^\s=:]+)`)

// Repeats has a warning for each server.N that a file gives more than once. Only the last counts.
func Repeats(text []byte) (warnings []string) {
	text, _ = plainText(text) // Parse reports that error
	var keys []string
	counts := map[string]int{}
	for _, match := range memberLine.FindAllSubmatch(text, -1) {
		key := string(match[1])
		if counts[key]++; counts[key] == 2 {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		warnings = append(warnings, fmt.Sprintf("%s is repeated, %d times in all, and only the last counts: give each server an id of its own", key, counts[key]))
	}
	return warnings
}
