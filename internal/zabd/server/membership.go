package server

import (
	"cmp"
	"slices"

	"github.com/zabotage/zabotage/internal/zoocfg/member"
)

// Topology is the part of a driver that follows changes of membership.
type Topology interface {
	// Seek gives the servers to keep links to. Each has every address that it may be at, the latest first.
	Seek(members []member.Member)
	// Adopt gives each membership that is committed, once the node is up to date.
	Adopt(list member.List)
}

// membership is what a node has made of its members so far.
type membership struct {
	// text is the last that it took from the tree, and observing what that makes of this node.
	text      string
	observing bool
	// sought are the memberships that zab wants links to, and stale says that the driver has yet to hear.
	sought []string
	stale  bool
	// joined is set once the node has found a leader. Until then, its file may know better than its data.
	joined bool
}

// dynamic reports whether the tree decides the membership, and not the configuration.
func (n *Node) dynamic() bool { return n.config.Reconfig && n.config.Store.Config != "" }

// listOf reads a text that a server wrote.
func listOf(text string) member.List {
	list, _ := member.ParseList(text) // empty, and so without a quorum, if a peer sent nonsense
	return list
}

// Members is the data of /zookeeper/config.
func (n *Node) Members() string { return cmp.Or(n.tree.Config(), n.config.Store.Config) }

// Electorates returns each set of voters of which the node needs a majority.
func (n *Node) Electorates() [][]int { return n.zab.Voters() }

// followMembership passes on what has changed, but none of the old memberships that catching up goes through.
func (n *Node) followMembership() {
	m, topology := &n.membership, n.env.Topology
	if n.led && !m.joined {
		m.joined, m.stale = true, true
	}
	if text := n.tree.Config(); n.led && text != m.text {
		list := listOf(n.Members())
		self, listed := list.Find(n.config.ID)
		m.text, m.observing = text, self.Observer
		n.note(MarkReconfigured, zxidAttr("version", list.Version), "member", listed, "votes", listed && !self.Observer)
		if n.sequencer == nil {
			n.announceRole()
		}
		topology.Adopt(list)
	}
	if m.stale {
		texts := m.sought
		if !m.joined {
			texts = append([]string{n.config.Store.Config}, texts...)
		}
		topology.Seek(merge(texts))
	}
	m.stale = false
}

func merge(texts []string) (all []member.Member) {
	for _, text := range slices.Backward(texts) {
		for _, m := range listOf(text).Members {
			i := slices.IndexFunc(all, func(other member.Member) bool { return other.ID == m.ID })
			if i < 0 {
				all = append(all, m)
				continue
			}
			for _, endpoint := range m.Endpoints {
				if !slices.Contains(all[i].Endpoints, endpoint) {
					all[i].Endpoints = append(all[i].Endpoints, endpoint)
				}
			}
		}
	}
	return all
}
