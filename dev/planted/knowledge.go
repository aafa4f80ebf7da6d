package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/zk"
)

// witness has the simulator add to each node's log what it sees from outside the server: each
// transaction that is applied, and each taking of office. No account reads these lines.
var witness = []edit{
	{File: "cluster/sim/driver.go", Find: `import (`, Replace: `import ("fmt"`},
	{File: "cluster/sim/driver.go", Find: `o.cluster.invariants.applied(`, Replace: `
		o.log.add(logEntry{at: o.cluster.now(), text: fmt.Sprint("witness ", uint64(previous), uint64(proposal.Zxid), checksum())})
		o.cluster.invariants.applied(`},
	{File: "cluster/sim/driver.go", Find: `o.cluster.invariants.led(`, Replace: `
		o.log.add(logEntry{at: o.cluster.now(), text: fmt.Sprint("witness ", uint64(o.node.Status().Zxid), uint64(epoch)<<32, 0)})
		o.cluster.invariants.led(`},
}

// move is a node going from one zxid to the next, or to the start of an epoch that it leads.
type move struct {
	at       float64
	node     int
	from, to zk.Zxid
	tree     uint64
}

// knowledge is what the simulator saw of one run.
type knowledge struct {
	moves []move // in order of time
	roles []history.RoleChange
	// owed are the writes that the first violation cites as lost or, if it cites none, all that were acknowledged before it.
	owed  []zk.Zxid
	until float64
}

func readKnowledge(dir string, run *result.Run) (*knowledge, error) {
	files, _ := filepath.Glob(filepath.Join(dir, "history.jsonl*"))
	h, err := history.ReadFile(files[0])
	if err != nil {
		return nil, err
	}
	first := run.Violations[0]
	k := &knowledge{roles: h.Roles, until: first.At.Seconds()}
	for _, v := range append(first.Consequences, first) {
		if v.Rule == "lost-write" && len(v.Ops) > 0 {
			k.owed, k.until = []zk.Zxid{h.Ops[v.Ops[0]].Reply.Zxid}, max(k.until, v.At.Seconds())
		}
	}
	for cited, i := k.owed != nil, 0; !cited && i < len(h.Ops); i++ {
		if op := &h.Ops[i]; op.Outcome == history.OK && op.Request.Op.IsWrite() && op.Return <= first.At {
			k.owed = append(k.owed, op.Reply.Zxid)
		}
	}
	slices.Sort(k.owed)
	for node := 1; node <= run.Nodes; node++ {
		log, err := os.ReadFile(filepath.Join(dir, "logs", fmt.Sprintf("node-%d.log", node)))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(log)) {
			m := move{node: node}
			if _, err := fmt.Sscanf(line, "%f INFO witness %d %d %d", &m.at, &m.from, &m.to, &m.tree); err == nil {
				k.moves = append(k.moves, m)
			}
		}
	}
	slices.SortStableFunc(k.moves, func(a, b move) int { return cmp.Compare(a.at, b.at) })
	return k, nil
}

// origin is the first move that left a write behind.
type origin struct {
	move
	write zk.Zxid
}

func (k *knowledge) origins() (all []origin) {
	passed, trees := map[zk.Zxid]bool{}, map[zk.Zxid]uint64{}
	for _, m := range k.moves {
		if m.at > k.until {
			break
		}
		first, _ := slices.BinarySearch(k.owed, m.from+1)
		for _, write := range k.owed[first:] {
			if write >= m.to {
				break
			}
			if !passed[write] {
				passed[write], all = true, append(all, origin{m, write})
			}
		}
		// A snapshot that is not what its zxid says skips nothing, and shows in the next tree.
		if trees[m.to] = cmp.Or(trees[m.to], m.tree); m.tree != trees[m.to] && len(all) == 0 && len(k.owed) == 1 && k.owed[0] <= m.to {
			passed[k.owed[0]], all = true, append(all, origin{m, k.owed[0]})
		}
	}
	return all
}

// precision is that of the times in a run folder.
const precision = 2e-6

// bearsOut reports whether an account names the origin's node while it was out of service just before, or else the stop that took the write's last copy.
func (k *knowledge) bearsOut(told *result.Account, o origin) bool {
	if told.At > o.at+precision {
		return false
	}
	if strings.Contains(told.Text, "No node was left with") {
		stopped := slices.ContainsFunc(k.roles, func(r history.RoleChange) bool {
			return slices.Contains(told.Nodes, r.Node) && r.Role == string(cluster.Down) && math.Abs(r.At.Seconds()-told.At) < 0.1
		})
		return stopped && !slices.ContainsFunc(k.moves, func(m move) bool { return m.to == o.write && m.at > told.At+0.1 })
	}
	servedSince := slices.ContainsFunc(k.moves, func(m move) bool {
		return m.node == o.node && m.to.Counter() == 0 && told.At < m.at && m.at < o.at // it led in between
	})
	stoppedSince := slices.ContainsFunc(k.roles, func(r history.RoleChange) bool {
		return r.Node == o.node && r.Role == string(cluster.Down) && told.At < r.At.Seconds() && r.At.Seconds() < o.at
	})
	return slices.Equal(told.Nodes, []int{o.node}) && !servedSince && !stoppedSince
}
