package result

// Account tells how a run's first violation came about, as far as the history and the servers' logs show.
type Account struct {
	Text string `json:"text"`
	// At is the deciding moment, in seconds, and Nodes are those that it befell.
	At    float64 `json:"at"`
	Nodes []int   `json:"nodes"`
	// Steps are what the servers logged on the way, in order.
	Steps []Step `json:"steps,omitempty"`
}

// Step is one line of a server's log that an Account rests on.
type Step struct {
	At   float64 `json:"at"`
	Node int     `json:"node"`
	Text string  `json:"text"`
	// Holds is "all", "some" or "none" of the lost writes, if the line shows that.
	Holds string `json:"holds,omitempty"`
	// Deciding marks the lines that the account's text speaks of.
	Deciding bool `json:"deciding,omitempty"`
}
