package nemesis

import (
	"fmt"

	"github.com/zabotage/zabotage/cluster"
)

// Hold keeps back one direction of one link, so that its messages come late.
const Hold Kind = "hold"

var holdKind = kind{
	KindInfo: KindInfo{
		Kind: Hold, Description: "Holds back what a server sends to one other, and then lets it through.", Keys: []string{"for"}, needs: cluster.PacketFilter,
	},
	draw: func(d drawer, f Fault) Fault {
		if len(f.Order) == 0 {
			for _, i := range d.rng.Perm(d.Nodes) {
				f.Order = append(f.Order, i+1)
			}
		}
		return f
	},
	// The packets are dropped, and TCP sends them again.
	apply: func(f *activeFault) (effect, string) {
		others := without(f.player.chooser(f.Order).ranked(), f.nodes)
		if len(others) == 0 {
			return f.impair(cluster.Link{}), "to nobody, as no other node is left"
		}
		receiver := others[len(others)-1]
		return f.impair(cluster.Link{Routes: routesFrom(f.nodes, []int{receiver}), Drop: true}), fmt.Sprint("to node ", receiver)
	},
	indivisible: true,
}
