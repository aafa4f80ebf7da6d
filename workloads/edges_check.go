package workloads

import (
	"context"
	"slices"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// noteExpected follows a reply. Number is the answer that was due, and Values any data or user that it had to show.
const noteExpected = "expected"

var wrongAnswer = checker.Rule{Name: "wrong-answer", Promise: "Quotas, ACLs by address, identities and the rules for names work as ZooKeeper's manual says."}

// answer is a reply's code, or refused for any but OK.
type answer zk.Code

const accepted, refused answer = 0, 1

func (a answer) String() string {
	switch a {
	case accepted:
		return "success"
	case refused:
		return "a refusal"
	}
	return zk.Code(a).Error()
}

func (a answer) fits(reply *zk.Reply) bool {
	code := reply.Err
	if failed := slices.IndexFunc(reply.Results, func(step zk.Reply) bool { return step.Err != zk.OK }); failed >= 0 {
		code = reply.Results[failed].Err
	}
	return answer(code) == a || a == refused && code != zk.OK
}

// expect sends a request, and notes what it had to be answered with. It reports whether the story can go on.
func (c edgesClient) expect(ctx context.Context, request zk.Request, due answer, shown ...string) bool {
	reply := c.pipeline(ctx, request)[0].reply
	if reply == nil || slices.Contains([]zk.Code{zk.ErrSessionExpired, zk.ErrSessionMoved, zk.ErrThrottled}, reply.Err) {
		return false
	}
	if len(reply.Results) > 0 && slices.Contains([]zk.Code{zk.ErrSessionExpired, zk.ErrSessionMoved}, reply.Results[0].Err) {
		return false
	}
	c.Note(history.Note{Kind: noteExpected, Path: request.Path, Number: int64(due), Values: shown})
	return due.fits(reply)
}

// judgeAnswers compares each note with the reply that the history has before it.
func judgeAnswers(c *noteCase) noteJudge {
	last := map[history.Client]*history.Op{}
	return noteJudge{note: func(claim) {}, observe: func(r history.Record) {
		if r.Note == nil {
			if op := r.Op.Request.Op; op != zk.OpPing && r.Op.Outcome != history.Unknown {
				last[r.Conn.Client] = r.Op
			}
			return
		}
		op := last[r.Note.Client]
		if r.Note.Kind != noteExpected || op == nil {
			return
		}
		c.covered++
		note, due := claim{r.Note, []int{op.ID}}, answer(r.Note.Number)
		if !due.fits(&op.Reply) {
			c.flag(wrongAnswer, note, "client %d's %v of %q was answered with %v, where %v was due", note.Client.ID, op.Request.Op, op.Request.Path, answer(op.Reply.Err), due)
		}
		for _, text := range r.Note.Values {
			if string(op.Reply.Data) != text && !slices.ContainsFunc(op.Reply.Identities, func(id zk.Identity) bool { return id.ID == text }) {
				c.flag(wrongAnswer, note, "the answer to client %d's %v of %q does not show %q", note.Client.ID, op.Request.Op, op.Request.Path, text)
			}
		}
	}}
}
