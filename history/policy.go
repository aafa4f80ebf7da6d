package history

import "time"

// Limits are what a team has promised of its ensemble's availability.
type Limits struct {
	Bounds  `yaml:",inline"`
	ByFault map[string]Bounds `yaml:"by_fault,omitempty" json:"by_fault,omitempty" doc:"Limits that replace those above for what one kind of fault causes."`
}

// Bounds limit one run. What is not set is not limited.
type Bounds struct {
	WriteOutage  time.Duration `yaml:"write_outage,omitempty" json:"write_outage,omitempty" doc:"The longest that clients may try to write with none succeeding."`
	ReadOutage   time.Duration `yaml:"read_outage,omitempty" json:"read_outage,omitempty" doc:"The longest that clients may try to read with none being answered."`
	Recovery     time.Duration `yaml:"recovery,omitempty" json:"recovery,omitempty" doc:"The longest from when no fault is left until every server serves."`
	SessionsLost *int          `yaml:"sessions_lost,omitempty" json:"sessions_lost,omitempty" doc:"How many sessions may expire while their clients try to keep them."`
}

// Known is a failure that a team has decided to live with. Each field after Why that is set narrows it.
type Known struct {
	Rule    string `yaml:"rule" json:"rule" doc:"The rule that is broken."`
	Why     string `yaml:"why" json:"why" doc:"The ticket, or the reason."`
	Version string `yaml:"version,omitempty" json:"version,omitempty" doc:"Only on this version of the server, or those under it: 3.8 covers 3.8.6."`
	Path    string `yaml:"path,omitempty" json:"path,omitempty" doc:"Only at this node, or below it."`
	Message string `yaml:"message,omitempty" json:"message,omitempty" doc:"Only if the violation's message contains this text."`
	Fault   string `yaml:"fault,omitempty" json:"fault,omitempty" doc:"Only if a fault of this kind was in force, or was the last to have been."`
}

// Froze is the kind of a client's note that it is falling silent on purpose, so its session may expire.
const Froze = "froze"
