package client

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyFormerMembersLeaveTheServerList(t *testing.T) {
	l := newServerList([]string{"balancer:1", "a:1"}, rand.New(rand.NewPCG(1, 0)))
	for _, step := range []struct{ members, want []string }{
		{[]string{"a:1", "b:1"}, []string{"balancer:1", "a:1", "b:1"}},
		{nil, []string{"balancer:1", "a:1", "b:1"}},
		{[]string{"c:1"}, []string{"balancer:1", "c:1"}},
		{[]string{"a:1", "c:1"}, []string{"balancer:1", "a:1", "c:1"}},
	} {
		l.setMembers(step.members)
		var tried []string
		for range step.want {
			server, _ := l.next()
			tried = append(tried, l.addresses[server])
		}
		require.ElementsMatch(t, step.want, tried)
	}
	require.Equal(t, []string{"balancer:1", "a:1", "b:1", "c:1"}, l.addresses)
}

func TestAWildcardStandsForThePeersHost(t *testing.T) {
	require.Equal(t, []string{"zk1:2181", "[::1]:2181", "own:2181", "", ""}, []string{
		reachable("0.0.0.0:2181", "zk1"), reachable("[::]:2181", "::1"), reachable("own:2181", "zk1"), reachable("", "zk1"), reachable("0.0.0.0:2181", "0.0.0.0"),
	})
}
