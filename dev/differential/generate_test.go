package differential

import (
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

// generator draws requests over a tree small enough that they often meet.
type generator struct {
	*rand.Rand
	// created holds the paths of some recent creates.
	created []string
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) goodPath() string {
	if len(g.created) > 0 && g.oneIn(2) {
		return pick(g, g.created...)
	}
	if g.oneIn(15) {
		return pick(g, "/", "/", "/zookeeper", "/zookeeper/a", "/é", "/a/..b", "/a b")
	}
	path := ""
	for range pick(g, 1, 1, 1, 2, 2, 3) {
		path += pick(g, "/a", "/a", "/b", "/ab")
	}
	return path
}

func (g *generator) path() string {
	if g.oneIn(15) {
		return pick(g, "", " ", "a", "a/b", "/a/", "//", "//a", "/a//b", "/.", "/a/..", "/a/./b", "/a\x00", "/\x1f", "/\u007f",
			"/\u009f", "/\u00a0", "/\ud7ff", "/\uf8ff", "/\uf900", "/\uffef", "/\ufff0", "/😀", "/\xff", "/zookeeper/")
	}
	return g.goodPath()
}

func (g *generator) data() []byte {
	return pick(g, nil, []byte{}, []byte("x"), []byte("\x00\xff"), []byte(strings.Repeat("v", g.IntN(20))))
}

func (g *generator) version() int32 { return pick[int32](g, -1, -1, -1, -1, 0, 0, 1, 2, -2) }

var credentials = []string{"alice:a", "alice:wrong", "bob:b", "nocolon", "", "a:b:c"}

func (g *generator) acl() (acl []zk.ACL) {
	if !g.oneIn(4) {
		return zk.OpenACL()
	}
	for range pick(g, 0, 1, 1, 1, 2, 2, 3, 4) {
		id := pick(g, [2]string{"world", "anyone"}, [2]string{"world", "anyone"}, [2]string{"auth", ""}, [2]string{"auth", "ignored"},
			[2]string{"digest", store.Digest([]byte(pick(g, credentials...)))},
			[2]string{"sasl", pick(g, "ann", "ann", "ben", "super", "ann/host@REALM", "a@b@c")},
			[2]string{"ip", pick(g, "127.0.0.1", "127.0.0.2", "127.0.0.0/8", "126.0.0.0/7", "127.0.0.128/25", "10.0.0.0/0", "127.00.0.+1")})
		if g.oneIn(12) {
			id = pick(g, [2]string{"world", "nobody"}, [2]string{pick(g, "super", "sasl", "x509", "", "World"), "anyone"},
				[2]string{"digest", pick(g, "", "user", "user:", ":hash", "a:b:c", "a:b::", "a::b")},
				[2]string{"ip", pick(g, "", "localhost", "127.0.0", "127.0.0.256", "127.0.0.1/33", "127.0.0.1/-1", "127.0.0.1/", "1.2.3.4/8/8")})
		}
		acl = append(acl, zk.ACL{Perms: pick(g, zk.PermAll, zk.PermAll, zk.Perm(g.IntN(32)), 1<<g.IntN(7), -1), Scheme: id[0], ID: id[1]})
		if g.oneIn(10) {
			acl = append(acl, acl[0])
		}
	}
	return acl
}

func (g *generator) create(inMulti bool) zk.Request {
	r := zk.Request{Op: pick(g, zk.OpCreate, zk.OpCreate2), Mode: pick[zk.CreateMode](g, 0, 0, 0, 0, 1, 2, 3), Path: g.path(), Data: g.data(), ACL: g.acl()}
	if slices.Contains(g.created, r.Path) && !g.oneIn(4) {
		r.Path = strings.TrimSuffix(r.Path, "/") + pick(g, "/a", "/b", "/")
	}
	switch g.IntN(10) {
	case 0:
		r.Op, r.Mode = zk.OpCreateContainer, zk.Container
	case 1:
		r.Op, r.Mode, r.TTL = zk.OpCreateTTL, pick[zk.CreateMode](g, 5, 6), pick[int64](g, 1e9, 1e9, 1<<40-1, 1<<40, 0, -1)
	case 2: // an opcode and a mode that need not belong together
		r.Op, r.TTL = pick(g, zk.OpCreate, zk.OpCreate2, zk.OpCreateContainer, zk.OpCreateTTL), 1e9
		if r.Mode = zk.CreateMode(g.IntN(9) - 1); inMulti {
			r.Mode = zk.CreateMode(g.IntN(5))
		}
		if inMulti && r.Op == zk.OpCreateContainer { // in 3.8 the mode overrules it
			r.Mode = zk.Container
		}
	}
	return r
}

func (g *generator) multi() zk.Request {
	r := zk.Request{Op: zk.OpMulti}
	for range pick(g, 0, 1, 1, 2, 2, 3, 5) {
		step := zk.Request{Op: pick(g, zk.OpCreate, zk.OpDelete, zk.OpSetData, zk.OpCheck), Path: g.path(), Data: g.data(), Version: g.version()}
		if step.Op == zk.OpCreate {
			step = g.create(true)
		} else if len(r.Ops) > 0 && g.oneIn(2) {
			step.Path = pick(g, r.Ops...).Path
		}
		r.Ops = append(r.Ops, step)
	}
	if g.oneIn(30) {
		r.Ops = append(r.Ops, zk.Request{Op: pick(g, zk.OpGetData, zk.OpSetACL, zk.OpExists, zk.OpMulti), Path: "/a"})
	}
	return r
}

func (g *generator) multiRead() zk.Request {
	r := zk.Request{Op: zk.OpMultiRead}
	for range g.IntN(5) {
		r.Ops = append(r.Ops, zk.Request{Op: pick(g, zk.OpGetData, zk.OpGetChildren), Path: g.path(), Watch: g.oneIn(2)})
	}
	if g.oneIn(20) {
		r.Ops = append(r.Ops, zk.Request{Op: pick(g, zk.OpDelete, zk.OpExists, zk.OpGetChildren2), Path: "/missing"})
	}
	return r
}

// watchStyle is the one way in which a client watches a path, since 3.8 cannot mix them. WatchData stands for the one-shots.
func watchStyle(client int, path string) zk.WatchKind {
	styles := []zk.WatchKind{zk.WatchData, zk.WatchData, zk.WatchData, zk.WatchPersistent, zk.WatchRecursive}
	return styles[(int(crc32.ChecksumIEEE([]byte(path))>>8)+client)%len(styles)]
}

func (g *generator) watchRequest(client int) zk.Request {
	r := zk.Request{Op: pick(g, zk.OpCheckWatches, zk.OpRemoveWatches), Path: g.goodPath(), Kind: zk.WatchAny}
	switch style := watchStyle(client, r.Path); {
	case g.oneIn(20):
		r.Op, r.Kind = pick(g, r.Op, zk.OpAddWatch), pick[zk.WatchKind](g, 0, 6, -1)
	case style == zk.WatchData:
		r.Kind = pick(g, zk.WatchChildren, zk.WatchData, zk.WatchAny)
	case !g.oneIn(3):
		r.Op, r.Kind = zk.OpAddWatch, style
	}
	return r
}

func (g *generator) setWatches(client int, last zk.Zxid) zk.Request {
	w := &zk.WatchSet{Since: max(0, last-zk.Zxid(g.IntN(60)))}
	for range g.IntN(8) {
		path := g.goodPath()
		list := map[zk.WatchKind]*[]string{
			zk.WatchData: pick(g, &w.Data, &w.Exist, &w.Children), zk.WatchPersistent: &w.Persistent, zk.WatchRecursive: &w.Recursive,
		}[watchStyle(client, path)]
		*list = append(*list, path)
	}
	return zk.Request{Op: pick(g, zk.OpSetWatches, zk.OpSetWatches2), Watches: w}
}

func (g *generator) read(client int) zk.Request {
	r := zk.Request{Path: g.path(), Op: pick(g, zk.OpExists, zk.OpExists, zk.OpGetData, zk.OpGetData, zk.OpGetChildren,
		zk.OpGetChildren2, zk.OpGetACL, zk.OpGetAllChildrenNumber, zk.OpGetEphemerals)}
	if r.Op != zk.OpGetEphemerals && g.oneIn(40) {
		r.Path = pick(g, "/zookeeper/config", "/zookeeper/quota")
	}
	// A watch on the empty path never fires, and in zabd a null path would remove it.
	r.Watch = watchStyle(client, r.Path) == zk.WatchData && r.Path != "" && !g.oneIn(3)
	return r
}

// request draws a request that leaves the connection open.
func (g *generator) request(client int, last zk.Zxid) request {
	var r request
	switch choice := g.IntN(100); {
	case choice < 18:
		r.Request = g.create(false)
	case choice < 40:
		r.Request = zk.Request{Op: pick(g, zk.OpDelete, zk.OpDelete, zk.OpSetData, zk.OpSetData, zk.OpSetACL), Path: g.path(), Version: g.version()}
		r.Data, r.ACL = g.data(), g.acl()
	case choice < 50:
		r.Request = g.multi()
	case choice < 53:
		r.Request = g.multiRead()
	case choice < 63:
		r.Request = g.watchRequest(client)
	case choice < 65:
		r.Request = g.setWatches(client, last)
	case choice < 68:
		r.Request = zk.Request{Op: pick(g, zk.OpSync, zk.OpPing, zk.OpWhoAmI, zk.OpReconfig), Path: pick(g, g.goodPath(), "", "a/")}
	default:
		r.Request = g.read(client)
	}
	if g.oneIn(60) {
		r.Cut = 1 + g.IntN(30)
	} else if g.oneIn(60) && mayBeNull(r.Request) {
		r.Path, r.Null = "", true
	}
	return r
}

// mayBeNull reports whether a request has a path, and zabd answers as Apache does when that is null.
func mayBeNull(r zk.Request) bool {
	if r.Op.IsCreate() {
		return r.Op != zk.OpCreateTTL && r.Mode >= zk.Persistent && r.Mode <= zk.Container
	}
	return r.Path != "" && !slices.Contains([]zk.Op{zk.OpSync, zk.OpAddWatch, zk.OpPing, zk.OpWhoAmI, zk.OpReconfig}, r.Op)
}

// quotaRequest sets, changes, reads or removes a quota. Apache fails on data that it cannot parse, so all is well formed.
func (g *generator) quotaRequest() request {
	dir := "/zookeeper/quota" + pick(g, "/a", "/a", "/a/b", "/b")
	limits := pick(g, "count=2,bytes=5", "count=-1,bytes=-1=;byteHardLimit=25;countHardLimit=4", "count=1,bytes=-1=;countHardLimit=2", "count=-1,bytes=-1=;byteHardLimit=10")
	r := pick(g,
		zk.Request{Path: dir},
		zk.Request{Path: dir + "/zookeeper_limits", Data: []byte(limits)},
		zk.Request{Path: dir + "/zookeeper_stats", Data: []byte("count=0,bytes=0")})
	r.Op, r.Version, r.ACL = pick(g, zk.OpCreate2, zk.OpCreate2, zk.OpCreate2, zk.OpGetData, zk.OpGetData, zk.OpSetData, zk.OpDelete), zk.AnyVersion, zk.OpenACL()
	return plain(r)
}
