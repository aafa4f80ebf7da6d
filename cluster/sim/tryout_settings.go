package sim

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

// The tryouts of settings that a run's own clients could not work under.

func (t *tryout) drawSettings() {
	d := t.dice
	switches := store.Options{SkipACL: d.percent(30), ExtendedTypes: d.percent(60), EnforceQuota: d.percent(70), SASL: d.percent(60), X509: d.percent(50)}
	required, standalone := oneOf(d, nil, nil, []string{"digest"}, []string{"sasl"}), len(t.machines) == 1 && d.percent(50)
	t.configure(func(c *server.Config) {
		c.Store.SkipACL, c.Store.ExtendedTypes, c.Store.EnforceQuota = switches.SkipACL, switches.ExtendedTypes, switches.EnforceQuota
		c.Store.SASL, c.Store.X509 = switches.SASL || slices.Contains(required, "sasl"), switches.X509
		c.RequiredSchemes, c.Reconfig, c.ReapInterval = required, standalone, tryoutTick/10
		if c.Store.SASL {
			c.SASL.Passwords = map[string]string{"inspector": inspectorsPassword}
		}
	})
}

func (t *tryout) trySettings() {
	for visit := 0; visit < 12 && t.rule == ""; visit++ {
		i := t.inspection(oneOf(t.dice, t.all()...), visit)
		story := oneOf(t.dice, i.switches, i.reach, func() { i.lifetime(t) })
		// A leader judges by what it has applied, and a follower may answer before that.
		if t.machines[i.config.ID-1].process.leads() && t.dice.percent(30) {
			story = i.quota
		}
		if t.dice.percent(5) {
			story = i.greed
		}
		i.visit(t.ctx, func() {
			i.logInAsRequired()
			story()
		})
	}
}

// logInAsRequired sometimes does not, or proves the wrong thing, and must then be turned away.
func (i *inspection) logInAsRequired() {
	if len(i.config.RequiredSchemes) == 0 {
		return
	}
	scheme := oneOf(i.dice, i.config.RequiredSchemes[0], i.config.RequiredSchemes[0], i.config.RequiredSchemes[0], "digest", "ip")
	if scheme != "sasl" {
		i.ask(zk.Request{Op: zk.OpAuth, Path: scheme, Data: []byte("ann:a")}, zk.OK)
	} else {
		challenge, password, due := i.ask(zk.Request{Op: zk.OpSASL, Data: []byte{}}, zk.OK).Data, inspectorsPassword, zk.OK
		if i.dice.percent(20) {
			password, due = "wrong", zk.ErrSessionClosedRequireAuth
		}
		if i.ask(zk.Request{Op: zk.OpSASL, Data: saslResponse(challenge, "inspector", password)}, due); due != zk.OK {
			i.requireHangUp()
		}
	}
	if scheme != i.config.RequiredSchemes[0] {
		i.ask(oneOf(i.dice, creation(i.node, nil), zk.Request{Op: zk.OpGetData, Path: "/"}, zk.Request{Op: zk.OpSync, Path: "/"}), zk.ErrSessionClosedRequireAuth)
		i.requireHangUp()
	}
}

func either(condition bool, then, otherwise zk.Code) zk.Code {
	if condition {
		return then
	}
	return otherwise
}

func (i *inspection) switches() {
	on := i.config.Store
	i.ask(tried(i.create(grant("sasl", "ann"))), either(on.SASL, allowed, zk.ErrInvalidACL))
	i.ask(tried(i.create(grant("x509", "CN=ann"))), either(on.X509, allowed, zk.ErrInvalidACL))
	i.ask(tried(zk.Request{Op: zk.OpCreateTTL, Path: i.node, ACL: zk.OpenACL(), Mode: zk.PersistentTTL, TTL: 1}), either(on.ExtendedTypes, allowed, zk.ErrUnimplemented))
	i.ask(zk.Request{Op: zk.OpReconfig, Reconfig: &zk.Reconfig{FromVersion: zk.AnyConfig, Leaving: "1"}}, either(i.config.Reconfig, zk.ErrUnimplemented, zk.ErrReconfigDisabled))
	i.ask(i.create(grant("digest", "bob:x")), zk.OK)
	i.requireAccess(on.SkipACL)
	if !on.SASL {
		i.require(i.ask(zk.Request{Op: zk.OpSASL, Data: []byte{}}, zk.OK).Data == nil, "has no users, and began a login")
	}
}

// quota goes up to a hard limit, and one past it.
func (i *inspection) quota() {
	const limit = 3
	key, quota := oneOf(i.dice, "countHardLimit", "byteHardLimit"), "/zookeeper/quota"+i.node
	limits := fmt.Appendf(nil, "count=1,bytes=1,junk=x,%s=%d", key, limit)
	i.ask(zk.Request{Op: zk.OpMulti, Ops: []zk.Request{
		creation(i.node, []byte("x")), creation(quota, nil), creation(quota+"/zookeeper_limits", limits), creation(quota+"/zookeeper_stats", nil),
	}}, zk.OK)
	used := 1
	for child := range limit {
		due := either(i.config.Store.EnforceQuota && used == limit, zk.ErrQuotaExceeded, zk.OK)
		if i.ask(creation(fmt.Sprint(i.node, "/", child), []byte("x")), due); due == zk.OK {
			used++
		}
	}
	grow := zk.Request{Op: zk.OpSetData, Path: i.node, Data: []byte("xx"), Version: zk.AnyVersion}
	i.ask(tried(grow), either(i.config.Store.EnforceQuota && key == "byteHardLimit", zk.ErrQuotaExceeded, allowed))
	// A limit that is already passed refuses only what would add to it.
	i.ask(zk.Request{Op: zk.OpSetData, Path: quota + "/zookeeper_limits", Data: []byte(key + "=0"), Version: zk.AnyVersion}, zk.OK)
	i.ask(tried(grow), either(i.config.Store.EnforceQuota && key == "byteHardLimit", zk.ErrQuotaExceeded, allowed))
	i.ask(tried(creation(i.node+"/empty", nil)), either(i.config.Store.EnforceQuota && key == "countHardLimit", zk.ErrQuotaExceeded, allowed))
	i.ask(zk.Request{Op: zk.OpDelete, Path: i.node + "/0", Version: zk.AnyVersion}, zk.OK)
	usage := string(i.ask(zk.Request{Op: zk.OpGetData, Path: quota + "/zookeeper_stats"}, zk.OK).Data)
	i.require(usage == fmt.Sprintf("count=%d,bytes=%[1]d", used-1), "gives the usage %q for %d nodes of one byte", usage, used-1)
}

// reach sets a recursive watch where a run's clients would drown in events, or on a name that only begins like another.
func (i *inspection) reach() {
	path := oneOf(i.dice, "/", "/", i.node, i.node[:len(i.node)-1])
	i.ask(zk.Request{Op: zk.OpAddWatch, Path: path, Kind: zk.WatchRecursive}, zk.OK)
	first := i.exchange(wire.AppendRequest(nil, 1, new(creation(i.node, nil))))
	heard := bytes.HasPrefix(first, []byte{0xff, 0xff, 0xff, 0xff})
	i.require(heard == (path == "/" || path == i.node), "is wrong about whether a recursive watch on %s covers %s", path, i.node)
	i.over = true
}

// greed asks in a few bytes for a reply of more than 32 MiB.
func (i *inspection) greed() {
	const size, most = 64 << 10, 32 << 20
	i.ask(creation(i.node, make([]byte, size)), zk.OK)
	i.ask(zk.Request{Op: zk.OpMultiRead, Ops: slices.Repeat([]zk.Request{{Op: zk.OpGetData, Path: i.node}}, most/size+1)}, zk.ErrBadArguments)
}

// lifetime shows what kind of node a request makes, by whether the leader reaps it. Opcode and mode can disagree.
func (i *inspection) lifetime(t *tryout) {
	type kind struct {
		op              zk.Op
		mode            zk.CreateMode
		ttl             int64
		inMulti, reaped bool
	}
	kinds := []kind{
		{op: zk.OpCreate, mode: zk.Container}, {op: zk.OpCreate2, mode: zk.Container}, {op: zk.OpCreate, mode: zk.Container, inMulti: true, reaped: true},
		{op: zk.OpCreateContainer, mode: zk.Container, reaped: true}, {op: zk.OpCreateContainer, mode: zk.Persistent, reaped: true},
		{op: zk.OpCreateTTL, mode: zk.Persistent, ttl: 1, inMulti: true},
	}
	if inMulti := i.dice.percent(50); i.config.Store.ExtendedTypes {
		kinds = append(kinds, kind{zk.OpCreateTTL, zk.PersistentTTL, 1, inMulti, true}, kind{zk.OpCreateTTL, zk.PersistentTTL, 10_000, inMulti, false})
	}
	k := oneOf(i.dice, kinds...)
	create := zk.Request{Op: k.op, Path: i.node, ACL: zk.OpenACL(), Mode: k.mode, TTL: k.ttl}
	if k.inMulti {
		create = zk.Request{Op: zk.OpMulti, Ops: []zk.Request{create}}
	}
	i.ask(create, zk.OK)
	if k.ttl == 0 {
		hadChild := i.dice.percent(80)
		if k.reaped = k.reaped && hadChild; hadChild {
			i.ask(zk.Request{Op: zk.OpMulti, Ops: []zk.Request{creation(i.node+"/x", nil), {Op: zk.OpDelete, Path: i.node + "/x", Version: zk.AnyVersion}}}, zk.OK)
		}
	}
	t.sleep(tryoutTick)
	i.ask(zk.Request{Op: zk.OpExists, Path: i.node}, either(k.reaped, zk.ErrNoNode, zk.OK))
}
