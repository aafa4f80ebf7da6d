package workloads

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

var edgesKind = Kind{
	Name:        "edges",
	Description: "quotas, ACLs by address, identities, odd names and requests that must be refused",
	Clients:     2, Rate: 40, Guarded: true,
	Needs:  []zk.Op{zk.OpMulti, zk.OpAuth, zk.OpGetACL, zk.OpSetACL, zk.OpWhoAmI},
	New:    stateless(runEdges),
	Checks: []checker.Check{noteCheck("edges", []checker.Rule{wrongAnswer}, []string{"edges"}, "answers", judgeAnswers)},
}

// edgesClient tells stories whose answers the checker's model leaves open, and the client knows in advance.
// Each is on a node of its own, and ends at the first request that goes unanswered.
type edgesClient struct{ *Worker }

func runEdges(ctx context.Context, w *Worker) {
	c := edgesClient{w}
	stories := []func(context.Context, string){c.refusals, c.refusals, c.refusals, c.oddNames, c.addresses, c.addresses, c.identities, c.quota, c.misspeak}
	for w.Next(ctx) {
		if home := w.element(); c.expect(ctx, home, accepted) {
			pick(w, stories)(ctx, home.Path)
		}
	}
}

func (c edgesClient) createWith(path string, acl ...zk.ACL) zk.Request {
	create := c.create(path, zk.Persistent)
	create.ACL = acl
	return create
}

// refusals sends requests that are wrong whatever the tree holds. Which code each gets is a matter of compatibility.
func (c edgesClient) refusals(ctx context.Context, home string) {
	child := home + "/x"
	entry := func(scheme string, ids ...string) []zk.ACL {
		return []zk.ACL{AuditorACL(), {Perms: zk.PermAll, Scheme: scheme, ID: pick(c.Worker, ids)}}
	}
	badACL := pick(c.Worker, [][]zk.ACL{
		{}, entry("world", "someone", ""), entry("digest", "user", "user:", "a:b:c"), entry("nonsense", "x"), entry("sasl", "a@b@c"), entry("x509", "no name"),
		entry("ip", "10.0.0", "10.0.0.256", "10.0.0.-1", "10.0.0.1.1", "host"), entry("ip", "10.0.0.0/33", "10.0.0.0/x", "10.0.0.0/-1", "::x"),
	})
	badPath := home + pick(c.Worker, []string{"/", "/.", "/..", "/\x00", "/\x1f", "/\x7f", "/\u009f", "/\uf8ff", "/\ufff0", "/\U0001f600"})
	timed := func(op zk.Op, mode zk.CreateMode, ttl int64) zk.Request {
		return zk.Request{Op: op, Path: child, Data: c.Payload(), ACL: zk.OpenACL(), Mode: mode, TTL: ttl}
	}
	requests := []zk.Request{
		c.createWith(child, badACL...), {Op: zk.OpSetACL, Path: home, ACL: badACL, Version: zk.AnyVersion}, multi(c.createWith(child, badACL...)),
		c.create(badPath, zk.Persistent), client.SetRequest(badPath, c.Payload(), zk.AnyVersion), remove(badPath), exists(badPath),
		{Op: zk.OpSetACL, Path: badPath, ACL: zk.OpenACL(), Version: zk.AnyVersion}, multi(client.CheckRequest(badPath, zk.AnyVersion)),
		remove(pick(c.Worker, []string{"/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config"})),
		client.SetRequest("/zookeeper/config", c.Payload(), zk.AnyVersion),
		timed(zk.OpCreate, pick(c.Worker, []zk.CreateMode{-1, 7, zk.PersistentTTL}), 0),
	}
	if c.has(zk.OpCreateTTL) {
		requests = append(requests, timed(zk.OpCreateTTL, zk.PersistentTTL, pick(c.Worker, []int64{0, -1, 1 << 40})), timed(zk.OpCreateTTL, zk.Persistent, 1))
	}
	if !slices.Contains(c.Claims, history.SkipsACLs) {
		// None could pass even for the super user, which this client is not.
		change := pick(c.Worker, []zk.Reconfig{{FromVersion: 1}, {Joining: "nonsense", FromVersion: zk.AnyConfig}, {Leaving: "x", FromVersion: zk.AnyConfig}})
		requests = append(requests, zk.Request{Op: zk.OpReconfig, Reconfig: &change})
	}
	for _, i := range c.Rand.Perm(len(requests))[:4] {
		if !c.expect(ctx, requests[i], refused) {
			return
		}
	}
}

// oddNames makes nodes whose names lie just inside the rules.
func (c edgesClient) oddNames(ctx context.Context, home string) {
	node := home + pick(c.Worker, []string{"/ ", "/~", "/...", "/.a", "/\u00a0", "/\ud7ff", "/\uf900", "/\uffef", "/é", "/zookeeper"})
	empty := c.create(node+"/empty", zk.Persistent)
	empty.Data = pick(c.Worker, [][]byte{nil, {}})
	_ = c.expect(ctx, c.create(node, zk.Persistent), accepted) && c.expect(ctx, empty, accepted) &&
		c.expect(ctx, get(empty.Path), accepted) && c.expect(ctx, c.create(node+"/", zk.PersistentSequential), accepted)
}

// whoAmI returns the connection's identities in one scheme, or none if it got no answer.
func (c edgesClient) whoAmI(ctx context.Context, scheme string) (ids []string) {
	if answer := c.pipeline(ctx, zk.Request{Op: zk.OpWhoAmI})[0]; answer.err == nil {
		for _, identity := range answer.reply.Identities {
			if identity.Scheme == scheme {
				ids = append(ids, identity.ID)
			}
		}
	}
	return ids
}

// addresses guards a node with a network that holds the client's address, or just misses it.
func (c edgesClient) addresses(ctx context.Context, home string) {
	own, _ := netip.ParseAddr(strings.Join(c.whoAmI(ctx, "ip"), ""))
	if !own.Is4() || slices.Contains(c.Claims, history.SkipsACLs) {
		return
	}
	// Each server may see the client at another address of one small network.
	bits, octets, outcome := 1+c.Rand.IntN(16), own.As4(), accepted
	if c.oneIn(2) {
		octets[(bits-1)/8] ^= 0x80 >> ((bits - 1) % 8)
		outcome = answer(zk.ErrNoAuth)
	}
	network := zk.ACL{Perms: zk.PermAll, Scheme: "ip", ID: fmt.Sprintf("%v/%d", netip.AddrFrom4(octets), bits)}
	node := home + "/guarded"
	_ = c.expect(ctx, c.createWith(node, AuditorACL(), network, network), accepted) &&
		c.expect(ctx, get(node), outcome) && c.expect(ctx, client.SetRequest(node, c.Payload(), zk.AnyVersion), outcome)
}

// identities adds some to a session of its own, and ends it with one that no server knows.
func (c edgesClient) identities(ctx context.Context, _ string) {
	dave := client.Digest("dave", "d")
	_ = c.expect(ctx, zk.Request{Op: zk.OpAuth, Path: "ip", Data: []byte("any")}, accepted) &&
		c.expect(ctx, zk.Request{Op: zk.OpAuth, Path: dave.Scheme, Data: dave.Secret}, accepted) &&
		c.expect(ctx, zk.Request{Op: zk.OpWhoAmI}, accepted, "dave") && c.oneIn(4) &&
		c.expect(ctx, zk.Request{Op: zk.OpAuth, Path: pick(c.Worker, []string{"nonsense", "x509"}), Data: []byte("any")}, refused)
}

// misspeak sends what no client should, on a connection that is not recorded. The other clients show whether it did harm.
func (c edgesClient) misspeak(ctx context.Context, home string) {
	frame := func(body []byte) []byte {
		framed, start := codec.BeginFrame(nil)
		return codec.EndFrame(append(framed, body...), start)
	}
	hello := wire.AppendConnectRequest(nil, wire.ConnectRequest{TimeoutMillis: int32(2 * c.Tick.Milliseconds())})
	after := func(frames []byte) []byte { return slices.Concat(hello, frames) }
	asking := func(r zk.Request) []byte { return wire.AppendRequest(nil, 1, &r) }
	write := asking(client.SetRequest(home+"/absent", []byte("x"), zk.AnyVersion))[codec.LengthSize:]
	bytes := pick(c.Worker, [][]byte{
		frame([]byte("no handshake")), after([]byte{0xff, 0, 0, 0}), after(frame([]byte{1})), after(frame(write[:len(write)-1-c.Rand.IntN(8)])),
		after(asking(zk.Request{Op: 77})), after(asking(zk.Request{Op: zk.OpSASL, Data: []byte{}})), after(asking(multi(get(home)))),
		after(asking(zk.Request{Op: zk.OpMultiRead, Ops: []zk.Request{remove(home + "/absent")}})), after(asking(get("no/slash"))),
	})
	ctx, cancel := c.gate.WithTimeout(ctx, c.Tick)
	defer cancel()
	if conn, err := c.gate.Dial(ctx, pick(c.Worker, c.running.env.Addresses)); err == nil {
		defer conn.Close()
		if _, err := conn.Write(bytes); err == nil {
			c.Sleep(ctx, c.Tick/4)
		}
	}
}
