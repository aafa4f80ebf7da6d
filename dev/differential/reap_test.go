package differential

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

// Containers and TTL nodes look like any other until they are reaped, at a time that no two servers share.
func TestTheSameNodesAreReaped(t *testing.T) {
	p := startPair(t, 100*time.Millisecond)
	zabd, apache := survivors(p.zabd), survivors(p.apache)
	assert.Equal(t, apache, zabd)
	assert.Contains(t, zabd, "create-4-multi=false")
	assert.NotContains(t, zabd, "create-4-multi=true")
}

// survivors makes a node with each opcode and mode, has it lose a child, and lists those that are not reaped.
func survivors(s *server) []string {
	s.connect(0, handshake{})
	do := func(r zk.Request) *zk.Reply { return s.exchange(0, []request{plain(r)})[0].Reply }
	create := func(op zk.Op, mode zk.CreateMode, path string, ttl int64) zk.Request {
		return zk.Request{Op: op, Mode: mode, Path: path, TTL: ttl, ACL: zk.OpenACL()}
	}
	for _, op := range []zk.Op{zk.OpCreate, zk.OpCreate2, zk.OpCreateContainer, zk.OpCreateTTL} {
		for _, mode := range []zk.CreateMode{zk.Persistent, zk.Ephemeral, zk.Container} {
			for _, inMulti := range []bool{false, true} {
				if inMulti && op == zk.OpCreateContainer && mode != zk.Container {
					continue // in 3.8 the mode overrules the opcode
				}
				path := fmt.Sprintf("/%v-%d-multi=%v", op, mode, inMulti)
				r := create(op, mode, path, 1)
				if inMulti {
					r = zk.Request{Op: zk.OpMulti, Ops: []zk.Request{r}}
				}
				do(r)
				do(create(zk.OpCreate, zk.Persistent, path+"/child", 0))
				do(zk.Request{Op: zk.OpDelete, Path: path + "/child"})
			}
		}
	}
	do(create(zk.OpCreateContainer, zk.Container, "/never-used", 0))
	do(create(zk.OpCreateTTL, zk.PersistentTTL, "/long-lived", 1e9))
	do(zk.Request{Op: zk.OpMulti, Ops: []zk.Request{
		create(zk.OpCreateTTL, zk.PersistentTTL, "/parent", 1), create(zk.OpCreate, zk.Persistent, "/parent/child", 0),
	}})
	// The second of these goes only when a whole sweep has passed over the nodes above.
	for range 2 {
		require.Equal(s.t, zk.OK, do(create(zk.OpCreateTTL, zk.PersistentTTL, "/last", 1)).Err)
		for deadline := time.Now().Add(2 * time.Minute); do(zk.Request{Op: zk.OpExists, Path: "/last"}).Err == zk.OK; {
			require.True(s.t, time.Now().Before(deadline), "%s reaps nothing", s.address)
			time.Sleep(20 * time.Millisecond)
		}
	}
	return do(zk.Request{Op: zk.OpGetChildren, Path: "/"}).Children
}
