package nemesis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// The kinds of fault that only a replica of an application can suffer.
const (
	LoseReply Kind = "lose-reply"
	Expire    Kind = "expire"
)

var (
	loseReplyKind = kind{KindInfo: KindInfo{Kind: LoseReply}}
	expireKind    = kind{KindInfo: KindInfo{Kind: Expire}, brief: func(Fault) bool { return true }}

	replicaShapes = []Shape{Isolate, OneWay, OneWayOut}
	lostRequests  = []string{"create", "delete", "setData", "setACL", "multi"}
)

// ReplicaKinds describes the kinds of fault that can hit a replica. Each also takes the keys app, replica and within.
func ReplicaKinds() []KindInfo {
	return []KindInfo{
		{Kind: Partition, Description: "Withholds a replica's traffic.", Keys: []string{"for", "shape"}, Shapes: slices.Clone(replicaShapes)},
		{Kind: Delay, Description: "Holds a replica's frames back, with jitter.", Keys: []string{"for", "delay", "jitter"}},
		{Kind: Cut, Description: "Closes a replica's connections, once."},
		{Kind: Pause, Description: "Freezes a replica with SIGSTOP.", Keys: []string{"for"}},
		{Kind: Crash, Description: "Kills a replica with SIGKILL, and starts it again.", Keys: []string{"for"}},
		{Kind: LoseReply, Description: "Lets a write commit, and cuts the connection before its reply.", Keys: []string{"for", "request"}},
		{Kind: Expire, Description: "Withholds a replica's traffic until the ensemble has ended its session.", Keys: []string{"for"}},
	}
}

func (f Fault) onReplica() bool { return f.App != "" || f.Kind == LoseReply || f.Kind == Expire }

// replicaFault leaves the application and its replicas to the scenario, which knows them.
func (v *validator) replicaFault(f Fault) {
	possible := ReplicaKinds()
	i := slices.IndexFunc(possible, func(info KindInfo) bool { return info.Kind == f.Kind })
	if i < 0 {
		v.report("app", "a %s fault cannot hit an application: use partition, delay, cut, pause, crash, lose-reply or expire", f.Kind)
		return
	}
	if f.App == "" {
		v.report("kind", "%s hits a replica of an application: name that with \"app\"", f.Kind)
	}
	takes := append([]string{"app", "replica", "within"}, possible[i].Keys...)
	for _, key := range f.keys() {
		if !slices.Contains(takes, key) {
			v.report(key, "on an application, %s has no %s: it takes %s", f.Kind, key, strings.Join(takes, ", "))
		}
	}
	v.oneOf("shape", string(f.Shape), append(words(replicaShapes), string(AnyShape)))
	v.oneOf("request", f.Request, lostRequests)
	v.sizes(f)
}

func (d drawer) replicaFault(f Fault) Fault {
	if f.Shape == AnyShape {
		f.Shape = pick(d, replicaShapes)
	}
	if f.Kind == Delay {
		f = delayKind.draw(d, f)
	}
	for _, r := range []*Range{&f.For, &f.Delay, &f.Jitter, &f.Within} {
		*r = d.settle(*r)
	}
	return f
}

// OnReplicas says what plays the faults that name an application. Inject returns once the
// fault is in place and on the record, with what heals it, or with nil if it is over
// already. Its context ends with the script.
func (n *Nemesis) OnReplicas(inject func(context.Context, Fault) (heal func() error, err error)) {
	n.injectReplica = inject
}

// replicaFault is one that is in place.
type replicaFault struct {
	name string
	// end has it healed, and its turn is taken until that is done.
	end  context.CancelFunc
	turn turn
}

func (p *player) playOnReplica(f Fault) {
	check := func(err error) {
		if err != nil {
			p.fail(fmt.Errorf("%s on %s: %w", f.Kind, f.App, err))
		}
	}
	if p.injectReplica == nil {
		check(fmt.Errorf("the run has no application %q", f.App))
		return
	}
	lasting, end := p.sched.WithCancel(p.playing)
	active := &replicaFault{name: fmt.Sprint(f.Kind, " ", f.App), end: end, turn: newTurn(p.sched)}
	giveBack := active.turn.take()
	p.locked(func() { p.onReplicas = append(p.onReplicas, active) })
	heal, err := p.injectReplica(lasting, f)
	check(err)
	p.tasks.Go(func() {
		defer giveBack()
		defer end()
		if heal != nil {
			const forever = 1 << 62
			_ = p.sched.Sleep(lasting, cmp.Or(f.For.Min, forever))
			check(heal())
		}
		p.locked(func() {
			p.onReplicas = slices.DeleteFunc(p.onReplicas, func(other *replicaFault) bool { return other == active })
		})
	})
}

func (p *player) healReplicas() {
	var faults []*replicaFault
	p.locked(func() { faults = slices.Clone(p.onReplicas) })
	for _, f := range faults {
		f.end()
	}
	for _, f := range faults {
		f.turn.take()()
	}
}
