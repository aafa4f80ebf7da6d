package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

// tryout is a second ensemble, which follows an inspected run. It meets what would leave the run's own clients with no
// promise, or shut them out. With no fault but its own, it knows what must happen, and all the invariants watch it too.
type tryout struct {
	*Cluster
	ctx  context.Context
	dice dice
	// excuses says which of a server's last words the plot has called for. It is nil if none are.
	excuses func(node int, detail string) bool
	// rule and message are the first thing that went wrong.
	rule, message string
}

// plot is one kind of tryout. Prepare, if set, comes before the servers start, and play once they all serve.
type plot struct {
	name          string
	nodes         []int
	latency       Span
	prepare, play func()
}

const tryoutTick = 100 * time.Millisecond

func (t *tryout) plots() []plot {
	three := []int{3}
	return []plot{
		{name: "other settings", nodes: []int{1, 3}, prepare: t.drawSettings, play: t.trySettings},
		{name: "a damaged tree", nodes: []int{3, 3, 4, 5}, prepare: t.keepNoRecentLog, play: t.damageTree},
		{name: "forged messages", nodes: three, prepare: t.keepNoRecentLog, play: t.forgeMessages},
		{name: "a long catch-up", nodes: three, latency: Span{tryoutTick / 2, tryoutTick / 2}, prepare: t.useTinyChunks, play: t.catchUpSlowly},
		{name: "reconfigEnabled turned off", nodes: three, prepare: t.allowReconfig, play: t.forbidReconfig},
		{name: "a missed handover", nodes: []int{newcomer}, prepare: t.addNewcomer, play: t.missHandover},
		{name: "a forgotten promise", nodes: three, play: t.returnWithPromise},
		{name: "lost epoch files", nodes: three, play: t.returnWithoutEpochs},
		{name: "a majority that lost its data", nodes: three, play: t.outliveMajority},
		{name: "imported data", nodes: three, prepare: t.importData, play: t.outgrowImport},
		{name: "a snapshot from the first release", nodes: three, prepare: t.keepNoRecentLog, play: t.replaceBareSnapshot},
		{name: "a disk that hangs", nodes: []int{1, 3, 3}, play: t.hangDisk},
		{name: "short sessions", nodes: three, prepare: t.shortenSessions, play: t.trySessions},
	}
}

// tryOutSome is for a run that has ended.
func (c *Cluster) tryOutSome(ctx context.Context) error {
	const count = 3
	for range count {
		t := &tryout{dice: c.inspector}
		if err := t.follow(ctx, c, oneOf(t.dice, t.plots()...)); err != nil {
			return err
		}
	}
	return nil
}

// follow reports what goes wrong as the run's own violation, and then adds the servers' logs to the run's.
func (t *tryout) follow(ctx context.Context, c *Cluster, p plot) (err error) {
	if c.invariants.waived || ctx.Err() != nil {
		return nil
	}
	spec := cluster.Spec{
		Nodes: oneOf(t.dice, p.nodes...), Seed: t.dice.Uint64(), Monitor: t,
		Config: map[string]string{"tickTime": fmt.Sprint(tryoutTick.Milliseconds()), "initLimit": "6", "syncLimit": "4"},
	}
	if t.Cluster, err = New(spec, Options{Latency: p.latency, Retransmit: tryoutTick / 10, Limit: time.Hour}); err != nil {
		return err
	}
	if t.dice.percent(30) {
		t.configure(func(c *server.Config) { c.LogDir = separateLogDir })
	}
	if p.prepare != nil {
		p.prepare()
	}
	err = t.Run(ctx, func(ctx context.Context) {
		if t.ctx = ctx; t.awaitServing(t.all()...) {
			p.play()
		}
	})
	if t.rule != "" && ctx.Err() == nil {
		c.invariants.broken(t.rule, "In a tryout with %s: %s", p.name, t.message)
		t.handOverLogs(c)
	}
	return err
}

func (t *tryout) handOverLogs(c *Cluster) {
	for _, m := range t.machines {
		log := &c.machines[min(m.config.ID, len(c.machines))-1].log
		for _, entry := range m.log.entries {
			entry.at, entry.text = c.now(), fmt.Sprintf("[tryout, node %d, at %v] %s", m.config.ID, entry.at, entry.text)
			log.add(entry)
		}
	}
}

func (t *tryout) RoleChanged(time.Duration, int, cluster.Status) {}

func (t *tryout) Exited(at time.Duration, node int, detail string) {
	if t.excuses == nil || !t.excuses(node, detail) {
		t.InvariantBroken(at, history.ServerDied, fmt.Sprintf("The server on node %d stopped by itself.\n%s", node, detail))
	}
}

func (t *tryout) InvariantBroken(_ time.Duration, rule, message string) {
	if t.rule == "" {
		t.rule, t.message = rule, message
	}
}

// require reports whether all has gone well so far.
func (t *tryout) require(holds bool, format string, args ...any) bool {
	if !holds {
		t.InvariantBroken(t.now(), ruleInspectionFailed, fmt.Sprintf(format, args...))
	}
	return t.rule == ""
}

func (t *tryout) sleep(d time.Duration) {
	_ = t.scheduler.Sleep(t.ctx, d) // a tryout that is cut short reports nothing
}

// await is patient enough for the longest catch-up.
func (t *tryout) await(what string, condition func() bool) bool {
	for deadline := t.now() + 100*tryoutTick; t.rule == "" && t.ctx.Err() == nil && !condition() && t.now() < deadline; {
		t.sleep(tryoutTick / 10)
	}
	return t.require(condition(), "It waited in vain for %s.", what)
}

func (t *tryout) serves(node int) bool {
	p := t.machines[node-1].process
	return p != nil && p.status.Serving()
}

func (t *tryout) awaitServing(nodes ...int) bool {
	return t.await(fmt.Sprintf("nodes %v to serve", nodes), func() bool {
		return !slices.ContainsFunc(nodes, func(node int) bool { return !t.serves(node) })
	})
}

func (t *tryout) all() (nodes []int) {
	for _, m := range t.machines {
		nodes = append(nodes, m.config.ID)
	}
	return nodes
}

// roles returns the leader, and the other nodes in any order. All must serve.
func (t *tryout) roles() (leader int, followers []int) {
	for _, index := range t.dice.Perm(len(t.machines)) {
		if t.machines[index].process.leads() && leader == 0 {
			leader = index + 1
		} else {
			followers = append(followers, index+1)
		}
	}
	return leader, followers
}

// configure takes effect at each node's next start.
func (t *tryout) configure(change func(*server.Config)) {
	for _, m := range t.machines {
		change(&m.config)
	}
}

func (t *tryout) kill(nodes ...int) {
	for _, node := range nodes {
		if p := t.machines[node-1].process; p != nil {
			p.kill()
		}
	}
}

func (t *tryout) start(nodes ...int) {
	for _, node := range nodes {
		if m := t.machines[node-1]; m.process == nil {
			m.start()
		}
	}
}

func (t *tryout) inspection(node, visit int) *inspection {
	return &inspection{Cluster: t.Cluster, dice: t.dice, config: t.machines[node-1].config, node: fmt.Sprint("/tryout-", visit)}
}

// write requires the last request to succeed.
func (t *tryout) write(node int, requests ...zk.Request) bool {
	_, err := t.visit(t.ctx, node, nil, requests...)
	return t.require(err == nil, "Node %d did not carry out a %v: %v.", node, requests[len(requests)-1].Op, err)
}

func creation(path string, data []byte) zk.Request {
	return zk.Request{Op: zk.OpCreate, Path: path, Data: data, ACL: zk.OpenACL()}
}
