package report

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
)

// Records plays a history from its start.
type Records func(use func(history.Record)) error

// RecordsIn plays a history file.
func RecordsIn(path string) Records {
	return func(use func(history.Record)) error {
		reader, err := history.Open(path)
		if err != nil {
			return err
		}
		defer reader.Close()
		return reader.Each(use)
	}
}

// excerpt is the operations and events that violations cite.
type excerpt map[actionKey]action

// recall reads them back, and shows every action to also. Of a history that is
// missing or damaged it takes what there is: a verdict must not wait for its proof.
func recall(records Records, violations []checker.Violation, also ...func(action)) excerpt {
	found, wanted := excerpt{}, map[actionKey]bool{}
	if records == nil || len(violations) == 0 {
		return found
	}
	for _, v := range withConsequences(violations) {
		for _, key := range cited(v) {
			wanted[key] = true
		}
	}
	var all actions
	_ = records(func(r history.Record) {
		all.follow(r, func(a action) {
			if wanted[a.key] {
				found[a.key] = a
			}
			for _, use := range also {
				use(a)
			}
		})
	})
	return found
}

func cited(v checker.Violation) (keys []actionKey) {
	for _, id := range v.Ops {
		keys = append(keys, actionKey{id: id})
	}
	for _, id := range v.Events {
		keys = append(keys, actionKey{id, true})
	}
	return keys
}

// maxCloseUpMarks is for all violations together.
const maxCloseUpMarks = 5000

// closeUps collects, unthinned, the marks around each violation and each step of its proof.
type closeUps struct {
	steps map[actionKey]bool
	// moments are those still to come, in order.
	moments []time.Duration
	// reach is how many marks are taken on either side. recent are the last that were not taken, and due counts those still to take.
	reach, due int
	recent     []action
	marks      []laneMark
}

func newCloseUps(violations []checker.Violation, limit int) *closeUps {
	c := &closeUps{steps: map[actionKey]bool{}}
	for _, v := range violations {
		c.moments = append(c.moments, v.At)
		keys := cited(v)
		for _, key := range keys[max(len(keys)-maxListed/5, 0):] {
			c.steps[key] = true
		}
	}
	slices.Sort(c.moments)
	c.reach = limit / 2 / max(len(c.steps)+len(c.moments), 1)
	return c
}

func (c *closeUps) add(a action) {
	if a.isPing() {
		return
	}
	notable := c.steps[a.key]
	for ; len(c.moments) > 0 && c.moments[0] <= a.until; c.moments = c.moments[1:] {
		notable = true
	}
	if notable {
		c.due = c.reach + 1
	}
	if c.recent = append(c.recent, a); c.due > 0 {
		for _, near := range c.recent {
			c.marks = append(c.marks, markOf(near))
		}
		c.recent, c.due = nil, c.due-1
	} else if len(c.recent) > c.reach {
		c.recent = c.recent[1:]
	}
}
