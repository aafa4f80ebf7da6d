package member_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/zk"
)

const (
	first  = "server.1=a:1:2:participant;0.0.0.0:3\n"
	second = "server.2=[::2]:1:2|b:1:2:observer;;b:4\n"
)

func TestChange(t *testing.T) {
	list, err := member.ParseList(first + second + "version=1f")
	require.NoError(t, err)
	require.Equal(t, first+second+"version=1f", list.String())
	for want, change := range map[string]zk.Reconfig{
		second: {Leaving: " 1 , 7,"},
		"server.0=c:1:2:participant;0.0.0.0:3\n" + first: {Leaving: "2", Joining: " server.0 = c:1:2;3 "},
		"server.1=a:1:2:observer;a:3\n" + second:         {Leaving: "1", Joining: "server.1=a:1:2:OBSERVER;a:3"},
		first + "server.3=c:1:2:participant\n":           {Leaving: "1", Members: "server.3=c:1:2,\r\n# note\n" + first + "version=5"},
	} {
		next, err := list.Change(change)
		require.NoError(t, err)
		require.Equal(t, want, next.Lines())
	}
	require.Equal(t, first+second, list.Lines(), "a change must leave its list alone")
}

// Servers read the members back from the text in the log, and must find what the leader meant.
func FuzzChangeSurvivesItsOwnText(f *testing.F) {
	f.Add("server.5=h:1:2;3", "1", "")
	f.Add("", "", first+second)
	f.Add("server.5=[a\nb]:1:2;3", "", "")
	f.Add("server.5=[a b]:1:2;[c\n:d]:3", "", "")
	f.Add("server.5=[[]:1:2;3", "", "")
	f.Fuzz(func(t *testing.T, joining, leaving, members string) {
		next, err := member.List{}.Change(zk.Reconfig{Joining: joining, Leaving: leaving, Members: members})
		if err != nil {
			return
		}
		again, err := member.ParseList(next.String())
		require.NoError(t, err)
		require.Equal(t, next.String(), again.String())
	})
}
