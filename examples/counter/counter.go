// Package counter adds a workload and a check to zabotage, from a module of its own.
// It tests a piece of application code: a counter kept in one node.
package counter

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/workloads"
	"github.com/zabotage/zabotage/zk"
)

// Increment adds step to the counter and returns its new value. tag makes the write unique.
type Increment func(ctx context.Context, c *client.Client, path string, step int64, tag []byte) (int64, error)

// Read returns the counter and its node's version. The data is the value, a space and a tag.
func Read(ctx context.Context, c *client.Client, path string) (int64, int32, error) {
	data, stat, err := c.Get(ctx, path, nil)
	if err != nil || len(data) == 0 {
		return 0, stat.Version, err
	}
	digits, _, _ := strings.Cut(string(data), " ")
	value, err := strconv.ParseInt(digits, 10, 64)
	return value, stat.Version, err
}

// Versioned writes only if nobody else has since it read.
func Versioned(ctx context.Context, c *client.Client, path string, step int64, tag []byte) (int64, error) {
	value, version, err := Read(ctx, c, path)
	if err == nil {
		_, err = c.Set(ctx, path, fmt.Appendf(nil, "%d %s", value+step, tag), version)
	}
	return value + step, err
}

// Careless overwrites whatever was written since it read.
func Careless(ctx context.Context, c *client.Client, path string, step int64, tag []byte) (int64, error) {
	value, _, err := Read(ctx, c, path)
	if err == nil {
		_, err = c.Set(ctx, path, fmt.Appendf(nil, "%d %s", value+step, tag), zk.AnyVersion)
	}
	return value + step, err
}

func init() {
	workloads.Register(Kind("counter", Versioned))
	workloads.Register(Kind("careless-counter", Careless))
}

// Params are what a scenario can set.
type Params struct {
	Step int64 `yaml:"step" doc:"What each increment adds."`
}

// Validate refuses a scenario before it runs.
func (p Params) Validate() error {
	if p.Step < 1 {
		return errors.New("step must be 1 or more")
	}
	return nil
}

// Kind is a workload whose clients race to increment one counter.
func Kind(name string, increment Increment) workloads.Kind {
	start := func(setup workloads.Setup) workloads.Workload {
		step := setup.Params.(Params).Step
		return workloads.RunFunc(func(ctx context.Context, w *workloads.Worker) {
			for w.Next(ctx) {
				if value, err := increment(ctx, w.Client(), w.Root, step, w.Payload()); err == nil {
					w.Note(history.Note{Kind: "counted", Path: w.Root, Number: value / step})
				}
			}
		})
	}
	return workloads.Kind{
		Name: name, Description: "increments one counter", Clients: 4, Rate: 20, Params: Params{Step: 1}, New: start,
		Checks: []checker.Check{{Name: "counter", Rules: []checker.Rule{lostIncrement}, Run: judge}},
	}
}

var lostIncrement = checker.Rule{
	Name: "lost-increment", Check: "counter", Promise: "The counter's value is as many steps as there were writes to it.",
}

func judge(e *checker.Evidence) checker.Finding {
	var finding checker.Finding
	counted := 0
	for _, note := range e.History.Notes {
		if note.Kind != "counted" || !e.Explained(note.Path) {
			continue
		}
		counted++
		if node, _ := e.Node(note.Path, note.Zxid); int64(node.Stat.Version) != note.Number {
			finding.Violations = append(finding.Violations, checker.Violation{
				Rule: lostIncrement.Name, At: note.At, Path: note.Path,
				Message: fmt.Sprintf("After %d increments the counter stood at %d steps.", node.Stat.Version, note.Number),
			})
		}
	}
	finding.Covered = fmt.Sprintf("%d increments", counted)
	return finding
}
