package account

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/zk"
)

// contest is the end of the life of a lock or an election, up to the violation.
type contest struct {
	grants []*history.Note
	// turns are the creates and deletes of its ephemeral nodes.
	turns []*history.Op
}

const maxGrants, maxTurns = 2, 5

// follow keeps a record that bears on the lock whose rule a violation breaks.
func (c *inquiry) follow(r history.Record) {
	if v := &c.violation; v.Check != "locks" && v.Check != "election" || r.At > v.At {
		return
	}
	root, _, _ := strings.Cut(strings.TrimPrefix(c.violation.Path, "/"), "/")
	within := func(path string) bool { return strings.HasPrefix(path, "/"+root+"/") }
	switch k := &c.contest; {
	case r.Note != nil && r.Note.Kind == "granted" && within(r.Note.Path):
		k.grants = append(k.grants[max(len(k.grants)-maxGrants+1, 0):], r.Note)
	case r.Type == history.ReplyRecord && isAcknowledged(r.Op) && within(r.Op.Request.Path) && (r.Op.Request.Op == zk.OpDelete || r.Op.Request.Op.IsCreate()):
		k.turns = append(k.turns[max(len(k.turns)-maxTurns+1, 0):], r.Op)
	}
}

// lock tells who last asked for a lock, got it and let it go, and what became of the holders' sessions.
func (c *inquiry) lock() *result.Account {
	if len(c.contest.grants) == 0 {
		return nil
	}
	var told chronicle
	for _, op := range c.contest.turns {
		verb := map[bool]string{true: "deleted", false: "created"}[op.Request.Op == zk.OpDelete]
		told.note(op.Return, "client %d %s %.100s, as zxid %v.", c.conns[op.Conn].Client.ID, verb, cmp.Or(op.Reply.Path, op.Request.Path), op.Reply.Zxid)
	}
	var nodes []int
	for i, grant := range c.contest.grants {
		told.note(grant.At, "client %d took its turn with %.100s, as of zxid %v.", grant.Client.ID, grant.Path, grant.Zxid)
		if !slices.ContainsFunc(c.contest.grants[:i], func(earlier *history.Note) bool { return earlier.Session == grant.Session }) {
			nodes = c.tellConnections(&told, grant.Session, grant.At)
		}
	}
	return told.story().account(c.violation.At, nodes...)
}
