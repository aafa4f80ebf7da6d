package scenario

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/rulebook"
	"github.com/zabotage/zabotage/internal/suggest"
	"github.com/zabotage/zabotage/nemesis"
)

// maxKnown is far more than a team lives with.
const maxKnown = 1000

// ReadKnown reads a file of known failures: a list, by itself or under the key "known". The error is an *Error.
func ReadKnown(path string) ([]history.Known, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	root, err := document(path, text)
	if err != nil || root == nil { // the last entry has been fixed
		return nil, err
	}
	var file struct {
		Known []history.Known `yaml:"known"`
	}
	d := &decoder{afterConfig: func() {}, lines: map[string]int{}}
	if root.Kind == yaml.MappingNode {
		d.decode(root, reflect.ValueOf(&file).Elem(), nil)
	} else {
		d.decode(root, reflect.ValueOf(&file.Known).Elem(), at("known"))
	}
	return file.Known, d.conclude(path, func() (p problems) {
		checkKnown(file.Known, &p)
		return p
	})
}

func ruleNames() (names []string) {
	for _, rule := range rulebook.All() {
		names = append(names, rule.Name)
	}
	return names
}

func checkKnown(known []history.Known, p *problems) {
	if len(known) > maxKnown {
		p.add(at("known"), "there can be at most %d known failures, not %d", maxKnown, len(known))
		return
	}
	for i, k := range known {
		path := func(key string) []string { return at("known", strconv.Itoa(i), key) }
		if rules := ruleNames(); k.Rule == "" {
			p.add(path("rule"), "a known failure needs a rule: \"zabotage list rules\" has them")
		} else if !slices.Contains(rules, k.Rule) {
			p.add(path("rule"), "unknown rule %q%s", k.Rule, suggest.Hint(k.Rule, rules))
		}
		if strings.TrimSpace(k.Why) == "" {
			p.add(path("why"), "say why this failure is lived with, as in why: ZOOKEEPER-1675")
		}
		if k.Path != "" && !strings.HasPrefix(k.Path, "/") {
			p.add(path("path"), "path must start with /, not %.60q", k.Path)
		}
		if k.Fault != "" {
			checkKind(k.Fault, path("fault"), p)
		}
	}
}

func checkKind(kind string, path []string, p *problems) {
	if kinds := nemesis.Values()["kind"]; !slices.Contains(kinds, kind) {
		p.add(path, "unknown kind of fault %q%s", kind, suggest.Hint(kind, kinds))
	}
}

func (s *Scenario) checkLimits(p *problems) {
	if s.Limits == nil {
		return
	}
	if len(s.Workloads) == 0 {
		p.add(at("limits"), "limits are measured by the workloads' clients: add a workload, such as {kind: register}")
	}
	checkBounds(s.Limits.Bounds, at("limits"), p)
	for _, kind := range slices.Sorted(maps.Keys(s.Limits.ByFault)) {
		checkKind(kind, at("limits", "by_fault", kind), p)
		checkBounds(s.Limits.ByFault[kind], at("limits", "by_fault", kind), p)
	}
}

func checkBounds(b history.Bounds, path []string, p *problems) {
	if slices.Min([]time.Duration{b.WriteOutage, b.ReadOutage, b.Recovery}) < 0 || b.SessionsLost != nil && *b.SessionsLost < 0 {
		p.add(path, "a limit cannot be negative")
	}
}

func (d *decoder) decodeByFault(n *yaml.Node, path []string) map[string]history.Bounds {
	if n.Kind != yaml.MappingNode {
		d.wrongType(n, path, "kinds of fault and their limits, such as {crash: {write_outage: 5s}}")
		return nil
	}
	byFault := map[string]history.Bounds{}
	for _, e := range d.entries(n) {
		var bounds history.Bounds
		d.decode(e.value, reflect.ValueOf(&bounds).Elem(), d.enter(path, e.key.Value, e.key.Line))
		byFault[e.key.Value] = bounds
	}
	return byFault
}
