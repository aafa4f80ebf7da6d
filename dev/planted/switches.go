package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A whole sample of mutants shares one binary, as building one for each would take longer than hunting them.

// isOn stands in a wrap for the test of whether its mutant is switched on.
const isOn = "\x00"

// wrap is text to put before and after the bytes of a file from one offset to another.
type wrap struct {
	from, to      int
	before, after string
}

// switchesFile numbers the mutants from 1. While none is on, each that is reached leaves a file of its number.
const switchesFile = `package %s

import ("os"; "strconv"; "sync/atomic")

var mutantOn, _ = strconv.Atoi(os.Getenv("` + mutantVariable + `"))
var mutantReached [%d + 1]atomic.Bool

func mutated(number int) bool {
	if mutantOn == 0 && !mutantReached[number].Load() {
		mutantReached[number].Store(true)
		if err := os.WriteFile(%q+"/"+strconv.Itoa(number), nil, 0o644); err != nil {
			panic(err)
		}
	}
	return number == mutantOn
}
`

const mutantVariable = "ZABD_MUTANT"

// withSwitches is the change that builds every mutant in.
func withSwitches(root string, mutants []mutant, reachedDir string) (bug, error) {
	all := bug{Name: "the sample of mutants"}
	for _, dir := range mutatedPackages {
		content := fmt.Appendf(nil, switchesFile, filepath.Base(dir), len(mutants), reachedDir)
		all.Edits = append(all.Edits, edit{File: filepath.Join(dir, "mutant_switches.go"), whole: content})
	}
	wraps := map[string][]wrap{}
	for i, m := range mutants {
		for _, w := range m.wraps {
			w.before = strings.ReplaceAll(w.before, isOn, fmt.Sprintf("mutated(%d)", i+1))
			wraps[m.file] = append(wraps[m.file], w)
		}
	}
	for file, inFile := range wraps {
		source, err := os.ReadFile(filepath.Join(root, file))
		if err != nil {
			return all, err
		}
		all.Edits = append(all.Edits, edit{File: file, whole: wrapped(source, inFile)})
	}
	return all, nil
}

// wrapped applies wraps that nest or lie apart, as the nodes of a syntax tree do.
func wrapped(source []byte, wraps []wrap) (out []byte) {
	slices.SortStableFunc(wraps, func(a, b wrap) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(b.to, a.to)) })
	var open []wrap
	for at, b := range source {
		for ; len(open) > 0 && open[len(open)-1].to == at; open = open[:len(open)-1] {
			out = append(out, open[len(open)-1].after...)
		}
		for ; len(wraps) > 0 && wraps[0].from == at; wraps = wraps[1:] {
			out, open = append(out, wraps[0].before...), append(open, wraps[0])
		}
		out = append(out, b)
	}
	return out
}
