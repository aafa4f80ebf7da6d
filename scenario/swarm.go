package scenario

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/workloads"
)

// swarmTick is every swarm run's tickTime. What varies is everything else, measured against it.
const swarmTick = 100 * time.Millisecond

// Swarm draws a whole scenario from a seed: the ensemble, its settings and
// speeds, the workloads and the faults. It stays where ZooKeeper's promises hold, so
// any violation is a bug.
//
// Each run leaves most features out and pushes a few hard, since a run with a
// little of everything never goes far in any direction.
func Swarm(seed uint64) *Scenario {
	const golden, stream = 0x9e3779b97f4a7c15, 0x737761726d
	d := &swarm{rng: rand.New(rand.NewPCG(seed*golden, stream)), Scenario: &Scenario{Name: "swarm"}}
	d.drawEnsemble()
	d.drawConfig()
	d.drawSpeeds()
	d.drawScript()
	d.drawWorkloads()
	d.Sim.Inspect = d.percent(40)
	return d.Scenario
}

// swarm uses integers only, since floats differ between processors.
type swarm struct {
	*Scenario
	rng *rand.Rand
}

func (d *swarm) percent(chance int) bool { return d.rng.IntN(100) < chance }

// between draws evenly, both ends included.
func (d *swarm) between(least, most int) int { return least + d.rng.IntN(most-least+1) }

// scaled draws from least to most, with each doubling about as likely as any other.
func (d *swarm) scaled(least, most int) int {
	doublings := 0
	for least<<(doublings+1) < most {
		doublings++
	}
	low := least << d.between(0, doublings)
	return d.between(low, min(2*low, most))
}

func (d *swarm) millis(least, most int) time.Duration {
	return time.Duration(d.scaled(least, most)) * time.Millisecond
}

func oneOf[T any](d *swarm, choices ...T) T { return choices[d.rng.IntN(len(choices))] }

func (d *swarm) voters() int { return d.Nodes - d.Observers }

// shuffledNodes is the nodes from 1 to count, in any order.
func (d *swarm) shuffledNodes(count int) []int {
	nodes := d.rng.Perm(count)
	for i := range nodes {
		nodes[i]++
	}
	return nodes
}

// drawScript gives a few runs to faults that others would drown out, or make unsafe.
func (d *swarm) drawScript() {
	roll := d.rng.IntN(100)
	if d.voters() < 3 || roll >= 14 {
		d.drawFaults()
		return
	}
	d.Duration = time.Duration(d.between(45, 75)) * swarmTick
	if roll < 6 {
		d.damageDisks()
	} else if d.holdLinks(); d.percent(50) {
		d.strandLeader()
	}
	d.leaveAftermath()
	slices.SortStableFunc(d.Script, func(a, b nemesis.Step) int { return cmp.Compare(a.At, b.At) })
}

// drawEnsemble favours three voters, where the fewest faults do the most harm.
func (d *swarm) drawEnsemble() {
	d.Nodes = oneOf(d, 1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 4, 5, 5, 5, oneOf(d, 6, 7))
	if d.percent(20) {
		d.Observers = min(d.between(1, 2), 7-d.Nodes)
		d.Nodes += d.Observers
	}
}

func (d *swarm) drawConfig() {
	d.Config = map[string]string{"extendedTypesEnabled": "true"}
	set := func(chance int, key string, value int) {
		if d.percent(chance) {
			d.Config[key] = strconv.Itoa(value)
		}
	}
	syncLimit := d.between(3, 5)
	set(100, "tickTime", int(swarmTick.Milliseconds()))
	set(100, "syncLimit", syncLimit)
	set(100, "initLimit", syncLimit+d.between(3, 5))
	set(100, "znode.container.checkIntervalMs", d.scaled(50, 1000))
	set(70, "snapCount", d.scaled(8, 500))
	set(60, "commitLogCount", d.scaled(1, 200))
	set(10, "zabd.commitLogBytes", d.scaled(256, 16<<10))
	set(60, "zabd.chunkBytes", d.scaled(128, 8<<10))
	set(40, "zabd.segmentBytes", d.scaled(1<<10, 32<<10))
	set(50, "autopurge.purgeInterval", 1)
	set(15, "globalOutstandingLimit", d.scaled(2, 32))
	set(10, "snapSizeLimitInKb", d.scaled(1, 64))
	if d.percent(80) {
		d.Config["enforceQuota"] = "true"
	}
	// A lone voter has no follower to refuse a zxid that has run over.
	if left := d.scaled(40, 600); d.percent(7) || d.voters() == 1 && d.percent(40) {
		d.Config["testingonly.initialZxid"] = strconv.FormatUint(math.MaxUint32-uint64(left), 10)
	}
}

// drawSpeeds keeps even the slowest well under a tick, so that only faults make anything time out.
func (d *swarm) drawSpeeds() {
	micros := func(least, most int) time.Duration { return time.Duration(d.scaled(least, most)) * time.Microsecond }
	latency, fsync := micros(200, 6000), micros(500, 20_000)
	d.Sim = Sim{
		Latency:     nemesis.Range{Min: latency / 10, Max: latency},
		Fsync:       nemesis.Range{Min: fsync / 10, Max: fsync},
		Retransmit:  d.millis(5, 100),
		Turn:        micros(10, 2000),
		Splits:      oneOf(d, 0, 0, 10, 40),
		ReflexSteps: oneOf(d, 0, 0, 2, 5, 12, 40),
	}
	if latency+fsync < swarmTick/10 {
		d.Sim.Spikes = oneOf(d, 0, 2, 10)
	}
}

// drawWorkloads shares one rate of operations among a few kinds, which bounds the run's cost.
func (d *swarm) drawWorkloads() {
	// Under faults, a hundred nodes that may each have been reaped leave too many runs undecided.
	kinds := slices.DeleteFunc(workloads.Kinds(), func(k workloads.Kind) bool { return k.Name == "sweep" })
	count := min(d.between(1, 3), len(kinds))
	// Operations are most of a run's cost. Races between requests show within a few busy runs, and the rest need many faults.
	perSecond := d.scaled(120, 400)
	if d.percent(10) {
		perSecond = 800
	}
	perSecond = max(perSecond*int(70*swarmTick/time.Millisecond)/int(d.Duration.Milliseconds()), 80*count)
	for _, index := range d.rng.Perm(len(kinds))[:count] {
		if kinds[index].Name == "large" && !d.affordLarge() {
			index = 0
		}
		clients := d.between(2, 4)
		all := clients
		if kinds[index].ServerReaders {
			all += d.Nodes
		}
		if kinds[index].Name == "set" || kinds[index].Name == "edges" {
			all *= 2 // each of their steps is several requests
		}
		d.Workloads = append(d.Workloads, Workload{Kind: kinds[index].Name, Clients: clients, Rate: max(perSecond/count/all, 5)})
	}
}

// affordLarge lets only some runs have the workload that costs several times as much as the
// others. Megabytes in the tiniest chunks would take longer to send than any server should wait,
// and saving them after every few writes would take a quarter of a campaign's time.
func (d *swarm) affordLarge() bool {
	if !d.percent(30) {
		return false
	}
	d.Config["zabd.chunkBytes"] = strconv.Itoa(d.scaled(64<<10, 1<<20))
	d.Config["snapCount"] = strconv.Itoa(d.scaled(150, 600))
	delete(d.Config, "snapSizeLimitInKb")
	return true
}
