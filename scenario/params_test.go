package scenario

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/workloads"
)

type queueParams struct {
	Count int           `yaml:"count" doc:"How many items."`
	Wait  time.Duration `yaml:"wait"`
	Names []string      `yaml:"names"`
}

func (p queueParams) Validate() error {
	if p.Count < 0 {
		return errors.New("count cannot be negative")
	}
	return nil
}

func queueKind(name string, params any) workloads.Kind {
	return workloads.Kind{Name: name, Clients: 1, Rate: 1, Params: params, New: func(workloads.Setup) workloads.Workload { return nil }}
}

func init() {
	workloads.Register(queueKind("with-params", queueParams{Count: 3, Wait: time.Second, Names: []string{"a"}}))
}

func TestParamsOverlayTheDefaultsAndSurviveSaving(t *testing.T) {
	for params, want := range map[string]queueParams{
		"{wait: 2 ticks}":                 {3, 400 * time.Millisecond, []string{"a"}},
		"{count: 0, wait: 0s, names: []}": {0, 0, []string{}},
		"{names: [no, '010', 'x: y']}":    {3, time.Second, []string{"no", "010", "x: y"}},
	} {
		s := parse(t, "workloads: [{params: "+params+", kind: with-params}]")
		assert.Equal(t, want, s.Workloads[0].Params)
		saved, err := s.Drawn(1).Marshal()
		require.NoError(t, err)
		assert.Equal(t, want, parse(t, string(saved)).Workloads[0].Params)
	}
	assert.Contains(t, string(Schema()), "How many items.")
}

func TestBadParamsAreRefusedAtTheirLine(t *testing.T) {
	for workload, want := range map[string]string{
		"with-params\n  params:\n    cuont: 1": `s.yaml:4: unknown key "cuont" (did you mean "count"?)`,
		"with-params\n  params: {count: many}": `s.yaml:3: count must be a whole number`,
		"with-params\n  params: {count: -1}":   `s.yaml:3: count cannot be negative`,
		"with-params\n  params: 3":             `s.yaml:3: params must be keys and values`,
		"set\n  params: {count: 1}":            `s.yaml:3: the workload set takes no params`,
	} {
		_, err := Parse("s.yaml", []byte("workloads:\n- kind: "+workload))
		assert.ErrorContains(t, err, want)
	}
	s := parse(t, "workloads: [{kind: with-params}]")
	s.Workloads[0].Params = 3
	assert.ErrorContains(t, s.Validate(), "must be a scenario.queueParams")

	type lossy struct {
		Count int `yaml:"count,omitempty"`
	}
	assert.Panics(t, func() { workloads.Register(queueKind("lossy", lossy{1})) })
}
