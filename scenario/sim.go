package scenario

// Sim tunes the simulated world. What is left zero has a default.
type Sim struct{}
