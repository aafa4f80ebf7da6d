package result

import "slices"

// Explored is one step that a server was seen to take in one situation. Step is empty for a situation in which none was seen.
type Explored struct {
	Situation string `json:"situation"`
	Step      string `json:"step,omitempty"`
	// Faults counts, for each fault that could be tried, the episodes that had it at this step.
	Faults map[string]int `json:"faults,omitempty"`
	// Missed counts the episodes in which the step never came.
	Missed int `json:"missed,omitempty"`
}

func (c *Campaign) addExplored(row Explored) {
	i := slices.IndexFunc(c.Explored, func(e Explored) bool { return e.Situation == row.Situation && e.Step == row.Step })
	if i < 0 {
		i = len(c.Explored)
		for j, e := range c.Explored {
			if e.Situation == row.Situation {
				i = j + 1
			}
		}
		c.Explored = slices.Insert(c.Explored, i, Explored{Situation: row.Situation, Step: row.Step, Faults: map[string]int{}})
	}
	c.Explored[i].Missed += row.Missed
	for fault, episodes := range row.Faults {
		c.Explored[i].Faults[fault] += episodes
	}
}
