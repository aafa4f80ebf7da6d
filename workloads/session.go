package workloads

import (
	"context"
	"slices"
	"strconv"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

var sessionKind = Kind{
	Name:        "session",
	Description: "ephemeral nodes under sessions that close, expire, move, idle, die and freeze",
	Clients:     5, Rate: 20,
	New: stateless(runSession),
}

// sharedNames is how many names the sessions compete for. A node that one creates and another
// deletes and creates again must not go when the first one ends.
const sharedNames = 3

type sessionClient struct {
	*Worker
	watcher *client.Watcher
	// recent is the last few nodes that this client tried to create.
	recent []string
}

func runSession(ctx context.Context, w *Worker) {
	w.useShortSessions()
	c := &sessionClient{Worker: w, watcher: client.NewWatcher(func(zk.Event) {})}
	// Every fifth client keeps its session and looks on, so that early and late expiries have a witness.
	steady := w.Index%5 == 1
	mishaps := []func(context.Context){
		c.closeAmidWrites, c.closeAmidWrites, c.die, c.dieAndResume, c.freezeAmidWrite,
		c.move, c.move, c.guessPassword, c.idle,
	}
	for w.Next(ctx) {
		switch roll := w.Rand.IntN(10); {
		case roll < 1 && !steady:
			w.try(ctx, c.stake(), nil)
			pick(w, mishaps)(ctx)
		case roll < 3 || (roll < 6 && !steady):
			w.try(ctx, c.change(), nil)
		default:
			c.look(ctx)
		}
	}
}

func (c *sessionClient) sharedNode() string {
	return c.Root + "/shared" + strconv.Itoa(c.Rand.IntN(sharedNames))
}

// knownNode is one that may well exist.
func (c *sessionClient) knownNode() string {
	if len(c.recent) == 0 || c.oneIn(2) {
		return c.sharedNode()
	}
	return pick(c.Worker, c.recent)
}

// ephemeral is the create of a node with a new name.
func (c *sessionClient) ephemeral() zk.Request {
	create := c.create("", zk.Ephemeral)
	create.Path = c.Root + "/e" + string(create.Data)
	c.recent = append(c.recent, create.Path)
	return create
}

// stake is the create of a node that a mishap will put at risk. Half are under names
// that the other sessions take, delete and write, and that some of them wait for.
func (c *sessionClient) stake() zk.Request {
	if c.oneIn(2) {
		return c.ephemeral()
	}
	create := c.create(c.sharedNode(), zk.Ephemeral)
	if c.has(zk.OpMulti) && c.oneIn(2) {
		return multi(client.DeleteRequest(create.Path, zk.AnyVersion), create)
	}
	return create
}

func (c *sessionClient) change() zk.Request {
	const maxRecent = 3
	if len(c.recent) > maxRecent { // keeps the listings short
		oldest := c.recent[0]
		c.recent = slices.Delete(c.recent, 0, 1)
		return client.DeleteRequest(oldest, zk.AnyVersion)
	}
	switch roll := c.Rand.IntN(12); {
	case roll < 2:
		return c.ephemeral()
	case roll < 5:
		return c.create(c.sharedNode(), zk.Ephemeral)
	case roll < 8:
		return client.DeleteRequest(c.knownNode(), zk.AnyVersion)
	case roll < 9:
		return c.create(c.knownNode()+"/child", zk.Persistent) // ephemeral nodes have no children
	case roll < 10 && c.has(zk.OpMulti):
		taken := c.sharedNode()
		return multi(client.DeleteRequest(taken, zk.AnyVersion), c.create(taken, zk.Ephemeral))
	default:
		return client.SetRequest(c.knownNode(), c.Payload(), zk.AnyVersion)
	}
}

func (c *sessionClient) look(ctx context.Context) {
	switch roll := c.Rand.IntN(8); {
	case roll < 1 && c.has(zk.OpGetEphemerals):
		c.try(ctx, zk.Request{Op: zk.OpGetEphemerals, Path: c.Root + "/"}, nil)
	case roll < 3:
		c.try(ctx, exists(c.knownNode()), c.watcher)
	default:
		listing, err := c.session.Do(ctx, c.supported(children(c.Root)), c.watcher)
		if err == nil && len(listing.Children) > 0 && c.oneIn(2) {
			slices.Sort(listing.Children)
			c.try(ctx, get(c.Root+"/"+pick(c.Worker, listing.Children)), c.watcher)
		}
	}
}

// lastWords is a write to race the session's end. An ephemeral node must not outlive the
// session. A persistent one shows for good whether the write got through, and when.
func (c *sessionClient) lastWords() zk.Request {
	if c.oneIn(4) {
		return c.stake()
	}
	create := c.ephemeral()
	if c.oneIn(2) {
		create.Mode = zk.Persistent
	}
	return create
}

// closeAmidWrites closes the session between two creates. The first node must go, and the second must never be.
func (c *sessionClient) closeAmidWrites(ctx context.Context) {
	c.pipeline(ctx, c.stake(), zk.Request{Op: zk.OpCloseSession}, c.lastWords())
	if c.session.Err() != nil && c.oneIn(2) {
		c.resume(ctx, c.session.Session())
	}
}

func (c *sessionClient) die(ctx context.Context) {
	c.session.Send(c.stake(), nil)
	c.Sleep(ctx, c.upTo(c.Tick/16))
	c.session.Detach()
}

// dieAndResume comes back just as the session expires, and writes at once.
func (c *sessionClient) dieAndResume(ctx context.Context) {
	silence := c.riskExpiry()
	if session := c.session.Detach(); c.Sleep(ctx, silence) && c.resume(ctx, session) {
		c.try(ctx, c.lastWords(), nil)
	}
}

// freezeAmidWrite leaves a create to reach the server just as the session expires.
func (c *sessionClient) freezeAmidWrite(ctx context.Context) {
	silence := c.riskExpiry()
	c.gate.shut(silence)
	c.session.Send(c.lastWords(), nil)
	c.Sleep(ctx, silence)
}

// idle sends nothing but pings for longer than the timeout, which must keep the session alive.
func (c *sessionClient) idle(ctx context.Context) {
	if c.Sleep(ctx, c.session.Session().Timeout+2*c.Tick+c.upTo(2*c.Tick)) {
		c.try(ctx, c.ephemeral(), nil)
	}
}

// resume makes a session the worker's own, if it still lives.
func (c *sessionClient) resume(ctx context.Context, session client.Session) bool {
	ctx, cancel := c.gate.WithTimeout(ctx, patienceTicks*c.Tick)
	defer cancel()
	// A new timeout is never shorter, as a handshake that goes unanswered may still have set it.
	if c.oneIn(4) && c.Options.SessionTimeout < 10*c.Tick {
		c.Options.SessionTimeout += c.Tick
	}
	resumed, err := c.connect(ctx, 0, session, false)
	if err == nil {
		c.session = resumed
	}
	return err == nil
}

// move resumes the session on a second connection while the first stays open. From then on the first must not write.
func (c *sessionClient) move(ctx context.Context) {
	old := c.session
	defer old.Detach()
	old.Scheduler().(*dialler).retired.Store(true)
	if old.State() != zk.SyncConnected {
		c.resume(ctx, old.Detach())
		return
	}
	old.Send(c.stake(), nil) // races the move
	if c.resume(ctx, old.Session()) && old.State() == zk.SyncConnected {
		stale := c.lastWords()
		if c.has(zk.OpMulti) && c.oneIn(3) {
			stale = multi(stale)
		}
		call := old.Send(stale, nil)
		c.try(ctx, c.ephemeral(), nil)
		patience, cancel := c.gate.WithTimeout(ctx, c.Tick)
		defer cancel()
		_, _ = call.Wait(patience) // the history has the outcome
	}
}

// guessPassword tries to take the session over with a password that is wrong in one bit, or empty.
func (c *sessionClient) guessPassword(ctx context.Context) {
	guess := c.session.Session()
	guess.Password = slices.Clone(guess.Password)
	if len(guess.Password) == 0 {
		return
	}
	if c.oneIn(4) {
		guess.Password = []byte{}
	} else {
		guess.Password[c.Rand.IntN(len(guess.Password))] ^= 1
	}
	ctx, cancel := c.gate.WithTimeout(ctx, 2*c.Tick)
	defer cancel()
	if intruder, err := c.connect(ctx, 0, guess, true); err == nil {
		intruder.Detach()
	}
}
