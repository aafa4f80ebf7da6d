package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/testenv"
)

func TestEachOperatorChangesOnePlace(t *testing.T) {
	mutants, err := mutantsOf("p.go", []byte("package p; func f() { if a < b && c { x := 1; x++; g(x); must.Hold(x > 0, \"\") } }"))
	require.NoError(t, err)
	var changes [][2]string
	for _, m := range mutants {
		changes = append(changes, [2]string{m.was, m.is})
	}
	require.Equal(t, [][2]string{
		{"a < b && c", "!(a < b && c)"}, {"a < b && c", "a < b"}, {"a < b && c", "c"}, {"a < b", "a <= b"},
		{"x++", ""}, {"g(x)", ""}, {"x++; g(x)", "g(x); x++"},
	}, changes)
}

func TestWrapsNest(t *testing.T) {
	wraps := []wrap{{2, 3, "<", ">"}, {0, 1, "(", ")"}, {0, 3, "[", "]"}, {0, 3, "{", "}"}}
	require.Equal(t, "[{(a)+<b>}];", string(wrapped([]byte("a+b;"), wraps)))
}

func TestAllMutantsCompileTogether(t *testing.T) {
	root := testenv.ModuleRoot(t)
	all, err := allMutants(root)
	require.NoError(t, err)
	switches, err := withSwitches(root, all, t.TempDir())
	require.NoError(t, err)
	_, err = switches.build(root, t.TempDir(), "./internal/zabd/server")
	require.NoError(t, err)
}
