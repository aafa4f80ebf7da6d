package differential

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

const superCredential = "super:secret"

// pair does everything to both servers, and fails the test at the first difference.
type pair struct {
	t            *testing.T
	zabd, apache *server
	// recent is the last few steps, to show with a difference.
	recent []string
	// seen counts opcodes, error codes and events by name.
	seen       map[string]int
	operations int
	lastZxid   zk.Zxid
}

// startPair takes more settings as keys and values in turn.
func startPair(t *testing.T, reapEvery time.Duration, more ...string) *pair {
	interval := strconv.FormatInt(reapEvery.Milliseconds(), 10)
	options := loopback.Options{Nodes: 1, Config: map[string]string{
		"extendedTypesEnabled": "true", "enforceQuota": "true", "forceSync": "no", "maxClientCnxns": "0",
		"DigestAuthenticationProvider.superDigest": store.Digest([]byte(superCredential)),
		"znode.container.checkIntervalMs":          interval,
		// No session may expire, however slow the machine.
		"minSessionTimeout": "600000", "maxSessionTimeout": "900000",
	}}
	maps.Copy(options.Config, saslSettings(t))
	for setting := range slices.Chunk(more, 2) {
		options.Config[setting[0]] = setting[1]
	}
	// Apache's cache of replies misses changes to a quota's usage that keep its length.
	apache := ensemble.Apache(t, options, "-Dznode.container.checkIntervalMs="+interval, "-Dzookeeper.maxResponseCacheSize=0",
		"-D"+jaasKey+"="+options.Config[jaasKey])
	zabd := ensemble.Zabd(t, options)
	return &pair{t: t, zabd: newServer(t, zabd.Addresses()[0]), apache: newServer(t, apache.Addresses()[0]), seen: map[string]int{}}
}

func (p *pair) compare(step string, zabd, apache []heard) {
	ours, theirs := show(zabd), show(apache)
	if ours != theirs {
		for len(zabd) > 0 && len(apache) > 0 && show(zabd[0]) == show(apache[0]) {
			zabd, apache = zabd[1:], apache[1:]
		}
		p.t.Fatalf("the servers differ after %d operations\n%s\nand then %s\nzabd:   %s\nApache: %s",
			p.operations, strings.Join(p.recent, "\n"), step, show(zabd), show(apache))
	}
	p.recent = append(p.recent[max(0, len(p.recent)-10):], step+"\n    "+ours)
	for _, h := range zabd {
		if h.Event != nil {
			p.seen[h.Event.Type.String()]++
		} else if h.Reply != nil {
			p.seen[h.Reply.Op.String()]++
			p.seen[h.Reply.Err.Error()]++
			p.lastZxid = max(p.lastZxid, h.Reply.Zxid)
		}
	}
}

// connect reports whether the client has a session.
func (p *pair) connect(id int, h handshake) bool {
	zabd := p.zabd.connect(id, h)
	p.compare(fmt.Sprintf("client %d connects: %+v", id, h), zabd, p.apache.connect(id, h))
	return !zabd[0].Closed && zabd[0].Handshake.Session != 0
}

// send returns the replies, which are too few if the servers closed the connection.
func (p *pair) send(id int, requests ...request) []*zk.Reply {
	return p.exchange(id, requests, func([]heard) {})
}

func (p *pair) exchange(id int, requests []request, arrange func([]heard)) (replies []*zk.Reply) {
	ours, theirs := slices.Clone(requests), slices.Clone(requests)
	for i, r := range requests {
		if r.Watches != nil {
			watches := *r.Watches
			watches.Since = p.zabd.zxid(watches.Since)
			ours[i].Watches = &watches
		}
	}
	zabd := p.zabd.exchange(id, ours)
	for _, h := range zabd {
		if h.Reply != nil {
			askAs38(&theirs[len(replies)], h.Reply)
			replies = append(replies, h.Reply)
		}
	}
	apache := p.apache.exchange(id, theirs)
	for _, side := range [][]heard{zabd, apache} {
		hearAs38(requests, side)
		arrange(side)
	}
	p.compare(fmt.Sprintf("client %d sends %s", id, show(requests)), zabd, apache)
	return replies
}

// awaitClose checks that both servers close a client's connection, and say no more on it.
func (p *pair) awaitClose(id int) {
	for _, s := range []*server{p.zabd, p.apache} {
		require.Nil(p.t, s.read(s.clients[id]), "%s keeps the connection open", s.address)
	}
}

// askAs38 replaces a request that 3.8 answers otherwise than 3.9 with one that must get zabd's answer there.
func askAs38(r *request, zabd *zk.Reply) {
	switch {
	case r.Op == zk.OpExists && zabd.Err == zk.ErrNoAuth: // 3.8 checks no ACL
		r.Op = zk.OpGetData
	case r.Op == zk.OpCheckWatches && zabd.Err == zk.ErrNoWatcher: // 3.8 counts other connections' watches
		r.Op = zk.OpRemoveWatches
	case wire.IsCutShort(r.Op, r.frame(0)[wire.LengthSize:]): // 3.8 spends a zxid on a write that it cannot read
		*r = request{Request: zk.Request{Op: zk.OpGetData}, Cut: 1}
	}
}

// hearAs38 removes what 3.9 added to events and to a multi's results, and undoes askAs38.
func hearAs38(requests []request, all []heard) {
	for _, h := range all {
		if h.Event != nil {
			h.Event.Zxid = zk.NoZxid
		}
		if h.Reply == nil {
			continue
		}
		r := requests[0]
		h.Reply.Op, requests = r.Op, requests[1:]
		for i, result := range h.Reply.Results {
			if i < len(r.Ops) && r.Ops[i].Op == zk.OpCreate2 && r.Ops[i].Mode < zk.Container && result.Op == zk.OpCreate2 {
				h.Reply.Results[i] = zk.Reply{Op: zk.OpCreate, Path: result.Path}
			}
		}
	}
}

// sortEvents is for the events of a session's end, whose ephemerals go in no set order.
func sortEvents(all []heard) {
	slices.SortFunc(all[:len(all)-1], func(a, b heard) int { return cmp.Compare(show(a), show(b)) })
}

func plain(r zk.Request) request { return request{Request: r} }

var ping = plain(zk.Request{Op: zk.OpPing})

func auth(scheme, credential string) request {
	return plain(zk.Request{Op: zk.OpAuth, Path: scheme, Data: []byte(credential)})
}
