package app

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/internal/appcheck"
	"github.com/zabotage/zabotage/internal/proxy"
)

const (
	// expiryTries allows for new leaders, each of which starts every timeout again.
	expiryTries = 4
	// takeoverTime is how long another replica is given to act, and longestLinger bounds the time after that.
	takeoverTime, longestLinger = 10 * time.Second, 20 * time.Second
)

// held is a session whose traffic is withheld.
type held struct {
	proxy.Session
	proxy *proxy.Proxy
}

// expire returns when the replicas' sessions have ended, and they have been kept from the news for a while longer.
// It outlasts the script if need be, since half an expiry is only a partition.
func (f *Fleet) expire(a *app, replicas []*replica, linger time.Duration) ending {
	release := obstruct(replicas, proxy.Obstacle{Withhold: proxy.BothWays}, "withheld")
	began := f.recorder.Now()
	var sessions []held
	var timeout time.Duration
	ended := func(s held) bool { return f.ask(func(o *appcheck.Observer) bool { return o.Ended(s.ID) }) }
	for _, r := range replicas {
		for _, s := range r.proxy.Sessions() {
			if !ended(held{Session: s}) {
				sessions, timeout = append(sessions, held{s, r.proxy}), max(timeout, s.Timeout)
			}
		}
	}
	all := len(sessions)
	// Other replicas often see the end. Asking for it comes second, as that renews a session that has not ended.
	for try := 0; try < expiryTries && len(sessions) > 0 && !f.Broken(); try++ {
		slack := time.Duration(try+1) * max(3*f.scenario.Tick(), time.Second)
		f.await(f.life, timeout+slack, func() bool {
			sessions = slices.DeleteFunc(sessions, ended)
			return len(sessions) == 0
		})
		sessions = slices.DeleteFunc(sessions, func(s held) bool {
			expired, _ := s.proxy.Expired(f.life, s.Session, harness) // without an answer, it is asked again
			return expired
		})
	}
	bit := len(sessions) < all
	evidence := "no session ended"
	if bit {
		evidence = fmt.Sprintf("%s ended within %s", english.Plural(all-len(sessions), "session", ""), (f.recorder.Now() - began).Round(100*time.Millisecond))
		if linger > 0 {
			f.sleep(f.life, linger)
		} else {
			f.awaitOverlap(a, replicas)
		}
	}
	return func() (bool, string, error) {
		_, _, err := release()
		return bit, evidence, err
	}
}

// awaitOverlap lets another replica take over, and gives those that were cut off the time to act once more.
func (f *Fleet) awaitOverlap(a *app, replicas []*replica) {
	if a.acts == nil || len(replicas) == len(a.replicas) {
		return
	}
	ended := f.recorder.Now()
	var pace time.Duration
	f.locked(func() { pace = a.pace })
	if f.await(f.life, takeoverTime+pace, func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return slices.ContainsFunc(a.replicas, func(r *replica) bool { return r.acted > ended && !slices.Contains(replicas, r) })
	}) {
		f.sleep(f.life, min(time.Second+pace, longestLinger))
	}
}
