package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachOperatorChangesOnePlace(t *testing.T) {
	const head = "package p; func f() { "
	source := []byte(head + "if a < b && c { x := 1; x++; g(x) } }")
	mutants, err := mutantsOf("p.go", source)
	require.NoError(t, err)
	var changed []string
	for _, m := range mutants {
		text, err := m.edit.apply(source)
		require.NoError(t, err)
		changed = append(changed, string(text[len(head):len(text)-2]))
	}
	require.Equal(t, []string{
		"if !(a < b && c) { x := 1; x++; g(x) }",
		"if a < b { x := 1; x++; g(x) }",
		"if c { x := 1; x++; g(x) }",
		"if a <= b && c { x := 1; x++; g(x) }",
		"if a < b && c { x := 1; ; g(x) }",
		"if a < b && c { x := 1; x++;  }",
		"if a < b && c { x := 1; g(x); x++ }",
	}, changed)
}
