package workloads

import (
	"time"

	"github.com/zabotage/zabotage/history"
)

// stretch is how many times longer a wait may last on a machine that stalls.
const stretch = 3

// deadline times a wait in which only the time that the machines ran counts.
type deadline struct {
	env        *Env
	began, ran time.Duration
}

func (r *Running) newDeadline() deadline {
	return deadline{env: &r.env, began: r.env.Scheduler.Now(), ran: r.env.Ran()}
}

// left is how much of a wait is still owed.
func (d deadline) left(wait time.Duration) time.Duration { return wait - (d.env.Ran() - d.ran) }

func (d deadline) passed(wait time.Duration) bool {
	return d.left(wait) <= 0 || d.env.Scheduler.Now()-d.began >= stretch*wait
}

// noteOvertime says that a workload's clients had all the time that they could need, whatever the machine did.
const noteOvertime = "overtime-spent"

// allowance covers a holder that is frozen for its timeout, the expiry of its
// session, an election that restarts that timer, and then a turn for each client.
func (c *crew) allowance() time.Duration {
	tick := c.setup.Tick
	return time.Duration(46+5*c.spec.Clients)*tick + 3*max(time.Duration(c.longestTimeout.Load()), 8*tick)
}

// runOvertime begins when the work ends.
func (c *crew) runOvertime(r *Running) {
	d := r.newDeadline()
	for !d.passed(c.allowance()) {
		if r.env.Scheduler.Sleep(c.overtime, max(d.left(c.allowance())/stretch, c.setup.Tick)) != nil {
			return
		}
	}
	if d.left(c.allowance()) <= 0 {
		r.env.Recorder.Note(history.Note{Client: history.Client{Workload: c.index}, Kind: noteOvertime})
	}
	c.endOvertime()
}

// timeToExpire is how long a healthy ensemble may take to end the sessions that were left open.
func (r *Running) timeToExpire() time.Duration {
	const slackTicks = 5
	r.mu.Lock()
	defer r.mu.Unlock()
	var longest time.Duration
	for _, timeout := range r.lingering {
		longest = max(longest, timeout+slackTicks*r.env.Tick)
	}
	return longest
}

// Progress counts the replies that no server can give alone, and the reads that bring Finish nearer to its end.
// It also says how long Finish may go without any on a healthy ensemble, given the session timeouts that were granted.
func (r *Running) Progress() (count int, lull time.Duration) {
	for _, c := range r.crews {
		lull = max(lull, c.allowance())
	}
	return int(r.progress.Load()), lull + r.timeToExpire()
}
