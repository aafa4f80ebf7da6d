package nemesis

import (
	"slices"
	"strconv"
	"strings"
)

// Target is some nodes: a role, or node numbers and names joined by commas.
type Target string

// The roles.
const (
	Leader   Target = "leader"
	Follower Target = "follower"
	Observer Target = "observer"
	Any      Target = "any"      // one node
	Minority Target = "minority" // as many voters as can fail without costing the quorum, and at least one
	Majority Target = "majority" // the fewest voters that make a quorum
	All      Target = "all"
)

var roles = []Target{Leader, Follower, Observer, Any, Minority, Majority, All}

// Nodes returns the target of exactly these nodes.
func Nodes(nodes ...int) Target {
	numbers := make([]string, len(nodes))
	for i, node := range nodes {
		numbers[i] = strconv.Itoa(node)
	}
	return Target(strings.Join(numbers, ","))
}

// Parts splits the target into its roles, numbers and names.
func (t Target) Parts() []Target {
	var parts []Target
	for part := range strings.SplitSeq(string(t), ",") {
		if part = strings.TrimSpace(part); part != "" {
			parts = append(parts, Target(part))
		}
	}
	return parts
}

func (t Target) isRole() bool { return slices.Contains(roles, t) }

func (t Target) number() (int, bool) {
	node, err := strconv.Atoi(string(t))
	return node, err == nil
}

// chooser turns targets into nodes.
type chooser struct {
	Ensemble
	// order is the preference among nodes. It may leave some out.
	order []int
	// leader is zero if there is none.
	leader int
	// serving, if set, marks the nodes to prefer as followers and observers.
	serving map[int]bool
	names   map[string][]int
	// taken are nodes that a role must not choose again.
	taken []int
}

// ranked lists every node, the preferred first.
func (c chooser) ranked() []int {
	nodes := slices.Clone(c.order)
	for node := 1; node <= c.Nodes; node++ {
		nodes = union(nodes, node)
	}
	return nodes
}

// candidates are all the nodes that could be the target.
func (c chooser) candidates(t Target) []int {
	var nodes []int
	for _, part := range t.Parts() {
		if node, ok := part.number(); ok {
			nodes = union(nodes, node)
		} else if !part.isRole() {
			nodes = union(nodes, c.names[string(part)]...)
		} else {
			nodes = union(nodes, slices.DeleteFunc(c.ranked(), func(node int) bool { return !c.fits(part, node) })...)
		}
	}
	return nodes
}

func (c chooser) fits(role Target, node int) bool {
	votes := node <= c.voters()
	switch role {
	case Leader:
		return node == c.leader
	case Follower:
		return votes && node != c.leader
	case Observer:
		return !votes
	case Minority, Majority:
		return votes
	}
	return true
}

// choose picks the target's nodes. It returns none for a role that nobody has.
func (c chooser) choose(t Target) []int {
	var nodes []int
	for _, part := range t.Parts() {
		candidates := c.candidates(part)
		if part.isRole() && part != All && part != Leader {
			candidates = slices.DeleteFunc(candidates, func(node int) bool {
				return slices.Contains(c.taken, node) || slices.Contains(nodes, node)
			})
			if part == Follower || part == Observer {
				candidates = c.servingFirst(candidates)
			}
			candidates = candidates[:min(len(candidates), c.size(part))]
		}
		nodes = union(nodes, candidates...)
	}
	return nodes
}

func (c chooser) size(role Target) int {
	switch role {
	case Minority:
		return max(1, (c.voters()-1)/2)
	case Majority:
		return c.voters()/2 + 1
	}
	return 1
}

func (c chooser) servingFirst(nodes []int) []int {
	serving := slices.DeleteFunc(slices.Clone(nodes), func(node int) bool { return !c.serving[node] })
	return union(serving, nodes...)
}

// dependsOnRoles reports whether the target can be chosen only by asking the servers.
func (t Target) dependsOnRoles() bool {
	return slices.ContainsFunc(t.Parts(), func(part Target) bool { return part == Leader || part == Follower || part == Observer })
}

// union appends the nodes that the list lacks.
func union(list []int, nodes ...int) []int {
	for _, node := range nodes {
		if !slices.Contains(list, node) {
			list = append(list, node)
		}
	}
	return list
}

// without returns the nodes of the list that are not among the others.
func without(list, others []int) []int {
	return slices.DeleteFunc(slices.Clone(list), func(node int) bool { return slices.Contains(others, node) })
}

// MarshalYAML writes several nodes as a list, and numbers as numbers.
func (t Target) MarshalYAML() (any, error) {
	var parts []any
	for _, part := range t.Parts() {
		if node, ok := part.number(); ok {
			parts = append(parts, node)
		} else {
			parts = append(parts, string(part))
		}
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return parts, nil
}
