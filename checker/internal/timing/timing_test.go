package timing

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

const (
	tick    = 100 * time.Millisecond
	timeout = 10 * tick
)

// run is a real machine with three nodes, of which node 1 leads. Its clock moves only when a test says so.
type run struct {
	*history.Recorder
	now, measured time.Duration
	zxid          zk.Zxid
	sessions      zk.SessionID
	// stalled is whether node 2 gets no processor.
	stalled bool
	other   int
}

func newRun() *run {
	r := &run{now: tick}
	r.Recorder = history.NewRecorder(history.RecorderOptions{Now: func() time.Duration { return r.now }, Keep: true, Header: history.Header{
		Nodes: 3, Tick: tick, Timing: &history.Timing{Voters: 3, SyncLimit: 5 * tick, InitLimit: 10 * tick, ReapEvery: 2 * tick},
	}})
	for i, role := range []string{"leader", "follower", "follower"} {
		r.Role(history.RoleChange{Node: i + 1, Role: role})
	}
	r.other = r.connect(2)
	r.wait(20 * tick)
	return r
}

func (r *run) wait(d time.Duration) {
	for until := r.now + d; r.now < until; {
		r.now += tick
		stall := history.Stall{From: r.measured, Nodes: make([]time.Duration, 3)}
		if r.stalled {
			stall.Nodes[1] = r.now - r.measured
		}
		r.measured = r.Stalled(stall)
	}
}

func (r *run) connect(node int) int {
	r.sessions++
	r.zxid++
	return r.Connected(history.Conn{Node: node, Session: r.sessions, Timeout: timeout, Dialled: r.now})
}

func (r *run) do(conn int, request zk.Request, reply zk.Reply) {
	op := r.Sent(conn, &request)
	if r.now += time.Microsecond; request.Op.IsWrite() {
		r.zxid++
	}
	reply.Op, reply.Zxid = request.Op, r.zxid
	r.Replied(op, &reply)
}

func (r *run) write() { r.do(r.other, zk.Request{Op: zk.OpSetData, Path: "/w"}, zk.Reply{}) }

// see reads a node behind a write.
func (r *run) see(reply zk.Reply) {
	r.write()
	r.do(r.other, zk.Request{Op: zk.OpExists, Path: "/n"}, reply)
}

func (r *run) fault(effect history.Effect, nodes ...int) (end func()) {
	id := r.FaultStarted(history.Fault{Nodes: nodes, Effect: &effect})
	return func() { r.FaultEnded(id, true, "") }
}

// expireEarly has a client of node 2 ping for long, and be told at once that its session has expired.
func (r *run) expireEarly(justBefore func()) {
	conn := r.connect(2)
	for range 3 * timeout / tick {
		r.wait(tick)
		r.write()
		r.do(conn, zk.Request{Op: zk.OpPing}, zk.Reply{})
	}
	justBefore()
	r.Connected(history.Conn{Node: 2, Session: r.sessions, Resumed: true, Expired: true, LastZxid: r.zxid})
}

// outlive has a client of node 2 fall silent, and its node be seen after whatever happens meanwhile.
func (r *run) outlive(meanwhile func()) {
	r.connect(2)
	owner := r.sessions
	meanwhile()
	r.see(zk.Reply{Stat: zk.Stat{EphemeralOwner: owner}})
}

func (r *run) createTTL(ttl time.Duration) zk.Reply {
	r.do(r.other, zk.Request{Op: zk.OpCreateTTL, Path: "/n", Mode: zk.PersistentTTL, TTL: ttl.Milliseconds()}, zk.Reply{})
	return zk.Reply{Stat: zk.Stat{Czxid: r.zxid, Mzxid: r.zxid, Pzxid: r.zxid}}
}

func (r *run) stayOn(there zk.Reply, d time.Duration) {
	r.see(there)
	r.wait(d)
	r.see(there)
}

// readFor has the client of node 2 read for a while.
func (r *run) readFor(d time.Duration) {
	for range d / tick {
		r.wait(tick)
		r.do(r.other, zk.Request{Op: zk.OpExists, Path: "/"}, zk.Reply{})
	}
}

var (
	exact    = Zxids{NameState: func(*history.Op) bool { return true }, NameWrite: func(op *history.Op) bool { return op.Request.Op.IsWrite() }}
	gone     = zk.Reply{Err: zk.ErrNoNode}
	jump     = history.Effect{ClockOffset: time.Minute}
	isolate2 = history.Effect{Holds: true, Blocks: [][2]int{{2, 1}, {2, 3}}}
)

var stories = map[string]struct {
	broken string
	play   func(r *run)
}{
	"a session that pings expires":           {EarlyExpiry, func(r *run) { r.expireEarly(func() {}) }},
	"it expires after its timeout":           {"", func(r *run) { r.expireEarly(func() { r.wait(timeout) }) }},
	"its server was too stalled to report":   {"", func(r *run) { r.stalled = true; r.expireEarly(func() {}) }},
	"the leader's clock jumps":               {"", func(r *run) { r.expireEarly(func() { r.fault(jump, 1) }) }},
	"another follower's clock jumps":         {EarlyExpiry, func(r *run) { r.fault(jump, 3); r.expireEarly(func() {}) }},
	"the leader's clock jumps too little":    {EarlyExpiry, func(r *run) { r.expireEarly(func() { r.fault(history.Effect{ClockOffset: tick}, 1) }) }},
	"the leader's clock slows down":          {EarlyExpiry, func(r *run) { r.expireEarly(func() { r.fault(history.Effect{ClockDriftPPM: -500_000}, 1) }) }},
	"its pings may have been held back":      {"", func(r *run) { r.fault(history.Effect{Holds: true}, 2); r.expireEarly(func() {}) }},
	"a silent session stays":                 {LateExpiry, func(r *run) { r.outlive(func() { r.wait(2 * timeout) }) }},
	"it stays for little over its timeout":   {"", func(r *run) { r.outlive(func() { r.wait(timeout + 2*tick) }) }},
	"it stays while a node stalls":           {"", func(r *run) { r.stalled = true; r.outlive(func() { r.wait(9 * timeout) }) }},
	"it stays while another's clock is off":  {LateExpiry, func(r *run) { r.fault(jump, 3); r.outlive(func() { r.wait(2 * timeout) }) }},
	"it stays while the leader's is off":     {"", func(r *run) { r.fault(jump, 1); r.outlive(func() { r.wait(2 * timeout) }) }},
	"it stays while nothing is measured":     {"", func(r *run) { r.outlive(func() { r.now += 9 * timeout; r.measured = r.now }) }},
	"a TTL node goes too soon":               {EarlyReaping, func(r *run) { r.createTTL(5 * tick); r.wait(3 * tick); r.see(gone) }},
	"it goes in time":                        {"", func(r *run) { r.createTTL(5 * tick); r.wait(5 * tick); r.see(gone) }},
	"it goes while the leader's clock jumps": {"", func(r *run) { r.createTTL(5 * tick); r.fault(jump, 1); r.see(gone) }},
	"it goes long after that was healed":     {EarlyReaping, func(r *run) { r.fault(jump, 1)(); r.wait(tick); r.createTTL(5 * tick); r.see(gone) }},
	"it never goes":                          {LateReaping, func(r *run) { r.stayOn(r.createTTL(5*tick), 20*tick) }},
	"it has yet to meet a sweep":             {"", func(r *run) { r.stayOn(r.createTTL(5*tick), 8*tick) }},
	"it stays on a stalled machine":          {"", func(r *run) { r.stalled = true; r.stayOn(r.createTTL(5*tick), 90*tick) }},
	"a server that is cut off serves on":     {ServedWhileCutOff, func(r *run) { r.fault(isolate2, 2); r.readFor(20 * tick) }},
	"it stops in time":                       {"", func(r *run) { r.fault(isolate2, 2); r.readFor(10 * tick); r.wait(20 * tick) }},
	"it is too stalled to stop":              {"", func(r *run) { r.stalled = true; r.fault(isolate2, 2); r.readFor(90 * tick) }},
	"its clock is slow": {"", func(r *run) {
		r.fault(history.Effect{ClockDriftPPM: -900_000}, 2)
		r.fault(isolate2, 2)
		r.readFor(20 * tick)
	}},
	"it can still reach a possible leader": {"", func(r *run) { r.fault(history.Effect{Blocks: [][2]int{{2, 1}}}, 2); r.readFor(20 * tick) }},
	"its peers are down": {ServedWhileCutOff, func(r *run) {
		r.fault(history.Effect{Stops: true}, 1, 3)
		r.Role(history.RoleChange{Node: 1, Role: "down"})
		r.Role(history.RoleChange{Node: 3, Role: "down"})
		r.readFor(30 * tick)
	}},
	"it answers just as the fault is healed": {"", func(r *run) {
		heal := r.fault(isolate2, 2)
		r.wait(20 * tick)
		r.readFor(tick)
		heal()
	}},
	"a stall excuses only its own length": {LateExpiry, func(r *run) {
		r.outlive(func() {
			r.stalled = true
			r.wait(5 * timeout)
			r.stalled = false
			r.wait(2 * timeout)
		})
	}},
	"an election gives a silent session its time again": {"", func(r *run) {
		r.outlive(func() {
			r.wait(timeout)
			r.Role(history.RoleChange{Node: 3, Role: "leader"})
			r.wait(timeout)
		})
	}},
	"TCP delivers its last ping long after a partition": {"", func(r *run) {
		r.outlive(func() {
			heal := r.fault(history.Effect{Holds: true}, 2)
			r.wait(timeout)
			heal()
			r.wait(2 * timeout)
		})
	}},
	"a delete that was never answered took the TTL node": {"", func(r *run) {
		r.Sent(r.connect(3), &zk.Request{Op: zk.OpDelete, Path: "/n"})
		r.createTTL(5 * tick)
		r.see(gone)
	}},
	"an unused container goes": {EarlyReaping, func(r *run) {
		r.do(r.other, zk.Request{Op: zk.OpCreateContainer, Path: "/n"}, zk.Reply{})
		r.see(gone)
	}},
	"an unused container stays": {"", func(r *run) {
		r.do(r.other, zk.Request{Op: zk.OpCreateContainer, Path: "/n"}, zk.Reply{})
		r.stayOn(zk.Reply{Stat: zk.Stat{Czxid: r.zxid}}, 90*tick)
	}},
	"an emptied container stays": {LateReaping, func(r *run) {
		r.do(r.other, zk.Request{Op: zk.OpCreateContainer, Path: "/n"}, zk.Reply{})
		r.stayOn(zk.Reply{Stat: zk.Stat{Czxid: r.zxid, Cversion: 2}}, 20*tick)
	}},
}

func brokenRules(h *history.History) (rules string) {
	report := func(v Violation) { rules += v.Rule }
	expiry, reaping, cutOff := NewExpiry(&h.Header, exact, report), NewReaping(&h.Header, exact, report), NewCutOff(&h.Header, report)
	for record := range h.Records() {
		expiry.Observe(record)
		reaping.Observe(record)
		cutOff.Observe(record)
	}
	return rules
}

func TestDeadlinesAllowForWhatWasMeasuredAndNoMore(t *testing.T) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			r := newRun()
			story.play(r)
			r.wait(3 * tick)
			require.NoError(t, r.Close(true))
			h := r.History()
			assert.Equal(t, story.broken, brokenRules(h))

			h.Header.Timing = nil
			assert.Empty(t, brokenRules(h), "on a machine that was not measured")
		})
	}
}

func TestWhatIsLongOverIsForgotten(t *testing.T) {
	r := newRun()
	for range 1000 {
		r.Disconnected(r.connect(1))
		r.fault(jump, 3)()
		r.Role(history.RoleChange{Node: 3, Role: "follower"})
		r.wait(10 * tick)
	}
	require.NoError(t, r.Close(true))
	e := NewExpiry(&r.History().Header, exact, func(v Violation) { t.Error(v.Message) })
	for record := range r.History().Records() {
		e.Observe(record)
		e.Forget(record.At - 100*tick)
		require.Less(t, len(e.held)+len(e.sessions)+len(e.unproved)+len(e.ended)+len(e.stalls)+len(e.roles[3]), 250)
	}
}
