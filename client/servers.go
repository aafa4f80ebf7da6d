package client

import (
	"math/rand/v2"
	"slices"
)

// serverList is the servers that a client tries in turn. Client.mu guards it.
type serverList struct {
	// addresses are Options.Addresses, and then each one learnt. An index never changes its meaning.
	addresses []string
	// order is the indexes to try, and is never empty. turn is the place in it of the next.
	order []int
	turn  int
	// members are the addresses in the last membership.
	members []string
	random  *rand.Rand
}

func newServerList(addresses []string, random *rand.Rand) serverList {
	return serverList{addresses: slices.Clone(addresses), order: random.Perm(len(addresses)), random: random}
}

// next returns the server to try, and how many there are.
func (l *serverList) next() (server, count int) {
	server = l.order[l.turn%len(l.order)]
	l.turn = l.turn%len(l.order) + 1
	return server, len(l.order)
}

// setMembers adds the servers that have joined and drops those that have left. An address that
// was never a member's stays: it may be a load balancer, or the only way in from this network.
func (l *serverList) setMembers(members []string) {
	if len(members) == 0 {
		return
	}
	l.order = slices.DeleteFunc(l.order, func(server int) bool {
		return slices.Contains(l.members, l.addresses[server]) && !slices.Contains(members, l.addresses[server])
	})
	l.members = members
	for _, address := range members {
		if !slices.Contains(l.addresses, address) {
			l.addresses = append(l.addresses, address)
		}
		// A random place spreads the clients of a server that leaves over those that came.
		if server := slices.Index(l.addresses, address); !slices.Contains(l.order, server) {
			l.order = slices.Insert(l.order, l.random.IntN(len(l.order)+1), server)
		}
	}
}
