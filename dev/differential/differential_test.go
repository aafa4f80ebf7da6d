package differential

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zabotage/zabotage/zk"
)

var (
	operations = flag.Int("operations", 8000, "how many random requests to send")
	seed       = flag.Uint64("seed", 1, "the seed of the requests")
)

const (
	// Client 0 is the super user, who also clears the tree between rounds.
	clients         = 5
	roundOperations = 500
)

// run is one seeded conversation with both servers.
type run struct {
	*pair
	g *generator
}

func TestRandomRequests(t *testing.T) {
	r := run{startPair(t, 24*time.Hour), &generator{Rand: rand.New(rand.NewPCG(*seed, 0))}}
	for id := range clients {
		r.open(id)
	}
	for round := 1; r.operations < *operations; round++ {
		for r.operations < round*roundOperations {
			r.step(round%3 == 0)
		}
		r.clear("/")
		r.g.created = nil
	}
	r.drain(func([]heard) {})

	t.Logf("seed %d: no difference in %d random operations; with pings and clearing up: %v", *seed, r.operations, r.seen)
	for name := range strings.FieldsSeq(`create create2 createContainer createTTL delete exists getData setData getACL setACL
		getChildren getChildren2 sync ping multi multiRead reconfig checkWatches removeWatches auth setWatches setWatches2
		getEphemerals getAllChildrenNumber addWatch sasl whoAmI closeSession
		MarshallingError Unimplemented BadArguments NoNode NoAuth BadVersion NoChildrenForEphemerals NodeExists NotEmpty
		InvalidACL AuthFailed NoWatcher ReconfigDisabled QuotaExceeded
		NodeCreated NodeDeleted NodeDataChanged NodeChildrenChanged`) {
		assert.NotZero(t, r.seen[name], "the run never met %s", name)
	}
}

func (r run) step(withQuotas bool) {
	id := r.g.IntN(clients)
	r.operations++
	switch choice := r.g.IntN(400); {
	case choice < 2:
		r.closeSession(id)
	case choice < 4:
		r.send(id, ping)
		r.resume(id)
	case choice < 6:
		r.send(id, pick(r.g, auth(pick(r.g, "world", "sasl", "auth", "unknown", ""), "x"), plain(zk.Request{Op: pick[zk.Op](r.g, 10, 23, 999, -5)})))
		r.awaitClose(id)
		r.resume(id)
	case choice < 10:
		r.send(id, ping) // auth can overtake an event
		r.send(id, auth(pick(r.g, "digest", "digest", "ip"), pick(r.g, credentials...)))
	case choice < 11:
		r.send(id, ping)
		r.connect(id, handshake{Resume: true})
		assert.Equal(r.t, zk.ErrAuthFailed, r.logIn(id, pick(r.g, "ann", "stranger"), pick(r.g, "wrong", "")))
		r.awaitClose(id)
		r.resume(id)
	case choice < 70 && withQuotas:
		r.send(id, r.g.quotaRequest())
	default:
		// A quota is judged by what is applied, so with requests in flight its verdict is a race.
		r.burst(id, !withQuotas && r.g.oneIn(8))
	}
}

func (r run) burst(id int, pipelined bool) {
	requests := []request{r.g.request(id, r.lastZxid)}
	// While a setACL is in flight, Apache judges later writes by the old list.
	for pipelined && requests[len(requests)-1].Op != zk.OpSetACL && !r.g.oneIn(8) {
		requests = append(requests, r.g.request(id, r.lastZxid))
		r.operations++
	}
	replies := r.send(id, requests...)
	assert.Len(r.t, replies, len(requests), "the connection stays open")
	for _, reply := range replies {
		if reply.Op.IsCreate() && reply.Err == zk.OK {
			r.g.created = append(r.g.created[max(0, len(r.g.created)-7):], reply.Path)
		}
	}
}

func (r run) open(id int) {
	r.connect(id, handshake{TimeoutMillis: pick[int32](r.g, -1, 0, 700_001, 1<<31-1), HasReadOnly: r.g.oneIn(2)})
	r.authenticate(id)
}

func (r run) authenticate(id int) {
	if id == 0 {
		r.send(id, auth("digest", superCredential))
	} else if r.g.oneIn(2) {
		r.send(id, auth("digest", pick(r.g, credentials...)))
	}
	if r.g.oneIn(2) {
		assert.Equal(r.t, zk.OK, r.logIn(id, pick(r.g, saslUsers...), saslPassword))
	}
}

func (r run) resume(id int) {
	if r.g.oneIn(3) {
		wrongPassword := r.g.oneIn(2)
		assert.False(r.t, r.connect(id, handshake{Resume: true, WrongPassword: wrongPassword, FromTheFuture: !wrongPassword}))
	}
	assert.True(r.t, r.connect(id, handshake{Resume: true, HasReadOnly: r.g.oneIn(2)}))
	r.authenticate(id)
	r.send(id, plain(r.g.setWatches(id, r.lastZxid)))
}

func (r run) closeSession(id int) {
	r.drain(func([]heard) {})
	r.exchange(id, []request{plain(zk.Request{Op: zk.OpCloseSession})}, sortEvents)
	r.awaitClose(id)
	r.drain(sortEvents)
	assert.False(r.t, r.connect(id, handshake{Resume: true}))
	r.open(id)
}

// drain compares the events that wait on every connection.
func (r run) drain(arrange func([]heard)) {
	for id := range clients {
		r.exchange(id, []request{ping}, arrange)
	}
}

// clear compares every node from path down, and deletes those that can be deleted.
func (r run) clear(path string) {
	on := func(op zk.Op) request { return plain(zk.Request{Op: op, Path: path, Version: zk.AnyVersion}) }
	for _, name := range r.send(0, on(zk.OpGetChildren2), on(zk.OpGetData), on(zk.OpGetACL))[0].Children {
		r.clear(strings.TrimSuffix(path, "/") + "/" + name)
	}
	r.send(0, on(zk.OpDelete))
	if path == "/" || path == "/zookeeper" {
		reopen := on(zk.OpSetACL)
		reopen.ACL = zk.OpenACL()
		r.send(0, reopen)
	}
}
