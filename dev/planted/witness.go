package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

// witness adds to each node's log what only the simulator can see: every transaction that is proposed or applied,
// every tree on the way, and every change of role. No account reads these lines.
var witness = []edit{
	{File: "cluster/sim/log.go", Find: `const maxLogLines =`, Replace: `const maxLogLines = 100 *`},
	{File: "cluster/sim/driver.go", Find: `import (`, Replace: `import ("fmt"; "hash/crc32"`},
	{File: "cluster/sim/driver.go", Find: `o.cluster.invariants.applied(`, Replace: `
		o.log.add(logEntry{at: o.cluster.now(), text: fmt.Sprint("witness applies ", uint64(proposal.Zxid), crc32.ChecksumIEEE(proposal.Payload), checksum())})
		o.cluster.invariants.applied(`},
	{File: "cluster/sim/driver.go", Find: `p.setStatus(status)`, Replace: `
		if !status.Serving() {
			o.log.add(logEntry{at: o.cluster.now(), text: "witness rests 0 0 0"})
		}
		p.setStatus(status)`},
	{File: "cluster/sim/process.go", Find: `func (p *process) die() {`, Replace: `func (p *process) die() {
		p.log.add(logEntry{at: p.cluster.now(), text: "witness dies 0 0 0"})`},
	{File: "internal/zabd/server/sequencer.go", Find: `import (`, Replace: `import (witnessfmt "fmt"; "hash/crc32"`},
	{File: "internal/zabd/server/sequencer.go", Find: `s.node.zab.Propose(bytes.Clone(payload))`, Replace: `s.node.zab.Propose(bytes.Clone(payload))
		s.node.env.Log.Info(witnessfmt.Sprint("witness proposes ", uint64(s.node.zab.Last()), crc32.ChecksumIEEE(payload), 0))`},
	{File: "internal/zabd/server/replica.go", Find: `func (r *replica) Snapshot() io.Reader {`, Replace: `func (r *replica) Snapshot() io.Reader {
		r.env.Log.Info(fmt.Sprint("witness sends ", uint64(r.tree.Zxid()), 0, 0))`},
	{File: "internal/zabd/server/replica.go", Find: `n.sequencer = newSequencer(n)`, Replace: `n.sequencer = newSequencer(n)
		n.env.Log.Info(fmt.Sprint("witness inherits ", uint64(n.zab.Last()), 0, 0))`},
	// A trigger on the server's own line can kill it before the simulator hears of its role.
	{File: "internal/zabd/server/replica.go", Find: `n.open = true`, Replace: `n.open = true
		n.env.Log.Info(fmt.Sprint("witness serves ", uint64(n.epoch)<<32, n.leaderID, 0))`},
	{File: "internal/zabd/server/recovery.go", Find: `r.node.tree, r.node.auditee = tree, auditee{}`, Replace: `r.node.tree, r.node.auditee = tree, auditee{}
		r.node.env.Log.Info(fmt.Sprint("witness ", map[bool]string{true: "reloads ", false: "receives "}[r.node.zab == nil], uint64(tree.Zxid()), 0, r.node.sumUp()))`},
}

// sighting is one line of the witness.
type sighting struct {
	at   float64
	node int
	verb string
	zxid zk.Zxid
	// detail is a transaction's checksum, or the leader under which a node serves.
	detail, tree uint64
}

// readSightings returns them in order of time.
func readSightings(dir string, nodes int) (all []sighting, err error) {
	for node := 1; node <= nodes; node++ {
		log, err := os.ReadFile(filepath.Join(dir, "logs", fmt.Sprintf("node-%d.log", node)))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(log)) {
			if !strings.Contains(line, " INFO witness ") {
				continue
			}
			s := sighting{node: node}
			if _, err := fmt.Sscanf(line, "%f INFO witness %s %d %d %d", &s.at, &s.verb, &s.zxid, &s.detail, &s.tree); err != nil {
				return nil, fmt.Errorf("%s: %q: %w", dir, line, err)
			}
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(a, b sighting) int { return cmp.Compare(a.at, b.at) })
	return all, nil
}
