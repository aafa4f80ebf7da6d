package scenario

import (
	"time"

	"github.com/zabotage/zabotage/nemesis"
)

// holdLinks keeps back what one node sends to another while the rest elect and commit, and
// then lets it through. Most holds end before the receiver would give the connection up.
func (d *swarm) holdLinks() {
	silence := int(d.Ensemble().SyncLimit.Milliseconds())
	for at := swarmCalm; at < d.Duration; at += d.millis(50, 400) {
		length := time.Duration(d.between(silence/4, oneOf(d, silence, silence, 2*silence))) * time.Millisecond
		hold := nemesis.Fault{Kind: nemesis.Hold, For: nemesis.Exactly(length)}
		hold.Target, hold.Within = oneOf(d, nemesis.Leader, nemesis.Follower, nemesis.Any), nemesis.Exactly(swarmTick)
		upset := d.absence(oneOf(d, nemesis.Crash, nemesis.PowerLoss, nemesis.Partition), nemesis.Leader, d.millis(5, silence))
		upset.Within, upset.Reject = hold.Within, upset.Kind == nemesis.Partition
		if d.percent(40) {
			// This one begins in the middle of an election, and so holds votes and the steps of joining.
			hold.Target, hold.When, hold.Within = nemesis.All, d.trigger(), hold.For
			d.add(at+length/2, upset)
		}
		d.add(at, hold)
		d.add(at+d.millis(1, 40), upset)
		at += length
	}
}

// strandLeader ends the run with the leader alone for so long that it must stop serving.
func (d *swarm) strandLeader() {
	length := 2*d.Ensemble().SyncLimit + d.InitLimit() + 10*swarmTick
	d.add(d.Duration, nemesis.Fault{Kind: nemesis.Partition, Target: nemesis.Leader, For: nemesis.Exactly(length), Within: nemesis.Exactly(10 * swarmTick)})
	d.Duration += length
}
