package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/zabotage/zabotage/nemesis"
)

// Limits on a scenario file, above the longest script that a run can save.
const (
	maxFileBytes = 16 << 20
	maxValues    = 3_000_000 // with aliases expanded
	maxDepth     = 32
	maxMistakes  = 10
)

// Error is what is wrong with a scenario, or with the zoo.cfg given for it.
type Error struct {
	// File is the name that the user gave.
	File     string
	Mistakes []Mistake
}

// Mistake is one thing to fix. Line is zero if no one line has it.
type Mistake struct {
	Line    int
	Message string
}

func (e *Error) Error() string {
	var lines []string
	for _, m := range e.Mistakes[:min(len(e.Mistakes), maxMistakes)] {
		place := e.File
		if m.Line > 0 {
			place += ":" + strconv.Itoa(m.Line)
		}
		lines = append(lines, place+": "+m.Message)
	}
	if more := len(e.Mistakes) - maxMistakes; more > 0 {
		lines = append(lines, fmt.Sprintf("%s: and %d more", e.File, more))
	}
	return strings.Join(lines, "\n")
}

func mistake(file string, line int, format string, args ...any) *Error {
	return &Error{file, []Mistake{{line, fmt.Sprintf(format, args...)}}}
}

// Overrides change a scenario as it is read. Lengths that it gives in ticks follow the change.
type Overrides struct {
	Duration time.Duration
	// ZooCfg replaces the ensemble's size and roles, and whichever settings it has.
	ZooCfg *ZooCfg
	// To and ToZooCfg replace the server and the config of the scenario's Upgrade.
	To       string
	ToZooCfg *ZooCfg
	// App's fields, where they are set, replace those of the scenario's first application. If it has none, it gains this one.
	App        App
	RecordData bool
}

// Parse reads and validates a scenario. File names it in errors, which are of type *Error.
func Parse(file string, text []byte) (*Scenario, error) { return Overrides{}.Parse(file, text) }

// Parse is the package's Parse, with the overrides.
func (o Overrides) Parse(file string, text []byte) (*Scenario, error) {
	root, err := document(file, text)
	if err != nil {
		return nil, err
	} else if root == nil {
		return nil, mistake(file, 0, "the file is empty: \"zabotage init\" writes a scenario to start from")
	}
	s := &Scenario{Name: strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)), Nodes: defaultNodes}
	d := &decoder{scenario: s, lines: map[string]int{}}
	var ownConfig map[string]string
	d.afterConfig = func() {
		if ownConfig = s.Config; o.ZooCfg != nil {
			s.Config = merged(s.Config, o.ZooCfg.Config)
		}
		s.Duration = defaultSyncLimits * s.Ensemble().SyncLimit
	}
	d.decode(root, reflect.ValueOf(s).Elem(), nil)
	o.applyToUpgrade(s, ownConfig)
	for f := range s.eachFault {
		if f.Run != "" && f.Kind == "" {
			f.Kind = nemesis.Command
		}
	}
	if _, given := d.lines["workloads"]; !given && len(s.Apps) == 0 {
		s.Workloads = []Workload{{Kind: "register"}, {Kind: "set"}, {Kind: "watch"}}
	} else if len(s.Workloads) == 0 {
		s.Workloads = nil
	}
	o.apply(s)
	if err := d.conclude(file, s.problems); err != nil {
		return nil, err
	}
	return s, nil
}

func (o Overrides) apply(s *Scenario) {
	o.applyToApps(s)
	if o.ZooCfg != nil {
		s.Nodes, s.Observers = o.ZooCfg.Nodes, o.ZooCfg.Observers
	}
	if o.Duration != 0 {
		s.Duration = o.Duration
		s.Script = slices.DeleteFunc(s.Script, func(step nemesis.Step) bool { return step.At >= o.Duration })
	}
}

func merged(base, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

// document returns the file's one document, or nil if it is empty.
func document(file string, text []byte) (*yaml.Node, error) {
	if len(text) > maxFileBytes {
		return nil, mistake(file, 0, "the file is larger than %d MiB, the limit for a scenario", maxFileBytes>>20)
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		err := documents.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, nil
		case errors.Is(err, io.EOF):
			return root, checkSize(file, root)
		case err != nil:
			return nil, syntaxError(file, text, err)
		case isNull(doc.Content[0]):
		case root != nil:
			return nil, mistake(file, doc.Line, "a second YAML document starts here, and a file holds one scenario")
		default:
			root = doc.Content[0]
		}
	}
}

var yamlMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)

func syntaxError(file string, text []byte, err error) error {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		return mistake(file, 0, "%v", err)
	}
	line, _ := strconv.Atoi(parts[1])
	hint := ""
	switch {
	case bytes.ContainsRune(text, '\u00a0'):
		hint = " (the file has no-break spaces, as text copied from a web page may: replace them with plain ones)"
	case bytes.Contains(text, []byte("```")):
		hint = " (remove the ``` lines around it)"
	case strings.Contains(parts[2], "cannot start any token"), strings.Contains(parts[2], "tab character"):
		hint = " (indent with spaces, not tabs, and quote a value that starts with a symbol)"
	case strings.Contains(parts[2], "UTF-8"), strings.Contains(parts[2], "control characters"):
		hint = " (save the file as UTF-8 text)"
	}
	return mistake(file, line, "this is not valid YAML: %s%s", parts[2], hint)
}

// checkSize refuses a file whose aliases multiply, or contain themselves, before anything is built from it.
func checkSize(file string, root *yaml.Node) error {
	values := 0
	var walk func(n *yaml.Node, depth int) error
	walk = func(n *yaml.Node, depth int) error {
		if values++; values > maxValues {
			return mistake(file, n.Line, "with its aliases expanded the file has more than %d values, the limit for a scenario", maxValues)
		}
		if depth > maxDepth {
			return mistake(file, n.Line, "nested more than %d deep, the limit for a scenario", maxDepth)
		}
		for _, child := range resolve(n).Content {
			if err := walk(child, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(root, 0)
}

// Marshal writes the scenario as Parse reads it, with a line for each workload, fault and step.
func (s *Scenario) Marshal() ([]byte, error) {
	var root yaml.Node
	if err := root.Encode(s); err != nil {
		return nil, err
	}
	for i := 0; i < len(root.Content); i += 2 {
		key, value := root.Content[i].Value, root.Content[i+1]
		for _, item := range value.Content {
			if item.Kind == yaml.MappingNode {
				item.Style = yaml.FlowStyle
			} else if key == "config" && plainSetting.MatchString(item.Value) {
				item.Tag, item.Style = "", 0 // settings are read as text, so they need no quotes
			}
		}
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&root), encoder.Close())
	return text.Bytes(), err
}

var plainSetting = regexp.MustCompile(`^(\d+|yes|no|true|false)$`)
