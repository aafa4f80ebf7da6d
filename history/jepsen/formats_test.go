package jepsen

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const columns = "0\t:invoke\t:write\t1\n" +
	":nemesis\t:info\t:start\t#object[Foo 0x1 \"cut\"\n" +
	"1\t:invoke\t:cas\t[1 \"a b\"]\n" +
	"0\t:ok\t:write\t1\n" +
	"1\t:info\t:cas\t:timed-out\tindeterminate: java.net.SocketException (reset\n" +
	"\tat Worker.run(Worker.java:1)\n" +
	"0\t:invoke\t:read\tnil\n" +
	"0\t:ok\t:read\t1\n"

const objects = `{"process": 0, "type": "invoke", "f": "write", "value": 1, "time": 5}
{"process": "nemesis", "type": "info", "f": "start", "value": {"n1": ["n2"]}}
{"process": 1, "type": "invoke", "f": "cas", "value": [1, "a\u0020b"]}
{"process": 0, "type": "ok", "f": "write", "value": 1}
{"process": 1, "type": "info", "f": "cas"}

{"process": 0, "type": "invoke", "f": "read", "value": null}
{"process": 0, "type": "ok", "f": "read", "value": 1}
`

var array = "[" + strings.Replace(objects, "}\n", "},\n", 6) + "]"

func logged(prefix string) string {
	return prefix + strings.ReplaceAll(columns, "\n", "\n"+prefix) + "Analysis invalid! {:process 0, :type :ok, :f :read}\n"
}

func TestEveryFormatGivesTheSameOperations(t *testing.T) {
	for format, texts := range map[Format][]string{
		Text: {columns, strings.ReplaceAll(columns, "\t", "   "), strings.TrimSpace(columns)},
		Log:  {logged("INFO  jepsen.util - "), logged("2026-01-02 03:04:05,678{GMT}\tINFO\t[jepsen worker 3] jepsen.print: ")},
		JSON: {objects, array},
	} {
		for _, text := range texts {
			for _, text := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
				h, err := Options{Format: format}.Read(strings.NewReader(text))
				require.NoError(t, err, text)
				require.Zero(t, h.CutAt, text)
				var described []string
				var lines []int32
				for _, op := range h.Registers[0].Ops {
					described, lines = append(described, h.Describe(op)), append(lines, op.Line)
					assert.Equal(t, op.Kind == SwapOp, op.Return == Never)
				}
				assert.Equal(t, []string{":write 1", `:cas [1 "a b"]`, ":read 1"}, described, text)
				assert.Equal(t, []int32{1, 3, 7}, lines, text)
			}
		}
	}
}

func TestEDNIsReadUnderAnyName(t *testing.T) {
	for _, format := range []Format{Text, Log, JSON} {
		h, err := Options{Format: format}.Read(strings.NewReader("; a comment\n[" + maps + "]"))
		require.NoError(t, err)
		assert.Len(t, h.Registers[0].Ops, 3)
	}
}

func TestOtherFormatsCutShortSaySo(t *testing.T) {
	for cut := strings.Index(array, "\n"); cut < len(array); cut++ {
		h, err := Options{Format: JSON}.Read(strings.NewReader(array[:cut]))
		require.NoError(t, err, "cut at %d", cut)
		require.NotZero(t, h.CutAt, "cut at %d", cut)
	}
	h, err := Options{Format: Text}.Read(strings.NewReader(columns + "2\t:invoke\t:cas\t[1"))
	require.NoError(t, err)
	assert.Equal(t, 9, h.CutAt)
}

func TestAFileOfAnotherKindIsNamed(t *testing.T) {
	const native = `{"type":"header","header":{"format":1,"nodes":3}}` + "\n"
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{EDN, native, "--format jsonl"},
		{JSON, native, "--format jsonl"},
		{Text, native, "--format jsonl"},
		{Log, native, "--format jsonl"},
		{EDN, "\x28\xb5\x2f\xfd\x04\x00", ".jsonl.zst"},
		{EDN, array, "like JSON: give --format json"},
		{EDN, columns, "--format txt"},
		{Text, logged("INFO  jepsen.util - "), "--format log"},
		{Log, "a shopping list\n", "has no operations"},
		{Text, "0\t:invoke\t:txn\t[[:append 1 2]]\n", "line 1: a register has :read, :write and :cas, not :txn: this is not a register history"},
		{JSON, `[{"process": "a", "type": "invoke", "f": "add", "value": 1}]`, "not a register history"},
		{JSON, "[\n1]", "line 2: expected an operation"},
		{JSON, array + "[]", "more text follows"},
		{Text, strings.Replace(columns, "0\t:invoke\t:read", "0\t:invke\t:read", 1), "line 7: expected a process"},
		{Text, "0\t:invoke\t:cas\t1 2\n", "line 1: more text follows the value"},
		{Log, columns + "INFO jepsen.core: Running test:\n", "line 9: another test starts here"},
		{EDN, strings.Replace(maps, ":f :cas", ":key 1 :f :cas", 1), "line 3: some operations have a :key"},
		{EDN, "{:process 0 :type :invoke :f :read :key 1}\n{:process 0 :type :ok :f :read :key 2 :value 1}", "line 2: the :key is not"},
	} {
		_, err := Options{Format: c.format}.Read(strings.NewReader(c.text))
		assert.ErrorContains(t, err, c.want, c.text)
	}
}

func TestValuesAreEqualWhenClojureSaysSo(t *testing.T) {
	spelt := map[string]string{}
	for _, equal := range [][]string{
		{"8", "+8", "8N", "010", "0x8", "16/2"}, {"8.0", "8.", "8.00", "0.8e1"}, {"8M", "8.0M", "8.00M"}, {`"8"`, `"\u0038"`}, {`\8`, `\u0038`}, {":8"},
		{"0", "-0"}, {"0.0", "-0.0"}, {"1/2", "2/4"}, {"0.5"}, {"nil"}, {"false"}, {"[]", "()"}, {"{}"}, {"#{}"},
		{"[1 [2 a]]", "(1N, (+2 a))"}, {"[[2 a] 1]"}, {"#{1 2}", "#{2 1}"}, {"{1 2}"}, {"{2 1}"},
		{"{:a #{1 2} :b {:c 1 :d 2}}", "{:b {:d 2, :c 1}, :a #{2 1}}"}, {"{:n/a 1 :m/b 2}", "#:n{:m/b 2 :a 1}"},
		{`"a\nb"`, "\"a\nb\""}, {`"a\\nb"`}, {`"😀"`, `"\ud83d\ude00"`}, {`["a" "b"]`}, {`["a\" \"b"]`},
		{`#inst "2020-01-01T01:00:00+01:00"`, `#inst "2020-01-01T00:00:00.000Z"`}, {`#uuid "AB"`, `#uuid "ab"`},
		{"#my.Record{:a 1 :b 2}", "#my.Record {:b 2 :a 1}"},
	} {
		first, err := parseValue(equal[0])
		require.NoError(t, err)
		require.NotContains(t, spelt, string(first), equal[0])
		spelt[string(first)] = equal[0]
		for _, text := range append(equal, string(first)) {
			value, err := parseValue(text)
			require.NoError(t, err, text)
			assert.Equal(t, string(first), string(value), text)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range []string{maps, columns, array, `{:process 0 :type :invoke :f :write :value #:a{:b #{1.0M "\u0041" \u0041}}}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []Format{EDN, Text, Log, JSON} {
			if _, err := (Options{Format: format}).Read(strings.NewReader(text)); err != nil {
				require.Regexp(t, `^line \d+: `, err.Error())
			}
		}
	})
}
