package appcheck

import (
	"fmt"
	"path"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// retried takes a sequential create as the retry of any in the same place whose reply was lost, unless
// the session has looked for that node first. This one may then be another thread's.
func (s *session) retried(op *history.Op, r *zk.Request, made string) {
	for _, a := range s.attempts {
		if a.lost && a.retry == nil && a.request.Mode.IsSequential() && r.Mode.IsSequential() && a.parent() == path.Dir(made) &&
			!a.inspected && (!a.listed || a.request.Path == r.Path) {
			a.retry, a.second = op, made
		}
	}
}

func (a *attempt) orphaned() bool {
	return a.retry != nil && a.node != nil && a.node.stands() && !a.flagged
}

func (o *Observer) ageOrphans(s *session, elapsed time.Duration) {
	for _, a := range s.attempts {
		if !a.orphaned() || s.replica.stopped || a.retry.Return == o.now {
			continue
		}
		if a.age += elapsed; a.age >= Grace {
			a.flagged = true
			o.flag(checker.Violation{Rule: orphanedNode, Ops: []int{a.op.ID, a.retry.ID}},
				fmt.Sprintf("Replica %s retried a sequential create, and left a node that it does not know it owns: %s.", s.replica.name, a.node.path),
				fmt.Sprintf("Nothing about its create at %s: that committed, but the connection closed before the reply.", moment(a.op.Call)),
				fmt.Sprintf("It made %s at %s, on the same session. It never deleted the first node, which stays for as long as that session does.",
					a.second, moment(a.retry.Call)))
		}
	}
}
