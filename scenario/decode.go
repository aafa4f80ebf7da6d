package scenario

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/suggest"
	"github.com/zabotage/zabotage/nemesis"
)

// decoder fills a Scenario from YAML nodes. The library's own decoder cannot
// say what would have been right, nor read lengths that depend on the config.
type decoder struct {
	scenario *Scenario
	// afterConfig runs once the config is read, before any length is.
	afterConfig func()
	// lines has the line of each key and list item, by its path.
	lines    map[string]int
	mistakes []Mistake
}

func (d *decoder) report(n *yaml.Node, format string, args ...any) {
	d.mistakes = append(d.mistakes, Mistake{n.Line, fmt.Sprintf(format, args...)})
}

// conclude is the mistakes of reading, or if there are none those of what was read.
func (d *decoder) conclude(file string, check func() problems) error {
	if len(d.mistakes) == 0 {
		for _, problem := range check() {
			d.mistakes = append(d.mistakes, Mistake{d.lineOf(problem.Path), problem.Message})
		}
	}
	if len(d.mistakes) == 0 {
		return nil
	}
	slices.SortStableFunc(d.mistakes, func(a, b Mistake) int { return cmp.Compare(a.Line, b.Line) })
	return &Error{file, slices.Compact(d.mistakes)}
}

// lineOf is the line of the path or, where a default stands in for it, of the nearest thing above.
func (d *decoder) lineOf(path []string) int {
	for ; len(path) > 0; path = path[:len(path)-1] {
		if line, ok := d.lines[strings.Join(path, " ")]; ok {
			return line
		}
	}
	return 0
}

func (d *decoder) enter(path []string, key string, line int) []string {
	path = append(slices.Clip(path), key)
	d.lines[strings.Join(path, " ")] = line
	return path
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// nameOf is how a message calls the value at the path.
func nameOf(path []string) string {
	if len(path) == 0 {
		return "a scenario"
	}
	last := path[len(path)-1]
	if _, err := strconv.Atoi(last); err == nil && len(path) > 1 {
		return "each item of " + path[len(path)-2]
	}
	return last
}

func (d *decoder) wrongType(n *yaml.Node, path []string, want string) {
	got := fmt.Sprintf("%.60q", n.Value)
	switch n.Kind {
	case yaml.SequenceNode:
		got = "a list"
	case yaml.MappingNode:
		got = "keys and values"
	}
	d.report(n, "%s must be %s, not %s", nameOf(path), want, got)
}

func (d *decoder) decode(n *yaml.Node, v reflect.Value, path []string) {
	if n = resolve(n); isNull(n) || d.decodeSpecial(n, v.Addr().Interface(), path) {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(n, v.Elem(), path)
	case reflect.Struct:
		d.decodeStruct(n, v, path)
	case reflect.Slice:
		if n.Kind != yaml.SequenceNode {
			d.wrongType(n, path, "a list, in [brackets] or with a dash before each item")
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
		for i, item := range n.Content {
			d.decode(item, v.Index(i), d.enter(path, strconv.Itoa(i), item.Line))
		}
	default:
		d.decodeScalar(n, v, path)
	}
}

// decodeSpecial reads the types that have a spelling of their own.
func (d *decoder) decodeSpecial(n *yaml.Node, into any, path []string) bool {
	switch into := into.(type) {
	case *time.Duration:
		r := d.decodeRange(n, path)
		if *into = r.Min; r.Min != r.Max {
			d.wrongType(n, path, "one length of time, such as 30s")
		}
	case *nemesis.Range:
		*into = d.decodeRange(n, path)
	case *nemesis.Target:
		*into = d.decodeTarget(n, path)
	case *map[string]string:
		*into = d.decodeConfig(n, path)
	case *map[string]history.Bounds:
		*into = d.decodeByFault(n, path)
	case *Workload:
		d.decodeWorkload(n, into, path)
	case *any:
		*into = n
	case *nemesis.Trigger:
		if n.Kind != yaml.ScalarNode {
			return false
		}
		into.Event = cluster.Event(n.Value)
	default:
		return false
	}
	return true
}

func (d *decoder) decodeScalar(n *yaml.Node, v reflect.Value, path []string) {
	text := strings.TrimSpace(n.Value)
	switch {
	case v.Kind() == reflect.String:
		if v.SetString(n.Value); n.Kind != yaml.ScalarNode {
			d.wrongType(n, path, "text")
		}
	case v.Kind() == reflect.Bool:
		yes := slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(text))
		if v.SetBool(yes); !yes && !slices.Contains([]string{"false", "no", "off"}, strings.ToLower(text)) {
			d.wrongType(n, path, "true or false")
		}
	case v.CanUint():
		number, err := strconv.ParseUint(text, 10, v.Type().Bits())
		if v.SetUint(number); err != nil {
			d.wrongType(n, path, "a whole number, 0 or more")
		}
	default:
		// In base 10, where YAML would read 010 as 8.
		if nameOf(path) == "percent" {
			text = strings.TrimSuffix(text, "%")
		}
		number, err := strconv.ParseInt(text, 10, v.Type().Bits())
		if v.SetInt(number); err != nil {
			d.wrongType(n, path, "a whole number")
		} else if number == 0 && refusesZero(path) {
			d.reportZero(n, path)
		}
	}
}

// neverZero are the keys whose zero would be mistaken for their absence, and bring in a default.
var neverZero = []string{
	"clients", "rate", "ops", "percent", "count", "at", "for", "every", "delay", "offset", "within", "after", "wait", "write_outage", "read_outage", "recovery",
}

func refusesZero(path []string) bool {
	return slices.Contains(neverZero, nameOf(path)) && !slices.Contains(path, "params")
}

func (d *decoder) reportZero(n *yaml.Node, path []string) {
	d.report(n, "%s cannot be 0: give it more, or leave it out", nameOf(path))
}

func (d *decoder) decodeRange(n *yaml.Node, path []string) nemesis.Range {
	if n.Kind != yaml.ScalarNode {
		d.wrongType(n, path, "a length of time, such as 5s or 3s..8s")
		return nemesis.Range{}
	}
	r, err := d.scenario.parseRange(n.Value)
	switch {
	case err != nil:
		d.report(n, "%s: %v", nameOf(path), err)
	case r.IsZero() && nameOf(path) == "at" && refusesZero(path):
		return nemesis.Exactly(time.Nanosecond) // a step without a time would be an ordered one
	case r.IsZero() && path[0] != "sim" && refusesZero(path):
		d.reportZero(n, path)
	}
	return r
}

func (d *decoder) decodeTarget(n *yaml.Node, path []string) nemesis.Target {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode && len(n.Content) > 0 {
		items = n.Content
	}
	var parts []string
	for _, item := range items {
		if item = resolve(item); item.Kind != yaml.ScalarNode || len(nemesis.Target(item.Value).Parts()) == 0 {
			d.wrongType(item, path, "a role, a node or a list of nodes, such as leader, 2 or [1, 3]")
		}
		parts = append(parts, item.Value)
	}
	return nemesis.Target(strings.Join(parts, ","))
}

// decodeConfig keeps each value as it was typed: to a server, "no" is a word and not a boolean.
func (d *decoder) decodeConfig(n *yaml.Node, path []string) map[string]string {
	if n.Kind != yaml.MappingNode {
		d.wrongType(n, path, "keys and values, such as {tickTime: 200}")
		return nil
	}
	config := map[string]string{}
	for _, e := range d.entries(n) {
		at := d.enter(path, e.key.Value, e.key.Line)
		switch value := resolve(e.value); {
		case value.Kind != yaml.ScalarNode:
			d.wrongType(value, at, "one value, as in zoo.cfg")
		case isNull(value):
			d.report(e.key, "%.60q has no value: write it as key: value, with a space after the colon", e.key.Value)
		default:
			config[e.key.Value] = strings.TrimSpace(value.Value)
		}
	}
	return config
}

func (d *decoder) decodeStruct(n *yaml.Node, v reflect.Value, path []string) {
	keys, fields := fieldsOf(v.Type())
	if n.Kind != yaml.MappingNode {
		example := map[string]string{"a scenario": "nodes: 5", "params": "{NAME: VALUE}", "limits": "{write_outage: 5s}", "each item of known": "{rule: NAME, why: TICKET}"}[nameOf(path)]
		d.wrongType(n, path, "keys and values, such as "+cmp.Or(example, "{kind: NAME}"))
		return
	}
	read := func(e entry) {
		key := e.key.Value
		switch field, known := fields[key]; {
		case known && isNull(resolve(e.value)) && !isCollection(field.Type):
			d.report(e.key, "%s has no value: give it one, or leave it out", key)
		case known:
			d.decode(e.value, v.FieldByIndex(field.Index), d.enter(path, key, e.key.Line))
		case len(path) == 0 && strings.HasPrefix(key, "x-"): // a home for anchors
		case strings.Contains(key, ":"):
			d.report(e.key, "unknown key %.60q: put a space after the colon", key)
		default:
			d.report(e.key, "unknown key %.60q%s", key, suggest.Hint(key, keys))
		}
	}
	entries := d.entries(n)
	if len(path) == 0 {
		if i := slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == "config" }); i >= 0 {
			read(entries[i])
			entries = slices.Delete(entries, i, i+1)
		}
		d.afterConfig()
	}
	for _, e := range entries {
		read(e)
	}
}

func isCollection(t reflect.Type) bool { return t.Kind() == reflect.Slice || t.Kind() == reflect.Map }

// fieldsOf lists a struct's YAML keys, those of embedded structs included.
func fieldsOf(t reflect.Type) (keys []string, fields map[string]reflect.StructField) {
	fields = map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key != "-" {
			keys, fields[key] = append(keys, key), field
		}
	}
	return keys, fields
}

type entry struct{ key, value *yaml.Node }

// entries lists a mapping's own entries, and then those that "<<" merges in and it does not override.
func (d *decoder) entries(n *yaml.Node) []entry {
	var entries []entry
	var sources []*yaml.Node
	lines := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := resolve(n.Content[i]), n.Content[i+1]
		first, repeated := lines[key.Value]
		switch {
		case key.ShortTag() == "!!merge" && resolve(value).Kind == yaml.SequenceNode:
			sources = append(sources, resolve(value).Content...)
		case key.ShortTag() == "!!merge":
			sources = append(sources, value)
		case repeated:
			d.report(key, "%.60s is given twice, first on line %d: keep one", key.Value, first)
		default:
			lines[key.Value] = key.Line
			entries = append(entries, entry{key, value})
		}
	}
	for _, source := range sources {
		if resolve(source).Kind != yaml.MappingNode {
			d.report(source, "<< merges keys and values, as in <<: *anchor")
			continue
		}
		for _, e := range d.entries(resolve(source)) {
			if _, overridden := lines[e.key.Value]; !overridden {
				lines[e.key.Value] = e.key.Line
				entries = append(entries, e)
			}
		}
	}
	return entries
}
