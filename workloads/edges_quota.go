package workloads

import (
	"context"
	"fmt"
	"strings"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

// quota sets a quota on a small subtree, changes that, and reads the usage. It then tries the limits from both sides.
func (c edgesClient) quota(ctx context.Context, home string) {
	const mostNodes, mostBytes = 4, 200
	top, dir := home+"/q", "/zookeeper/quota"
	sized := func(path string, size int) zk.Request {
		create := c.create(path, zk.Persistent)
		create.Data = padded(create.Data, size)
		return create
	}
	for name := range strings.SplitSeq(top[1:], "/") {
		dir += "/" + name
		if made := c.pipeline(ctx, c.create(dir, zk.Persistent))[0]; made.reply == nil || made.reply.Err != zk.OK && made.reply.Err != zk.ErrNodeExists {
			return
		}
	}
	limits, usage := c.create(dir+"/zookeeper_limits", zk.Persistent), c.create(dir+"/zookeeper_stats", zk.Persistent)
	limits.Data = fmt.Appendf(nil, "count=-1,bytes=-1=;byteHardLimit=%d;countHardLimit=%d", mostBytes, mostNodes)
	usage.Data = []byte("count=0,bytes=0")
	for _, request := range []zk.Request{
		sized(top, 20), sized(top+"/a", 30), limits, usage, sized(top+"/a/x", 20), remove(top + "/a/x"),
		client.SetRequest(top+"/a", padded(c.Payload(), 40), zk.AnyVersion), sized(top+"/b", 40),
	} {
		if !c.expect(ctx, request, accepted) {
			return
		}
	}
	if !c.expect(ctx, get(usage.Path), accepted, "count=3,bytes=100") || !c.appliedEverywhere(ctx) {
		return
	}
	// Only a server with enforceQuota refuses anything.
	if probe := c.pipeline(ctx, sized(top+"/huge", 10*mostBytes))[0]; probe.reply == nil || probe.reply.Err != zk.ErrQuotaExceeded {
		return
	}
	over := answer(zk.ErrQuotaExceeded)
	_ = c.expect(ctx, client.SetRequest(top+"/b", padded(c.Payload(), 141), zk.AnyVersion), over) &&
		c.expect(ctx, sized(top+"/c", 101), over) && c.expect(ctx, sized(top+"/c", pick(c.Worker, []int{20, 100})), accepted) &&
		c.appliedEverywhere(ctx) && c.expect(ctx, zk.Request{Op: zk.OpCreate, Path: top + "/d", ACL: zk.OpenACL()}, over)
}

// appliedEverywhere opens a session on each server. A leader judges quotas by what it has itself applied, which may be less than a follower has acknowledged.
func (c edgesClient) appliedEverywhere(ctx context.Context) bool {
	ctx, cancel := c.gate.WithTimeout(ctx, 2*c.Tick)
	defer cancel()
	for node := range c.running.env.Addresses {
		visit, err := c.connect(ctx, node+1, client.Session{}, false)
		if err != nil {
			return false
		}
		visit.Detach()
	}
	return true
}
