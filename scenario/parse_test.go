package scenario

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/nemesis"
)

const leaderChurn = `name: leader-churn
nodes: 5
duration: 60s
config: {tickTime: 200}          # zoo.cfg keys, passed to every server
workloads:
  - {kind: register, clients: 6}
  - {kind: watch, clients: 4}
faults:
  - {kind: partition, target: leader, every: 3s..8s, for: 1s..5s}
  - {kind: crash, target: minority, every: 10s, for: 2s}
`

func parse(t *testing.T, text string) *Scenario {
	t.Helper()
	s, err := Parse("s.yaml", []byte(text))
	require.NoError(t, err)
	return s
}

func TestParse(t *testing.T) {
	const second = time.Second
	assert.Equal(t, &Scenario{
		Name: "leader-churn", Nodes: 5, Duration: time.Minute, Config: map[string]string{"tickTime": "200"},
		Workloads: []Workload{{Kind: "register", Clients: 6}, {Kind: "watch", Clients: 4}},
		Faults: []nemesis.Recurring{
			{Fault: nemesis.Fault{Kind: "partition", Target: "leader", For: nemesis.Range{Min: second, Max: 5 * second}}, Every: nemesis.Range{Min: 3 * second, Max: 8 * second}},
			{Fault: nemesis.Fault{Kind: "crash", Target: "minority", For: nemesis.Exactly(2 * second)}, Every: nemesis.Exactly(10 * second)},
		},
	}, parse(t, leaderChurn))
}

func TestEveryKeyButKindHasADefault(t *testing.T) {
	s := parse(t, "faults: [{kind: crash}]")
	assert.Equal(t, "s", s.Name)
	assert.Equal(t, 5, s.Nodes)
	assert.Equal(t, 30*time.Second, s.Duration)
	assert.Len(t, s.Workloads, 3)
	assert.NotEmpty(t, s.Drawn(1).Script)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := "\xff\xfe"
	for _, c := range []byte(leaderChurn) {
		utf16 += string([]byte{c, 0})
	}
	want := parse(t, leaderChurn)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(leaderChurn, "\n", "\r\n"),
		"BOM":              "\ufeff" + leaderChurn,
		"UTF-16":           utf16,
		"document markers": "---\n" + leaderChurn + "---\n",
		"quoted numbers":   strings.NewReplacer("nodes: 5", `nodes: "5"`, "200", `'200'`).Replace(leaderChurn),
		"other lengths":    strings.NewReplacer("60s", "1 min", "3s..8s", "3 .. 8 s", "10s", "50 ticks", "for: 2s", "for: 2 syncLimit").Replace(leaderChurn),
		"an empty list":    leaderChurn + "script:\n",
		"anchors": "x-crash: &crash {kind: crash, every: 10s, for: 9s}\n" +
			strings.Replace(leaderChurn, "kind: crash, target: minority, every: 10s", "<<: *crash, target: minority", 1),
	} {
		assert.Equal(t, want, parse(t, text), name)
	}
}

func TestWordsThatYAMLTakesForBooleansStayWords(t *testing.T) {
	s := parse(t, "config: {forceSync: no}\nscript: [{name: Y}, {name: n}, {kind: crash, target: [Y, n, 3], when: epoch-stored}]")
	assert.Equal(t, "no", s.Config["forceSync"])
	assert.Equal(t, nemesis.Fault{Kind: "crash", Target: "Y,n,3", When: nemesis.Trigger{Event: cluster.EpochStored}}, s.Script[2].Fault)
}

func TestLengthsInTicksFollowTheConfigWhereverItStands(t *testing.T) {
	assert.Equal(t, 4500*time.Millisecond, parse(t, "duration: 1.5 ticks\nconfig: {tickTime: 3000}").Duration)
}

func TestMistakesNameTheLineAndWhatWouldBeRight(t *testing.T) {
	for text, want := range map[string]string{
		"nodes: 3\nduraton: 5s":                           `s.yaml:2: unknown key "duraton" (did you mean "duration"?): use one of name,`,
		"nodes: three":                                    `s.yaml:1: nodes must be a whole number, not "three"`,
		"\nnodes: 0":                                      `s.yaml:2: nodes must be from 1 to 31, not 0`,
		"nodes: 3\nobservers: 3":                          `s.yaml:2: observers must be from 0 to 2`,
		"nodes: 3\nnodes: 5":                              `s.yaml:2: nodes is given twice, first on line 1`,
		"nodes:":                                          `s.yaml:1: nodes has no value`,
		"duration: 60":                                    `s.yaml:1: duration: 60 needs a unit, such as 60s`,
		"duration: 1s..2s":                                `s.yaml:1: duration must be one length of time`,
		"duration: 48h":                                   `s.yaml:1: duration must be more than 0 and at most 24h`,
		"workloads: {kind: set}":                          `s.yaml:1: workloads must be a list`,
		"workloads:\n- set":                               `s.yaml:2: each item of workloads must be keys and values, such as {kind: NAME}, not "set"`,
		"workloads:\n- kind: regster":                     `s.yaml:2: unknown workload "regster" (did you mean "register"?)`,
		"workloads:\n- kind: set\n  clients: 0":           `s.yaml:3: clients cannot be 0`,
		"workloads:\n- {kind:set}":                        `s.yaml:2: unknown key "kind:set": put a space after the colon`,
		"claims: [strict]":                                `s.yaml:1: unknown claim "strict": use one of strict-sync,`,
		"config:\n  ticktime: 5":                          `s.yaml:2: unknown setting "ticktime" (did you mean "tickTime"?)`,
		"config:\n  tickTime: 2s":                         `s.yaml:2: tickTime must be a whole number of milliseconds`,
		"config:\n  snapCount: lots":                      `s.yaml:2: snapCount`,
		"config:\n  forceSync: false":                     `s.yaml:2: forceSync must be yes or no`,
		"config:\n  dataDir: /x":                          `s.yaml:2: remove dataDir: the run uses paths of its own`,
		"config:\n  a: \"1\\nserver.9=x\"":                `s.yaml:2: "a" is not a zoo.cfg key with a value on one line`,
		"config:\n  readonlymode.enabled: true":           `s.yaml:2: the checkers cannot judge`,
		"faults:\n- target: leader":                       `s.yaml:2: a fault needs a kind: use one of partition,`,
		"faults:\n- kind: crash\n  target: leeder":        `s.yaml:3: unknown target "leeder" (did you mean "leader"?)`,
		"faults:\n- kind: crash\n  target: [1, 6]":        `s.yaml:3: there is no node 6: the nodes are 1 to 5`,
		"faults:\n- kind: crash\n  for: 8s..3s":           `s.yaml:3: for: "8s..3s" runs backwards: write 3s..8s`,
		"faults:\n- kind: crash\n  for: 3s-8s":            `and a range as 3s..8s`,
		"faults:\n- kind: crash\n  for: -1s":              `s.yaml:3: for must be at least 0s`,
		"faults:\n- kind: crash\n  percent: 5":            `s.yaml:3: a crash fault has no percent`,
		"faults:\n- kind: loss\n  percent: 101":           `s.yaml:3: percent must be from 1 to 100`,
		"faults:\n- kind: clock\n  shape: ring":           `s.yaml:3: unknown shape "ring": use one of jump, drift, strobe, any`,
		"faults:\n- kind: crash\n  when: epoch":           `s.yaml:3: unknown event "epoch"`,
		"faults:\n- kind: crash\n  when: {log: '('}":      `s.yaml:3: error parsing regexp`,
		"faults:\n- kind: crash\n  after: 1s":             `s.yaml:3: after counts from a trigger`,
		"duration: 1h\nfaults: [{kind: cut, every: 1ms}]": `s.yaml:2: this plan can have 3600001 steps`,
		"script:\n- {heal: X}\n- {name: X}":               `s.yaml:2: unknown target "X"`,
		"script:\n- {wait: 1s, kind: crash}":              `s.yaml:2: a step does one thing`,
		"script:\n- {at: 1m, kind: crash}":                `s.yaml:2: this step is at 1m0s and the run lasts 30s`,
		"faults:\n\t- kind: crash":                        `s.yaml:2: this is not valid YAML: found character that cannot start any token (indent with spaces`,
		"nodes: 3\n---\nnodes: 5":                         `s.yaml:2: a second YAML document`,
		"# nothing":                                       `s.yaml: the file is empty`,
		"tickTime=200":                                    `s.yaml:1: a scenario must be keys and values`,
	} {
		_, err := Parse("s.yaml", []byte(text))
		if assert.ErrorAs(t, err, new(*Error), text) {
			assert.Contains(t, err.Error(), want)
		}
	}
}

func TestFilesPastTheLimitsAreRefused(t *testing.T) {
	laughs := "x-0: &a0 [1,1,1,1,1,1,1,1,1,1]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	for want, text := range map[string]string{
		"larger than 16 MiB":       strings.Repeat("#", maxFileBytes+1),
		"nested more than 32 deep": "x-a: &a [*a]",
		"exceeded max depth":       "x-a: " + strings.Repeat("[", 1<<20),
		"aliases expanded":         laughs,
	} {
		_, err := Parse("s.yaml", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestASavedScenarioReadsBackTheSame(t *testing.T) {
	for _, name := range Builtins() {
		s, err := Load(name)
		require.NoError(t, err)
		require.NotEmpty(t, s.Description, name)
		seeds := map[bool]uint64{true: 100, false: 1}[name == swarmName]
		for seed := range seeds {
			drawn := s.Drawn(seed)
			require.Equal(t, name, drawn.Name)
			text, err := drawn.Marshal()
			require.NoError(t, err)
			again := parse(t, string(text))
			require.Equal(t, drawn, again)
			require.Equal(t, drawn, again.Drawn(seed))
		}
	}
}

func TestDefaultAlwaysHasEightFaultsAndKillsALeader(t *testing.T) {
	s, err := Load("default")
	require.NoError(t, err)
	for seed := range uint64(1000) {
		kinds := map[nemesis.Kind]int{}
		leaderKilled := false
		script := s.Drawn(seed).Script
		for _, step := range script {
			kinds[step.Kind]++
			leaderKilled = leaderKilled || step.Kind == nemesis.Crash && step.Target == nemesis.Leader && step.At+step.For.Max < s.Duration
		}
		require.True(t, len(script) >= 8 && len(kinds) == 3 && leaderKilled, "seed %d: %v", seed, kinds)
	}
}

func TestBuiltinsThatShouldPassStayInsideTheModel(t *testing.T) {
	for _, name := range Builtins() {
		s, err := Load(name)
		require.NoError(t, err)
		for _, step := range s.Drawn(1).Script {
			outside := step.Kind == nemesis.Wipe || step.Kind == nemesis.Corrupt
			assert.False(t, outside && !strings.HasPrefix(name, "demo-"), name)
		}
	}
}

func TestSchemaDescribesEveryKey(t *testing.T) {
	type schema struct {
		Description string
		Enum        []string
		Properties  map[string]schema
		Items       *schema
	}
	var root schema
	require.NoError(t, json.Unmarshal(Schema(), &root))
	step := root.Properties["script"].Items
	for _, properties := range []map[string]schema{root.Properties, step.Properties, root.Properties["faults"].Items.Properties} {
		for key, property := range properties {
			assert.NotEmpty(t, property.Description, key)
		}
	}
	assert.Contains(t, step.Properties["kind"].Enum, "power-loss")
	assert.Contains(t, step.Properties, "heal")
	assert.Contains(t, root.Properties["workloads"].Items.Properties["kind"].Enum, "register")
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(leaderChurn))
	f.Add(Source("apache-lost-writes"))
	f.Add(Source("apache-stale-sync"))
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := Parse("s.yaml", text)
		if err != nil {
			require.ErrorAs(t, err, new(*Error))
			return
		}
		saved, err := s.Drawn(1).Marshal()
		require.NoError(t, err)
		_, err = Parse("s.yaml", saved)
		require.NoError(t, err, "%s", saved)
	})
}
