package nemesis

import "github.com/zabotage/zabotage/cluster"

var wrongDataKind = kind{
	KindInfo: KindInfo{
		Kind: WrongData, Description: "Starts servers on the wrong data while clients are kept away, and then puts all data back. In the simulator only.",
		Shapes: []Shape{Backup, Foreign, Empty}, needs: cluster.Rehearsal,
	},
	apply: func(f *activeFault) (effect, string) {
		return &blunder{player: f.player, data: cluster.WrongData(f.Shape)}, string(f.Shape)
	},
	brief: func(Fault) bool { return true },
}

// blunder is over once it has begun, as the cluster undoes it.
type blunder struct {
	*player
	data    cluster.WrongData
	outcome string
}

func (b *blunder) begin(nodes []int) error {
	rehearser, ok := b.cluster.(cluster.Rehearser)
	if !ok {
		return cluster.ErrUnsupported
	}
	b.outcome = rehearser.Blunder(b.playing, b.data, nodes, func(nodes []int, down bool) {
		b.fail(b.each(nodes, func(n *node) error {
			if !down {
				return n.releaseDown()
			}
			_, err := n.holdDown(false)
			return err
		}))
	})
	return nil
}

func (*blunder) end([]int) error { return nil }

func (b *blunder) evidence() (bool, string) {
	if b.outcome == "" {
		return false, "another rehearsal was under way"
	}
	return true, b.outcome
}
