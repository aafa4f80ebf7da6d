package workloads

import (
	"maps"
	"path"
	"slices"
	"sort"
	"strings"
	"time"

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
	return noteCheck(name, all, kinds, "grants", func(c *noteCase) noteJudge {
		j := &contestJudge{noteCase: c, contestRules: rules, grantedAt: map[string]zk.Zxid{}, waits: map[zk.SessionID][]wait{}}
		return noteJudge{observe: j.observe, note: j.note, settled: j.forget}
	})
}

// contestJudge follows one lock or election.
type contestJudge struct {
	*noteCase
	contestRules
	grantedAt map[string]zk.Zxid
	// waits are the watches that each session has set on the queue since its last grant.
	waits map[zk.SessionID][]wait
	// fenced are the latest guarded writes, in order of commit.
	fenced []claim
}

type wait struct {
	zxid    zk.Zxid
	at      time.Duration
	awaited string
}

func (j *contestJudge) observe(r history.Record) {
	switch op := r.Op; {
	case r.Note != nil && r.Note.Kind == noteGranted:
		j.grantedAt[r.Note.Path] = r.Note.Zxid
	case op != nil && op.Outcome == history.OK && op.Request.Watch && strings.HasPrefix(op.Request.Path, j.root+lockNode+"/"):
		j.waits[r.Conn.Session] = append(j.waits[r.Conn.Session], wait{op.Reply.Zxid, op.Return, path.Base(op.Request.Path)})
	}
}

func (j *contestJudge) note(note claim) {
	switch note.Kind {
	case noteGranted:
		j.covered++
		j.judgeGrant(note)
		j.judgeWaits(note)
	case noteFenced:
		j.judgeToken(note)
	case noteStuck:
		j.late(j.stuck, note, "client %d was still waiting for %s long after the faults were healed", note.Client.ID, note.Path)
	}
}

func (j *contestJudge) forget() {
	maps.DeleteFunc(j.grantedAt, func(node string, at zk.Zxid) bool {
		_, exists := j.Node(node, j.Since())
		return at < j.Since() && !exists
	})
	maps.DeleteFunc(j.waits, func(_ zk.SessionID, waits []wait) bool {
		return len(waits) == 0 || waits[len(waits)-1].at < j.Through()-time.Hour
	})
	old := sort.Search(len(j.fenced), func(i int) bool { return j.fenced[i].Zxid > j.Since() })
	j.fenced = slices.Delete(j.fenced, 0, max(old-1, 0))
}

func (j *contestJudge) judgeGrant(grant claim) {
	if grant.Zxid < j.Since() {
		j.tooOld(grant)
		return
	}
	lock := j.root + lockNode
	if grant.Path == lock {
		node, exists := j.Node(lock, grant.Zxid)
		if !exists || node.Stat.EphemeralOwner != grant.Session || int64(node.Stat.Czxid) != grant.Number {
			j.flag(j.twoHolders, grant, "client %d took %s at zxid %v, when the node there was not the one that it had created", grant.Client.ID, lock, grant.Zxid)
		}
		return
	}
	queue, own := j.Children(lock, grant.Zxid), path.Base(grant.Path)
	if !slices.Contains(queue, own) {
		j.flag(j.twoHolders, grant, "client %d took its turn at zxid %v, when its node %s did not exist", grant.Client.ID, grant.Zxid, grant.Path)
		return
	}
	for _, rival := range inTheWay(queue, own) {
		if since, granted := j.grantedAt[lock+"/"+rival]; granted && since <= grant.Zxid {
			j.flag(j.twoHolders, grant, "client %d took its turn with %s at zxid %v, while %s still had its own", grant.Client.ID, own, grant.Zxid, rival)
		} else {
			j.flag(j.overtaken, grant, "client %d took its turn with %s at zxid %v, while %s was waiting ahead of it", grant.Client.ID, own, grant.Zxid, rival)
		}
	}
}

// judgeWaits finds a client that waited for a node that was not in its way: waiting is watching it.
func (j *contestJudge) judgeWaits(grant claim) {
	own, rest := path.Base(grant.Path), j.waits[grant.Session]
	for ; len(rest) > 0 && rest[0].zxid < grant.Zxid; rest = rest[1:] {
		if awaited := rest[0].awaited; int64(rest[0].zxid) >= grant.Number && len(inTheWay([]string{awaited}, own)) == 0 {
			j.flag(j.keptWaiting, grant, "client %d, with %s, waited for %s, which was not in its way", grant.Client.ID, own, awaited)
		}
	}
	j.waits[grant.Session] = rest
}

// judgeToken holds a guarded write to its neighbours in the order of commits.
func (j *contestJudge) judgeToken(note claim) {
	at := sort.Search(len(j.fenced), func(i int) bool { return j.fenced[i].Zxid > note.Zxid })
	j.fenced = slices.Insert(j.fenced, at, note)
	for i := max(at, 1); i <= at+1 && i < len(j.fenced); i++ {
		if before, write := j.fenced[i-1], j.fenced[i]; write.Number < before.Number {
			j.flag(j.staleToken, write, "client %d wrote %s with token %v, after client %d had written it with token %v",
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
