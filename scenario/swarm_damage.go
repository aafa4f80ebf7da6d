package scenario

import (
	"time"

	"github.com/zabotage/zabotage/nemesis"
)

// damageDisks wipes or corrupts one follower at a time. The promises hold as long as the leader outlasts
// its catching up, so each fault waits until every node serves again, and nothing else may start an election.
func (d *swarm) damageDisks() {
	delete(d.Config, "testingonly.initialZxid")
	for at := swarmCalm; at < d.Duration; at += d.millis(20, 400) {
		fault := nemesis.Fault{Kind: oneOf(d, nemesis.Wipe, nemesis.Corrupt, nemesis.Corrupt), Target: nemesis.Follower}
		if fault.Kind == nemesis.Corrupt {
			fault.Shape = nemesis.AnyShape
		}
		// What the follower made of its data shows once it leads, or the others depend on it.
		if d.percent(45) {
			fault = nemesis.Fault{Kind: oneOf(d, nemesis.Crash, nemesis.PowerLoss), Target: oneOf(d, nemesis.Leader, nemesis.Leader, nemesis.All)}
		}
		fault.For = nemesis.Exactly(d.millis(5, 400))
		d.add(at, fault)
		at += fault.For.Min + time.Millisecond
		d.Script = append(d.Script, nemesis.Step{At: at, Until: nemesis.UntilServing})
	}
}
