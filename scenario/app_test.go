package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/nemesis"
)

const withApp = "apps:\n  - {name: scheduler, run: python3 scheduler.py, acts: ran job}\n"

func TestAnApplicationGetsItsSessionTimeoutAndNoPrivilegeForItsFaults(t *testing.T) {
	s, err := Parse("s.yaml", []byte(withApp+`faults:
  - {kind: lose-reply, app: scheduler, request: create, every: 5s}
  - {kind: expire, app: scheduler}
  - {kind: partition, app: scheduler, replica: 2, shape: any}
  - {kind: delay, app: scheduler, replica: standby}`))
	require.NoError(t, err)
	drawn := s.Drawn(1)
	assert.Empty(t, drawn.Workloads)
	assert.Equal(t, 3, drawn.Apps[0].Replicas)
	assert.Equal(t, "3600000", drawn.Config["maxSessionTimeout"])
	assert.Empty(t, nemesis.Needs(drawn.Script))
	assert.Equal(t, drawn, drawn.Drawn(1))
	for _, step := range drawn.Script {
		assert.Empty(t, step.Target)
		assert.Equal(t, step.Kind == nemesis.Expire, step.For.IsZero(), step.Kind)
		assert.NotEqual(t, nemesis.AnyShape, step.Shape)
	}
	text, err := drawn.Marshal()
	require.NoError(t, err)
	saved, err := Parse("s.yaml", text)
	require.NoError(t, err)
	assert.Equal(t, drawn, saved)
}

func TestMistakesAboutApplicationsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"faults: [{kind: expire}]":                                                 `s.yaml:1: expire hits a replica of an application`,
		"faults: [{kind: cut, app: shop}]":                                         `there is no app "shop"`,
		withApp + "faults: [{kind: cut, app: schedular}]":                          `s.yaml:3: unknown app "schedular" (did you mean "scheduler"?)`,
		withApp + "faults: [{kind: cut, app: scheduler, replica: 4}]":              `there is no replica 4`,
		withApp + "faults: [{kind: cut, app: scheduler, replica: leader}]":         `unknown replica "leader"`,
		withApp + "faults: [{kind: cut, app: scheduler, target: 2}]":               `cut has no target: it takes app, replica`,
		withApp + "faults: [{kind: wipe, app: scheduler}]":                         `a wipe fault cannot hit an application`,
		withApp + "faults: [{kind: cut, replica: 1}]":                              `has no replica`,
		withApp + "faults: [{kind: lose-reply, app: scheduler, request: getData}]": `unknown request "getData"`,
		withApp + "  - {name: Scheduler, run: x}":                                  `s.yaml:3: two apps are named Scheduler`,
		"apps: [{name: ../up, run: x}]":                                            `an app needs a name`,
		"apps: [{name: a, run: x, acts: 'ran ('}]":                                 `acts is a regular expression`,
		"apps: [{name: a, run: x, acts: 'ran|'}]":                                  `acts matches even an empty line`,
		"apps: [{name: a, run: x, replicas: 101}]":                                 `replicas must be from 1 to 100`,
		"apps: [{name: a, run: x}]\nscript: [{kind: cut, app: a, replica: actor}]": `give it "acts"`,
	} {
		_, err := Parse("s.yaml", []byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestTheBuiltinAppScenarioTakesTheFlagsAndFillsItsDuration(t *testing.T) {
	given := App{Run: "./shop", Replicas: 2, Acts: "sold"}
	s, err := Overrides{App: given, Duration: 2 * time.Minute}.Load("app")
	require.NoError(t, err)
	given.Name = "app"
	assert.Equal(t, []App{given}, s.Apps)
	kinds := map[nemesis.Kind]int{}
	for _, step := range s.Script {
		kinds[step.Kind]++
	}
	assert.Equal(t, 1, kinds[nemesis.LoseReply])
	assert.Equal(t, 4, kinds[nemesis.Expire])
	assert.Zero(t, kinds[nemesis.Pause])
}
