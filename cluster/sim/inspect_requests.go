package sim

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/zk"
)

// The inspector's stories of requests that the checker's model leaves open.

const configNode = "/zookeeper/config"

// tried puts a step in a multi that fails at its end. That shows whether the step was allowed, and leaves nothing.
func tried(step zk.Request) zk.Request {
	return zk.Request{Op: zk.OpMulti, Ops: []zk.Request{step, {Op: zk.OpCheck, Path: "/zookeeper", Version: 1 << 30}}}
}

// allowed is the answer to a step that is tried, and would have succeeded.
const allowed = zk.ErrBadVersion

func (i *inspection) refusals() {
	const longestTTL = 1<<40 - 1
	at := func(op zk.Op, path string) zk.Request {
		return zk.Request{Op: op, Path: path, ACL: zk.OpenACL(), Version: zk.AnyVersion}
	}
	creating := func(op zk.Op, mode zk.CreateMode, ttl int64) zk.Request {
		return zk.Request{Op: op, Path: i.node, ACL: zk.OpenACL(), Mode: mode, TTL: ttl}
	}
	type refusal struct {
		zk.Request
		due zk.Code
	}
	all := []refusal{
		{at(zk.OpCreate, "relative"), zk.ErrBadArguments}, {at(zk.OpCreate, i.node+"/\x00"), zk.ErrBadArguments},
		{at(zk.OpCreate, i.node+"/x"), zk.ErrNoNode}, {at(zk.OpCreate, "/zookeeper/.."), zk.ErrBadArguments},
		{at(zk.OpCreate, "/"), zk.ErrNodeExists}, {at(zk.OpDelete, "relative"), zk.ErrBadArguments},
		{at(zk.OpDelete, i.node+"\x00"), zk.ErrBadArguments}, {at(zk.OpDelete, oneOf(i.dice, "/", "/zookeeper", "/zookeeper/quota")), zk.ErrBadArguments},
		{at(zk.OpSetData, "relative"), zk.ErrBadArguments}, {at(zk.OpSetData, i.node+"/"), zk.ErrBadArguments},
		{at(zk.OpSetACL, i.node+"/."), zk.ErrBadArguments}, {tried(at(zk.OpCheck, "//")), zk.ErrBadArguments},
		{at(zk.OpExists, i.node+"\x00"), zk.ErrBadArguments}, {at(zk.OpGetData, i.node+"\x00"), zk.ErrNoNode},
		{at(zk.OpGetData, "xzookeeper"), zk.ErrNoNode}, {at(zk.OpGetData, ""), zk.OK},
		{creating(zk.OpCreate, oneOf[zk.CreateMode](i.dice, -1, 7), 0), zk.ErrBadArguments}, {tried(creating(zk.OpCreate, 7, 0)), zk.ErrMarshalling},
		{tried(creating(zk.OpCreate, zk.Container, 0)), allowed}, {tried(creating(zk.OpCreateTTL, zk.Persistent, 1)), allowed},
		{creating(zk.OpCreateTTL, zk.Persistent, 1), zk.ErrBadArguments},
	}
	timed := oneOf(i.dice, zk.PersistentTTL, zk.PersistentSequentialTTL)
	if i.config.Store.ExtendedTypes {
		all = append(all,
			refusal{creating(zk.OpCreateTTL, timed, oneOf[int64](i.dice, 0, longestTTL+1)), zk.ErrBadArguments},
			refusal{tried(creating(zk.OpCreateTTL, timed, oneOf[int64](i.dice, 1, longestTTL))), allowed},
			refusal{tried(creating(zk.OpCreate, timed, 0)), zk.ErrBadArguments})
	}
	for _, index := range i.dice.Perm(len(all))[:8] {
		i.ask(all[index].Request, all[index].due)
	}
	i.ask(oneOf(i.dice, at(zk.OpCheck, "/"), zk.Request{Op: 77}), zk.ErrUnimplemented)
	i.requireHangUp()
}

// malformed sends requests that end too soon. Some are refused by the server that gets them, and some by its leader.
func (i *inspection) malformed() {
	create := i.create(zk.OpenACL()...)
	for range 3 {
		request := oneOf(i.dice, create, tried(create), zk.Request{Op: zk.OpDelete, Path: i.node}, zk.Request{Op: zk.OpGetData, Path: i.node})
		frame := wire.AppendRequest(nil, 1, &request)
		_, code := i.sendFrame(request.Op, codec.EndFrame(frame[:len(frame)-1-i.dice.IntN(8)], 0))
		i.require(code == zk.ErrMarshalling, "answered a %v that was cut short with %q", request.Op, code.Error())
	}
	_, code := i.send(zk.Request{Op: zk.OpMultiRead, Ops: []zk.Request{create}})
	i.require(code == zk.ErrMarshalling, "answered a multiRead that held a write with %q", code.Error())
	_, code = i.send(tried(oneOf(i.dice, zk.Request{Op: zk.OpGetData, Path: "/"}, zk.Request{Op: zk.OpGetChildren, Path: "/"})))
	i.require(code == zk.ErrMarshalling, "answered a multi that held a read with %q", code.Error())
	if i.dice.percent(50) {
		answer := i.exchange(codec.EndFrame(make([]byte, codec.LengthSize+1+i.dice.IntN(7)), 0))
		i.require(answer == nil, "answered a frame that was too short for a header")
	}
}

func (i *inspection) tallies() {
	i.ask(i.create(zk.OpenACL()...), zk.OK)
	i.ask(zk.Request{Op: zk.OpPing}, zk.OK)
	prefix := oneOf(i.dice, "", "/", " / ", i.node, i.node+"x", "/other")
	listed := i.ask(zk.Request{Op: zk.OpGetEphemerals, Path: prefix}, zk.OK).Children
	i.require(slices.Equal(listed, []string{i.node}) == (prefix != i.node+"x" && prefix != "/other"), "listed %q as the ephemeral nodes under %q", listed, prefix)

	below := func(path string) zk.Reply { return i.ask(zk.Request{Op: zk.OpGetAllChildrenNumber, Path: path}, zk.OK) }
	i.require(below(i.node).Count == 0, "counts children of an ephemeral node")
	root, all := below("/"), below("")
	total, settled := int32(0), root.Zxid == all.Zxid
	for _, name := range i.ask(zk.Request{Op: zk.OpGetChildren, Path: "/"}, zk.OK).Children {
		reply, code := i.send(zk.Request{Op: zk.OpGetAllChildrenNumber, Path: "/" + name})
		total, settled = total+1+reply.Count, settled && code == zk.OK && reply.Zxid == root.Zxid
	}
	i.require(!settled || root.Count == total && all.Count == total+1, "counts %d nodes under the root, and has %d", root.Count, total)

	reads := []zk.Request{{Op: zk.OpGetChildren, Path: i.node}, {Op: zk.OpGetData, Path: i.node + "/absent"}}
	results := i.ask(zk.Request{Op: zk.OpMultiRead, Ops: reads}, zk.ErrNoNode).Results
	i.require(len(results) == 2 && results[0].Op == zk.OpGetChildren && results[1].Op == zk.OpError, "answered a multiRead with %v", results)
}

// flood asks for much and reads nothing. The server must first stop answering, and then stop listening.
func (i *inspection) flood(ctx context.Context) {
	const replyBytes, reads, longPath = 1 << 10, 5000, 4 << 10
	// A server answers until its buffers are full, and lets a write overtake 32 reads.
	const fill = (clientWindowBytes+server.ClientHighWater)/replyBytes + 5
	// It then queues 1,024 requests or 1 MiB, and the rest of the 64 KiB that it has read.
	mostAnswered, mostQueued := int64(fill), 1024+(64<<10)/32
	create := i.create(zk.OpenACL()...)
	create.Data = make([]byte, replyBytes)
	i.ask(create, zk.OK)
	read := wire.AppendRequest(nil, 1, &zk.Request{Op: zk.OpGetData, Path: i.node})
	frames := bytes.Repeat(read, reads)
	switch i.dice.IntN(3) {
	case 0:
		write := wire.AppendRequest(nil, 1, &zk.Request{Op: zk.OpDelete, Path: i.node + "/absent"})
		frames, mostAnswered = bytes.Repeat(append(bytes.Repeat(read, 20), write...), reads/20), fill+fill/20+40
	case 1:
		long := wire.AppendRequest(nil, 1, &zk.Request{Op: zk.OpGetData, Path: "/" + strings.Repeat("a", longPath)})
		frames, mostQueued = append(bytes.Repeat(read, fill), bytes.Repeat(long, 700)...), fill+(1<<20+64<<10)/longPath
	}
	if _, err := i.conn.Write(frames); err != nil || i.scheduler.Sleep(ctx, i.config.Tick) != nil {
		i.over = true
	}
	if p := i.machines[i.config.ID-1].process; p != nil && p.node != nil {
		for _, c := range p.node.Connections() {
			i.require(c.Session != i.session || c.Answered <= mostAnswered && c.Queued <= mostQueued,
				"has answered %d requests of a client that does not read, and holds %d more", c.Answered, c.Queued)
		}
	}
	// Once the client reads again, the server must go on by itself.
	for range oneOf(i.dice, 0, 2*fill) {
		if _, err := wire.ReadFrame(i.replies, math.MaxInt32); err != nil {
			break
		}
	}
	i.over = true
}

// membership asks for changes that a stranger is refused for one reason after another. The last shows that the super user would not be.
func (i *inspection) membership() {
	read := func() member.List {
		reply := i.ask(zk.Request{Op: zk.OpGetData, Path: configNode}, zk.OK)
		list, _ := member.ParseList(string(reply.Data)) // nonsense has no members, and so is noticed
		i.require(int(reply.Stat.DataLength) == len(reply.Data) && list.Version == reply.Stat.Mzxid && (len(list.Members) > 0) == (i.config.Store.Config != ""),
			"shows the membership %q with %+v", reply.Data, reply.Stat)
		return list
	}
	if i.certifiedSuper() || i.retunes {
		return
	}
	before := read()
	everyone := strings.Trim(strings.ReplaceAll(fmt.Sprint(before.Voters()), " ", ","), "[]")
	type refusal struct {
		change *zk.Reconfig
		due    zk.Code
	}
	r := oneOf(i.dice,
		refusal{&zk.Reconfig{FromVersion: before.Version + 1}, zk.ErrBadVersion},
		refusal{&zk.Reconfig{FromVersion: zk.AnyConfig, Leaving: "x"}, zk.ErrMarshalling},
		refusal{&zk.Reconfig{FromVersion: zk.AnyConfig, Joining: "nonsense"}, zk.ErrBadArguments},
		refusal{&zk.Reconfig{FromVersion: zk.AnyConfig, Leaving: everyone}, zk.ErrBadArguments},
		refusal{&zk.Reconfig{FromVersion: zk.AnyConfig, Members: "server.99=absent:2888:3888;2181"}, zk.ErrNewConfigNoQuorum},
		refusal{&zk.Reconfig{FromVersion: before.Version}, zk.ErrNoAuth}, refusal{nil, zk.ErrNoAuth})
	if !i.config.Reconfig {
		r.due = zk.ErrReconfigDisabled
	}
	_, code := i.send(zk.Request{Op: zk.OpReconfig, Reconfig: r.change})
	// A refusal is applied after any change that the leader had proposed.
	after := read()
	i.require(code == r.due || after.Version != before.Version, "answered the reconfig %+v with %q, where %q was due", r.change, code.Error(), r.due.Error())
}
