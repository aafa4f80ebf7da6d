package trial

import "time"

// longSilence tells a starved server from one that is stuck in a loop of
// elections, which drops its connections at each turn and answers in between.
const longSilence = 2 * time.Second

// stall times a lack of progress that the machine cannot be blamed for.
type stall struct {
	patience time.Duration
	// simulated means that there is no machine to blame.
	simulated bool
	since     time.Duration
	// heard is when every node last answered.
	heard    time.Duration
	progress int
}

func (t *trial) newStall() *stall {
	now := t.sched.Now()
	return &stall{patience: t.patience(), simulated: t.simulated(), since: now, heard: now}
}

func (s *stall) tooLong(now time.Duration, progress int, nodes survey) bool {
	starved := !s.simulated && now-s.heard >= longSilence
	if nodes.allAnswer() {
		s.heard = now
	}
	if progress > s.progress || starved {
		s.since, s.progress = now, max(progress, s.progress)
	}
	return now-s.since >= s.patience
}
