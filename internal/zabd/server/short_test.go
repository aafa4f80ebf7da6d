package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

func TestAWriteThatIsCutShortIsRefusedInItsTurnWithoutAZxid(t *testing.T) {
	for _, m := range newEnsemble(t, 3).members {
		c := m.open()
		c.send(set("/", "a"))
		c.sent = append(c.sent, zk.OpSetData)
		frame := wire.AppendRequest(nil, 1, new(set("/", "cut")))
		m.node.ClientFrame(c.id, frame[wire.LengthSize:len(frame)-1])
		c.send(set("/", "b"))
		first := c.replies[0].Zxid
		require.Equal(t, zk.Reply{Op: zk.OpSetData, Zxid: first, Err: zk.ErrMarshalling}, c.replies[1])
		require.Equal(t, first+1, c.replies[2].Zxid)
	}
}
