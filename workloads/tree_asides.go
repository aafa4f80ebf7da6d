package workloads

import (
	"context"
	"time"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

// aside is a short story on a node of the client's own, which random requests would rarely tell.
func (c *treeClient) aside(ctx context.Context) {
	create := c.create("", zk.Persistent)
	create.Path = c.subtree + "/own" + string(create.Data)
	switch roll := c.Rand.IntN(4); {
	case roll == 0:
		c.promote(ctx, create)
	case roll == 1 && c.offers(zk.OpCreateContainer):
		// A container goes once it has had a child and has none.
		create.Op, create.Mode = zk.OpCreateContainer, zk.Container
		child := c.create(create.Path+"/x", pick(c.Worker, []zk.CreateMode{zk.Persistent, zk.Ephemeral}))
		requests := []zk.Request{create, child, client.DeleteRequest(child.Path, zk.AnyVersion)}
		c.pipeline(ctx, requests[:1+c.Rand.IntN(len(requests))]...)
	case roll == 2 && c.offers(zk.OpCreateTTL):
		opts := client.CreateOptions{Mode: zk.PersistentTTL, TTL: time.Millisecond + c.upTo(10*c.Tick)}
		c.send(ctx, []zk.Request{client.CreateRequest(create.Path, create.Data, opts)})
		c.fading, c.fadesBy = create.Path, c.gate.Now()+opts.TTL
	case !c.orderedACLs:
		// Nothing writes the node after this. Even once a follower has acknowledged a setACL, Apache's leader may go by the old ACL.
		c.pipeline(ctx, create, zk.Request{Op: zk.OpSetACL, Path: create.Path, ACL: c.acl(), Version: zk.AnyVersion}, get(create.Path))
	}
}

// promote gains an identity between two writes of one connection, and uses it. A session
// that has done so before is closed, as it would otherwise be allowed more and more.
func (c *treeClient) promote(ctx context.Context, create zk.Request) {
	if c.promoted == c.session {
		c.try(ctx, zk.Request{Op: zk.OpCloseSession}, nil)
		return
	}
	c.promoted = c.session
	create.ACL = []zk.ACL{AuditorACL(), client.DigestACL(zk.PermAll, "carol", "c")}
	write := func() zk.Request { return client.SetRequest(create.Path, c.Payload(), zk.AnyVersion) }
	if refused := c.pipeline(ctx, create, write())[1]; refused.reply != nil {
		carol := client.Digest("carol", "c")
		c.pipeline(ctx, zk.Request{Op: zk.OpAuth, Path: carol.Scheme, Data: carol.Secret}, write(), get(create.Path))
	}
}

// visitFading now and then looks at the client's last TTL node, until just after its time is up.
func (c *treeClient) visitFading(ctx context.Context) {
	if c.fading == "" || !c.oneIn(4) {
		return
	}
	if c.try(ctx, exists(c.fading), nil); c.gate.Now() > c.fadesBy {
		c.fading = ""
	}
}
