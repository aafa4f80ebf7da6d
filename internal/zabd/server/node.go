package server

import (
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/watch"
	"github.com/zabotage/zabotage/zab"
	"github.com/zabotage/zabotage/zk"
)

// Config is what a node needs of zoo.cfg.
type Config = nodecfg.Config

// Node is one server.
type Node struct {
	config Config
	env    Environment
	now    Time
	failed bool
	// boot tells this process from the last one, which used the same ConnIDs.
	boot uint64
	// checksum is sumUp, made a value once and not for each transaction.
	checksum func() uint64

	zab        *zab.Node
	tree       *store.Store
	watches    *watch.Table
	storage    storage
	membership membership

	// led is set while the node is up to date with leaderID, and open while it also takes clients.
	led, open bool
	auditee   auditee
	// sequencer is nil unless the node leads.
	leaderID  int
	epoch     zk.Epoch
	sequencer *sequencer

	conns     map[ConnID]*conn
	bySession map[zk.SessionID]*conn
	// ready connections may be able to go on, and throttled ones wait for writes in flight to finish.
	ready, throttled              []*conn
	outstanding, outstandingBytes int
	// released is the connection whose turn in that line has come.
	released *conn
	// barriers are confirmed by the leader, and wait to be applied here.
	barriers []barrier
	// touched are the sessions heard from since the last sweep.
	touched   []zk.SessionID
	nextSweep time.Duration
	// errands are the messages for the leader that this turn has made.
	errands []byte
	traffic Traffic

	// Scratch space, which saves allocating for each request.
	frame    []byte
	incoming zab.Message
	request  zk.Request
	reply    zk.Reply
	result   store.Result
	watchers []watch.Watcher
}

// Open recovers a node from its data directory, and starts it looking for a leader.
func Open(config Config, env Environment, now Time) (*Node, error) {
	config.Store.MaxACLBytes = config.MaxFrame
	n := &Node{
		config: config, env: env, now: now,
		tree: store.New(store.Options(config.Store)), watches: watch.NewTable(),
		conns: map[ConnID]*conn{}, bySession: map[zk.SessionID]*conn{},
	}
	n.boot, n.checksum = n.random(), n.sumUp
	recovered, err := n.recoverFromDisk()
	if err != nil {
		return nil, err
	}
	n.membership.observing = slices.Contains(config.Observers, config.ID)
	var host zab.Host = (*replica)(n)
	if n.dynamic() {
		host = reconfigurable{(*replica)(n)}
	}
	n.zab = zab.New(zab.Config{
		ID: config.ID, Voters: config.Voters, Observers: config.Observers,
		Heartbeat:   n.heartbeat(),
		SyncTimeout: time.Duration(config.SyncLimit) * config.Tick,
		InitTimeout: time.Duration(config.InitLimit) * config.Tick,
		RecentCount: config.RecentCount, RecentBytes: config.RecentBytes,
		ChunkBytes: config.ChunkBytes, InitialCounter: config.InitialCounter,
	}, recovered, host, now.Monotonic)
	return n, nil
}

// Advance begins a turn.
func (n *Node) Advance(now Time) {
	n.now = now
	n.zab.Advance(now.Monotonic)
}

// PeerUp reports a new link.
func (n *Node) PeerUp(peer int) { n.zab.LinkUp(peer) }

// PeerDown reports a link's end.
func (n *Node) PeerDown(peer int) { n.zab.LinkDown(peer) }

// PeerFrame takes a frame from a link.
func (n *Node) PeerFrame(peer int, frame []byte) {
	if n.failed {
		return
	}
	if err := n.incoming.Decode(frame); err != nil {
		n.zab.LinkDown(peer)
		(*replica)(n).Disconnect(peer, err.Error())
		return
	}
	n.zab.Receive(peer, &n.incoming)
}

// Flush ends a turn, and returns the monotonic time by which the next must start.
func (n *Node) Flush() time.Duration {
	if n.failed {
		return n.now.Monotonic + n.config.Tick
	}
	if n.now.Monotonic >= n.nextSweep {
		n.sweep()
	}
	// With one voter a barrier is confirmed at once, and may let more requests go on.
	for again := true; again; {
		n.runReady()
		if n.sequencer != nil {
			n.sequencer.releaseBarriers()
		}
		n.passBarriers()
		again = len(n.ready) > 0
	}
	n.sendErrands()
	wake := n.zab.Flush()
	n.sendErrands()
	if n.dynamic() {
		n.followMembership()
	}
	n.startLogJob()
	must.Hold(len(n.conns) > 0 || n.outstanding == 0 && len(n.bySession) == 0 && n.watches.Count() == 0, "nothing outlives its connection")
	must.Hold(n.outstanding > 0 || n.outstanding == 0 && n.outstandingBytes == 0, "the writes in flight are counted")
	must.Hold(n.led || !n.open && n.sequencer == nil, "only a node that is up to date serves")
	return min(wake, n.nextSweep)
}

// Close releases the data directory. No job may be running.
func (n *Node) Close() error {
	if n.led {
		_ = n.storage.disk.Append(nil, n.tree.Zxid()) // closing repeats any error
	}
	return n.storage.disk.Close()
}

func (n *Node) directories() string {
	if n.config.LogDir == n.config.DataDir {
		return n.config.DataDir
	}
	return n.config.DataDir + " and " + n.config.LogDir
}

func (n *Node) heartbeat() time.Duration { return max(n.config.Tick/2, time.Millisecond) }

func (n *Node) serving() bool { return n.open }

// sweep does what is due twice a tick.
func (n *Node) sweep() {
	late := n.now.Monotonic-n.nextSweep > n.heartbeat()
	n.nextSweep = n.now.Monotonic + n.heartbeat()
	for _, session := range n.touched {
		n.toLeader(&errand{kind: errandTouch, session: session})
	}
	n.touched = n.touched[:0]
	n.closeSilentConns()
	n.storage.sealIfIdle()
	if n.sequencer != nil {
		n.sequencer.sweep(late)
		n.sequencer.auditIfChanged()
	}
}

func (n *Node) fail(err error) {
	if !n.failed {
		n.failed = true
		n.env.Driver.Fail(err)
	}
}

// reach counts a mark, and note also logs it.
func (n *Node) reach(mark Mark) {
	n.env.Observer.Reached(mark)
}

func (n *Node) note(mark Mark, attributes ...any) {
	n.env.Log.Info(string(mark), attributes...)
	n.reach(mark)
}

func zxidAttr(key string, zxid zk.Zxid) slog.Attr { return slog.String(key, zxid.String()) }

func (n *Node) fillRandom(bytes []byte) {
	if _, err := io.ReadFull(n.env.Entropy, bytes); err != nil {
		panic(fmt.Sprintf("server: no entropy: %v", err))
	}
}

func (n *Node) random() uint64 {
	var bytes [8]byte
	n.fillRandom(bytes[:])
	return binary.BigEndian.Uint64(bytes[:])
}
