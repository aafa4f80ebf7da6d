package zoocfg

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const maxComplaints = 20

// forgiven are the keys that ZooKeeper reads as Java properties, and so passes over
// when it cannot use their values. Those that ask for protection are not among them.
var forgiven = []string{
	"snapCount", "snapSizeLimitInKb", "commitLogCount", "globalOutstandingLimit", "maxCnxns", "jute.maxbuffer",
	"forceSync", "skipACL", "extendedTypesEnabled", "enforceQuota", "znode.container.checkIntervalMs",
	"4lw.commands.whitelist", "DigestAuthenticationProvider.superDigest", "admin.enableServer",
	"readonlymode.enabled", "audit.enable", "client.portUnification",
}

// reader gives typed values, gathers every complaint so that an operator sees
// them all at once, and remembers which keys were asked for.
type reader struct {
	keys   map[string]string
	asked  map[string]bool
	errs   []error
	faulty map[string]bool
	notes  []string
	// forgiving makes a bad value of a forgiven key a warning.
	forgiving bool
}

func newReader(keys map[string]string) *reader {
	return &reader{keys: keys, asked: map[string]bool{}, faulty: map[string]bool{}}
}

// fail records the first complaint about each key.
func (r *reader) fail(key, format string, args ...any) {
	if r.faulty[key] || len(r.errs) >= maxComplaints {
		return
	}
	r.faulty[key] = true
	subject := key
	if value, ok := r.keys[key]; ok && !strings.Contains(strings.ToLower(key), "password") {
		subject = fmt.Sprintf("%s=%.200s", key, value)
	}
	for _, other := range r.withPrefix("") {
		if other != key && strings.EqualFold(other, key) {
			subject += fmt.Sprintf(" (keys are case-sensitive, and the file has %s)", other)
		}
	}
	complaint := subject + ": " + fmt.Sprintf(format, args...)
	if r.forgiving && slices.Contains(forgiven, key) {
		r.warn("%s; as in ZooKeeper, the server starts without it", complaint)
	} else {
		r.errs = append(r.errs, errors.New(complaint))
	}
}

func (r *reader) err() error { return errors.Join(r.errs...) }

func (r *reader) warn(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// warnings adds a line for each key that nobody asked for.
func (r *reader) warnings() []string {
	known := map[string]string{}
	for key := range r.asked {
		known[strings.ToLower(key)] = key
	}
	warnings := slices.Clone(r.notes)
	for _, key := range r.withPrefix("") {
		if r.asked[key] {
			continue
		}
		line := fmt.Sprintf("%s is ignored", key)
		if meant, ok := known[strings.TrimPrefix(strings.ToLower(key), "zookeeper.")]; ok {
			line += fmt.Sprintf(": did you mean %s?", meant)
		}
		warnings = append(warnings, line)
	}
	return warnings
}

func (r *reader) withPrefix(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.keys)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

// text returns a value, or "" if there is none. It refuses what ZooKeeper would
// take literally and the writer cannot have meant so.
func (r *reader) text(key string) string {
	r.asked[key] = true
	value := strings.TrimSpace(r.keys[key])
	if slip := Slip(value); slip != "" {
		r.fail(key, "%s", slip)
	}
	return value
}

// path refuses a Windows path, which here would name one oddly spelt file in the working directory.
func (r *reader) path(key string) string {
	value := r.text(key)
	if windowsPath.MatchString(value) {
		r.fail(key, "is a Windows path: give one of this machine, with forward slashes")
	}
	return value
}

func (r *reader) list(key string) []string {
	return strings.FieldsFunc(r.text(key), func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
}

// number refuses a value that is out of range.
func (r *reader) number(key string, fallback, least, greatest int64) int64 {
	n := r.whole(key, fallback, least, greatest)
	if n < least || n > greatest {
		r.fail(key, wholeForm, least, greatest)
		return fallback
	}
	return n
}

// capped brings a value into range, for the keys of which ZooKeeper takes any.
func (r *reader) capped(key string, fallback, least, greatest int64) int64 {
	n := r.whole(key, fallback, least, greatest)
	used := min(max(n, least), greatest)
	if used != n {
		r.warn("%s=%d is taken as %d: zabd's range is from %d to %d", key, n, used, least, greatest)
	}
	return used
}

const wholeForm = "must be a whole number from %d to %d"

func (r *reader) whole(key string, fallback, least, greatest int64) int64 {
	value := r.text(key)
	if value == "" {
		return fallback
	}
	base := 10
	if digits, ok := strings.CutPrefix(strings.ToLower(value), "0x"); ok {
		value, base = digits, 16
	}
	n, err := strconv.ParseInt(value, base, 64)
	if err != nil {
		r.fail(key, wholeForm, least, greatest)
		return fallback
	}
	return n
}

func (r *reader) int(key string, fallback, least int) int {
	return int(r.capped(key, int64(fallback), int64(least), math.MaxInt32))
}

func (r *reader) millis(key string, fallback time.Duration, least int) time.Duration {
	return time.Duration(r.int(key, int(fallback.Milliseconds()), least)) * time.Millisecond
}

func (r *reader) port(key string, fallback int) int {
	return int(r.number(key, int64(fallback), 0, math.MaxUint16))
}

// choice returns one of the options, whatever its case in the file. The first is the default.
func (r *reader) choice(key string, options ...string) string {
	value := r.text(key)
	for _, option := range options {
		if value == "" || strings.EqualFold(value, option) {
			return option
		}
	}
	r.fail(key, "must be %s", strings.Join(options, " or "))
	return options[0]
}

func (r *reader) bool(key string, fallback bool) bool {
	return r.choice(key, strconv.FormatBool(fallback), strconv.FormatBool(!fallback)) == "true"
}
