package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

//go:embed bugs/*.yaml
var bugFiles embed.FS

// bug is a small change that breaks zabd. Its area is the name of its file.
type bug struct {
	Name  string `yaml:"name"`
	Story string `yaml:"story"`
	// Like names a real bug of the same kind.
	Like string `yaml:"like"`
	// Faults is how many it takes, in the right order, for a client to notice.
	Faults int `yaml:"faults"`
	// Liveness marks a bug that breaks no promise but that of recovery, so that a stall is its proper catch.
	Liveness bool   `yaml:"liveness"`
	Edits    []edit `yaml:"edits"`
	area     string
}

// edit replaces the one place in a file that matches Find, whatever its white space.
type edit struct {
	File    string `yaml:"file"`
	Find    string `yaml:"find"`
	Replace string `yaml:"replace"`
	// whole, if set, takes the place of all the file, which need not exist.
	whole []byte
}

// unguarded takes away zabd's assertions, and its checks of its peers' histories and trees. With them most bugs of consensus end
// in a server that stays out or stops, which says nothing of what the harness would see in a server that has none.
var unguarded = []edit{
	{File: "internal/must/must.go", Find: "if !holds {", Replace: "if false {"},
	// Without them a server on the wrong data fails with no bug planted, which would pass for a catch.
	{File: "scenario/swarm_faults.go", Find: "d.blunder()", Replace: ""},
	{File: "zab/conflict.go", Find: "if n.history() == (history{}) {", Replace: "if true {"},
	{File: "zab/lineage.go", Find: "return a != b && a != 0 && b != 0", Replace: "return false"},
	{File: "internal/zabd/server/audit.go", Find: "codec.AppendUints(nil, n.tree.Checksum())", Replace: "codec.AppendUints(nil, 0)"},
}

func loadBugs() ([]bug, error) {
	files, err := bugFiles.ReadDir("bugs")
	if err != nil {
		return nil, err
	}
	var all []bug
	for _, file := range files {
		text, err := bugFiles.ReadFile("bugs/" + file.Name())
		if err != nil {
			return nil, err
		}
		var bugs []bug
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		if err := decoder.Decode(&bugs); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name(), err)
		}
		for _, b := range bugs {
			b.area, b.Edits = strings.TrimSuffix(file.Name(), ".yaml"), slices.Concat(b.Edits, unguarded)
			all = append(all, b)
		}
	}
	return all, nil
}

func (e edit) apply(source []byte) ([]byte, error) {
	pattern := regexp.MustCompile(strings.Join(strings.Fields(regexp.QuoteMeta(e.Find)), `\s+`))
	if places := len(pattern.FindAllIndex(source, -1)); places != 1 {
		return nil, fmt.Errorf("%s has %d places that match %q, and needs exactly one", e.File, places, e.Find)
	}
	return pattern.ReplaceAllLiteral(source, []byte(e.Replace)), nil
}

func (e edit) applyToFile(path string) ([]byte, error) {
	if e.whole != nil {
		return e.whole, nil
	}
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return e.apply(source)
}

// writeOverlay puts the edited files in dir, and returns the path to give to go build -overlay.
func (b bug) writeOverlay(root, dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	copies := map[string]string{}
	for i, e := range b.Edits {
		original := filepath.Join(root, e.File)
		from, edited := copies[original]
		if !edited {
			from = original
		}
		source, err := e.applyToFile(from)
		if err != nil {
			return "", fmt.Errorf("%s no longer applies: %w", b.Name, err)
		}
		copies[original] = filepath.Join(dir, fmt.Sprintf("edit%d.txt", i))
		if err := os.WriteFile(copies[original], source, 0o644); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(map[string]any{"Replace": copies})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o644)
}

// build compiles a package of the module at root with the bug in it, and returns the file that it made in dir.
func (b bug) build(root, dir, pkg string) (string, error) {
	overlay, err := b.writeOverlay(root, dir)
	if err != nil {
		return "", err
	}
	output := filepath.Join(dir, filepath.Base(pkg))
	build := exec.Command("go", "build", "-overlay", overlay, "-ldflags=-s -w", "-o", output, pkg)
	build.Dir = root
	if text, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s does not compile: %w\n%s", b.Name, err, text)
	}
	return output, nil
}
