package jepsen

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"olympos.io/encoding/edn"
)

const maps = `{:process 0, :type :invoke, :f :write, :value 1}
{:process :nemesis, :type :info, :f :start, :value [:isolated {"n1" #{"n2" \] ##Inf}}]}
{:process 1, :type :invoke, :f :cas, :value [1 "a ] \"b"]} ; a comment }
{:process 0, :type :ok, :f :write, :value 1, :error #inst "2020"}
{:process 0, :type :invoke, :f :read, :value nil} #_{:process 9}
{:process 0, :type :ok, :f :read, :value +1N}
{:process 0, :type :invoke, :f :write, :value :k}
{:process 0, :type :fail, :f :write, :value :k}
{:process 0, :type :invoke, :f :read}
{:process 0, :type :ok, :f :read, :value nil}
`

func read(t *testing.T, text string) *History {
	h, err := Read(strings.NewReader(text), "nil")
	require.NoError(t, err)
	return h
}

func TestEveryLayoutGivesTheSameHistory(t *testing.T) {
	want := &History{Values: []string{"nil", "1", `"a ] \"b"`, ":k"}, Failed: 1, Blank: 1, Registers: []Register{{Ops: []Op{
		{Kind: WriteOp, Call: 1, Return: 4, Value: 1, Line: 1},
		{Kind: ReadOp, Call: 5, Return: 6, Value: 1, Line: 5},
		{Kind: SwapOp, Call: 3, Return: Never, From: 1, Value: 2, Line: 3},
	}}}}
	for _, text := range []string{
		maps, "[" + maps + "]", "(" + maps + ")\n; the end", strings.TrimSpace(maps),
		"\ufeff" + strings.ReplaceAll(maps, "\n", "\r\n"), strings.ReplaceAll(maps, ",", "\t"),
		strings.ReplaceAll(maps, "{:process", "#jepsen.history.Op{:process"),
	} {
		assert.Equal(t, want, read(t, text), text)
	}
}

func TestAVectorCutAnywhereSaysSo(t *testing.T) {
	text := "[" + maps + "]"
	for cut := strings.Index(text, "\n"); cut < len(text); cut++ {
		require.Equal(t, strings.Count(text[:cut], "\n")+1, read(t, text[:cut]).CutAt, "cut at %d", cut)
	}
}

func TestDamageIsAnErrorThatNamesTheLine(t *testing.T) {
	edit := func(old, replacement string) string { return strings.Replace(maps, old, replacement, 1) }
	for want, text := range map[string]string{
		"line 1: the history has no operations":      "",
		"line 2: the history has no operations":      "; nothing\n[]",
		"line 1: the history is cut short":           "[{:process",
		"line 1: expected an operation":              "0\t:invoke\t:read\tnil",
		"line 1: the key \"type\" is not a keyword":  `{"type":"header"}`,
		"line 1: a register has :read":               edit(":write", ":append"),
		"line 1: an operation needs":                 edit(":type", ":typo"),
		"line 1: the :type must be":                  edit(":invoke", ":invke"),
		`line 1: "1x" is not a number`:               edit(":value 1", ":value 1x"),
		"line 1: the operation has :f twice":         edit(":value", ":f"),
		"line 1: unexpected ]":                       edit("1}", "1]"),
		"line 1: unexpected byte 0x00":               edit("1}", "\x00}"),
		"line 1: nested more than":                   edit("1}", strings.Repeat("[", 1e6)),
		"line 2: the key {:process":                  edit("1}", "1"),
		"line 3: the :value of a :cas":               edit("[1 ", "[1 2 "),
		"line 3: process 0 is still in":              edit(":process 1", ":process 0"),
		"line 4: process 0 completes a :write":       edit(":process 0", ":process 7"),
		"line 4: the :value is not the one":          edit(":value 1", ":value 2"),
		"line 6: an operation that is :ok needs":     edit(":value +1N", ":vale 1"),
		"line 4: the first operation's :value is [k": strings.Replace(edit(":value 1", ":value [0 1]"), `[1 "a ] \"b"]`, "[0 [1 2]]", 1),
		"line 11: more text follows":                 "[" + maps + "] []",
	} {
		_, err := Read(strings.NewReader(text), "nil")
		assert.ErrorContains(t, err, want)
	}
	for _, initial := range []string{"", "[1", "1 2", "zero"} {
		_, err := Read(strings.NewReader(maps), initial)
		assert.ErrorContains(t, err, "the initial value")
	}
}

func TestWhatIsWrittenIsEDNAndReadsBack(t *testing.T) {
	h := &History{Values: []string{"nil", `"x"`, "2"}, Registers: []Register{
		{Key: `"/a b"`, Ops: []Op{{Kind: SwapOp, Call: 10, Return: 20, Value: 1}, {Kind: ReadOp, Call: 20, Return: 30, Value: 1}}},
		{Key: "7", Ops: []Op{{Kind: WriteOp, Call: 15, Return: Never, Value: 2}}},
	}}
	var text bytes.Buffer
	require.NoError(t, Write(&text, h))
	var decoded []map[edn.Keyword]any
	require.NoError(t, edn.Unmarshal([]byte("["+text.String()+"]"), &decoded))
	assert.Len(t, decoded, 6)

	// Operations that met at one instant still overlap.
	assert.Equal(t, []Register{
		{Key: `"/a b"`, Ops: []Op{{Kind: SwapOp, Call: 1, Return: 4, Value: 1, Line: 1}, {Kind: ReadOp, Call: 3, Return: 5, Value: 1, Line: 3}}},
		{Key: "7", Ops: []Op{{Kind: WriteOp, Call: 2, Return: Never, Value: 2, Line: 2}}},
	}, read(t, text.String()).Registers)
}
