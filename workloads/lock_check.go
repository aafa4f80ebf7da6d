package workloads

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

var (
	lockCheck = contestRules{
		twoHolders:  checker.Rule{Name: "two-holders", Promise: "A client is granted a lock only at a point in the order of commits where its own node exists and nobody else holds the lock, except readers among readers."},
		overtaken:   checker.Rule{Name: "overtaken", Promise: "A queued lock is granted first come, first served: nobody passes a waiting writer, and a writer passes nobody."},
		keptWaiting: checker.Rule{Name: "kept-waiting", Promise: "A client waits only for those ahead of it, and a reader only for writers: readers share."},
		staleToken:  checker.Rule{Name: "stale-token", Promise: "The fencing tokens of guarded writes never fall in the order of commits."},
		stuck:       checker.Rule{Name: "waiter-stuck", Promise: "Once faults are healed, a released or dead holder's lock is freed and every waiter gets its turn."},
	}.check("locks", "lock", "fair-lock", "rwlock")

	electionCheck = contestRules{
		twoHolders:  checker.Rule{Name: "two-elected", Promise: "A candidate leads only at a point in the order of commits where its own node exists and no other leader's does."},
		overtaken:   checker.Rule{Name: "elected-out-of-turn", Promise: "Candidates lead in the order in which they stood."},
		keptWaiting: checker.Rule{Name: "candidate-kept-waiting", Promise: "A candidate waits only for those that stood before it."},
		staleToken:  checker.Rule{Name: "deposed-write", Promise: "No guarded write of a leader commits after one of its successor's."},
		stuck:       checker.Rule{Name: "no-successor", Promise: "Once faults are healed, a leader that resigns or dies is followed by the next candidate."},
	}.check("election", "election")
)

// contestRules are the promises of a hold that clients compete for, in the words of a lock or of an election.
type contestRules struct {
	twoHolders, overtaken, keptWaiting, staleToken, stuck checker.Rule
}

func (rules contestRules) check(name string, kinds ...string) checker.Check {
	all := []checker.Rule{rules.twoHolders, rules.overtaken, rules.keptWaiting, rules.staleToken, rules.stuck}
	return noteCheck(name, all, kinds, "grants", func(c *noteCase) {
		grants := c.notesOf(noteGranted)
		grantedAt := make(map[string]zk.Zxid, len(grants))
		for _, grant := range grants {
			grantedAt[grant.Path] = grant.Zxid
		}
		for _, grant := range grants {
			c.covered++
			rules.judgeGrant(c, grant, grantedAt)
		}
		rules.judgeWaits(c, grants)
		rules.judgeTokens(c)
		for _, note := range c.notesOf(noteStuck) {
			c.late(rules.stuck, note, "client %d was still waiting for %s long after the faults were healed", note.Client.ID, note.Path)
		}
	})
}

func (rules contestRules) judgeGrant(c *noteCase, grant history.Note, grantedAt map[string]zk.Zxid) {
	lock := c.root + lockNode
	if grant.Path == lock {
		node, exists := c.Node(lock, grant.Zxid)
		if !exists || node.Stat.EphemeralOwner != grant.Session || int64(node.Stat.Czxid) != grant.Number {
			c.flag(rules.twoHolders, grant, "client %d took %s at zxid %v, when the node there was not the one that it had created", grant.Client.ID, lock, grant.Zxid)
		}
		return
	}
	queue, own := c.Children(lock, grant.Zxid), path.Base(grant.Path)
	if !slices.Contains(queue, own) {
		c.flag(rules.twoHolders, grant, "client %d took its turn at zxid %v, when its node %s did not exist", grant.Client.ID, grant.Zxid, grant.Path)
		return
	}
	for _, rival := range inTheWay(queue, own) {
		if since, granted := grantedAt[lock+"/"+rival]; granted && since <= grant.Zxid {
			c.flag(rules.twoHolders, grant, "client %d took its turn with %s at zxid %v, while %s still had its own", grant.Client.ID, own, grant.Zxid, rival)
		} else {
			c.flag(rules.overtaken, grant, "client %d took its turn with %s at zxid %v, while %s was waiting ahead of it", grant.Client.ID, own, grant.Zxid, rival)
		}
	}
}

// judgeWaits finds clients that waited for a node that was not in their way: waiting is watching it.
func (rules contestRules) judgeWaits(c *noteCase, grants []history.Note) {
	h, queue := c.History, c.root+lockNode+"/"
	watches := map[zk.SessionID][]*history.Op{}
	for i := range h.Ops {
		if op := &h.Ops[i]; op.Outcome == history.OK && op.Request.Watch && strings.HasPrefix(op.Request.Path, queue) {
			session := h.Conns[op.Conn].Session
			watches[session] = append(watches[session], op)
		}
	}
	for _, grant := range grants {
		own, rest := path.Base(grant.Path), watches[grant.Session]
		for ; len(rest) > 0 && rest[0].Reply.Zxid < grant.Zxid; rest = rest[1:] {
			awaited := path.Base(rest[0].Request.Path)
			if int64(rest[0].Reply.Zxid) >= grant.Number && len(inTheWay([]string{awaited}, own)) == 0 {
				c.flag(rules.keptWaiting, grant, "client %d, with %s, waited for %s, which was not in its way", grant.Client.ID, own, awaited)
			}
		}
		watches[grant.Session] = rest
	}
}

func (rules contestRules) judgeTokens(c *noteCase) {
	writes := c.notesOf(noteFenced)
	slices.SortStableFunc(writes, func(a, b history.Note) int { return cmp.Compare(a.Zxid, b.Zxid) })
	for i := 1; i < len(writes); i++ {
		if before, write := writes[i-1], writes[i]; write.Number < before.Number {
			c.flag(rules.staleToken, write, "client %d wrote %s with token %v, after client %d had written it with token %v",
				write.Client.ID, write.Path, zk.Zxid(write.Number), before.Client.ID, zk.Zxid(before.Number))
		}
	}
}

// inTheWay returns the nodes that came before own, and that it cannot share with.
func inTheWay(queue []string, own string) []string {
	var rivals []string
	for _, name := range queue {
		if arrival(name) < arrival(own) && (!isReader(own) || !isReader(name)) {
			rivals = append(rivals, name)
		}
	}
	return rivals
}

// arrival is a sequential node's number, whose fixed width makes it compare as text.
func arrival(name string) string { return name[strings.LastIndexByte(name, '-')+1:] }

func isReader(name string) bool { return strings.Contains(name, "-R-") }
