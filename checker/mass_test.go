package checker

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

// sweep has two in three of so many nodes go in one run of zxids, in no order. Each has a session of its own, or is an empty container.
func sweep(a *actor, count int, parents []string, expire bool) (gone []string) {
	a.Header.Simulated = false // they go regardless of time
	for _, parent := range parents {
		a.do(create(parent, "", zk.Persistent))
	}
	paths, owners := make([]string, count), make([]*actor, count)
	for i := range paths {
		if paths[i] = fmt.Sprint(parents[i%len(parents)], "/n", i); expire {
			owners[i] = a.connect(1)
			owners[i].do(create(paths[i], "", zk.Ephemeral))
			continue
		}
		a.do(zk.Request{Op: zk.OpCreateContainer, Path: paths[i], Mode: zk.Container, ACL: zk.OpenACL()})
		a.do(multi(create(paths[i]+"/x", "", zk.Persistent), remove(paths[i]+"/x")))
	}
	for _, i := range rand.New(rand.NewPCG(1, 4)).Perm(count)[:count*2/3] {
		if gone = append(gone, paths[i]); expire {
			owners[i].expire()
		} else {
			a.commit(func(t naiveTree) bool { t.remove(paths[i], a.zxid); return true })
		}
	}
	return gone
}

func TestTheSearchFinishesWhenHundredsOfNodesGoTogether(t *testing.T) {
	for look, seen := range map[string]func(b *actor, parent string){
		"listing": func(b *actor, parent string) { b.do(list(parent)) },
		"count, and a listing after the next change": func(b *actor, parent string) {
			b.do(exists(parent))
			b.do(create(parent+"/later", "", zk.Persistent))
		},
		"listing after the next change": func(b *actor, parent string) { b.do(create(parent+"/later", "", zk.Persistent)) },
	} {
		for _, parents := range [][]string{{"/a/p"}, {"/a/p", "/a/q", "/a/r", "/b", "/c"}} {
			for _, expire := range []bool{false, true} {
				t.Run(fmt.Sprint(look, len(parents), expire), func(t *testing.T) {
					a, b := begin()
					sweep(a, 300, parents, expire)
					for _, parent := range parents {
						seen(b, parent)
					}
					report := Judge(a.history(), Options{})
					assert.Equal(t, Valid, report.Verdict, "%+v", report)
				})
			}
		}
	}
}

func TestASweepDoesNotExcuseANodeThatCouldNotGo(t *testing.T) {
	a, b := begin()
	a.do(create("/a/p", "", zk.Persistent))
	a.do(create("/a/p/stays", "", zk.Persistent))
	sweep(a, 300, []string{"/a/p"}, false)
	a.commit(func(t naiveTree) bool { t.remove("/a/p/stays", a.zxid); return true })
	b.do(list("/a/p"))
	report := Judge(a.history(), Options{})
	require.Equal(t, Invalid, report.Verdict, "%+v", report)
}
