package workloads

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

var bankKind = Kind{
	Name:        "bank",
	Description: "transfers between accounts by multi, with audits of the total",
	Clients:     4, Rate: 25, Needs: []zk.Op{zk.OpMulti},
	Unit:    history.Unit{Name: "transfer", Note: noteTransfer},
	Prepare: openAccounts,
	New:     stateless(runBank),
	Checks:  []checker.Check{noteCheck("bank", []checker.Rule{wrongTotal}, []string{"bank"}, "audits", judgeAudits)},
}

const (
	accountCount   = 5
	openingBalance = 100

	noteTotal    = "total"    // Number is the sum of the balances in one state of the tree
	noteTransfer = "transfer" // Number is the amount that a client was told it had moved
)

var wrongTotal = checker.Rule{Name: "wrong-total", Promise: "In every state that a client reads, the balances add up to what the accounts opened with."}

func account(root string, i int) string { return root + "/a" + strconv.Itoa(i) }

// An account's data is its balance, a space, and something that makes it unique.
func accountData(balance int64, unique []byte) []byte {
	return fmt.Appendf(nil, "%d %s", balance, unique)
}

// balance counts damaged data as nothing, which the next audit shows.
func balance(data []byte) int64 {
	digits, _, _ := bytes.Cut(data, []byte(" "))
	amount, _ := strconv.ParseInt(string(digits), 10, 64)
	return amount
}

func openAccounts(root string) []zk.Request {
	creates := make([]zk.Request, accountCount)
	for i := range creates {
		name := account(root, i)
		creates[i] = client.CreateRequest(name, accountData(openingBalance, []byte(name)), client.CreateOptions{})
	}
	return creates
}

func runBank(ctx context.Context, w *Worker) {
	for w.Next(ctx) {
		if w.oneIn(4) {
			w.audit(ctx)
		} else {
			w.transfer(ctx)
		}
	}
}

func (w *Worker) transfer(ctx context.Context) {
	order := w.Rand.Perm(accountCount)
	from, to := account(w.Root, order[0]), account(w.Root, order[1])
	reads := w.pipeline(ctx, get(from), get(to))
	if reads[0].err != nil || reads[1].err != nil {
		return
	}
	source, target := reads[0].reply, reads[1].reply
	amount := w.Rand.Int64N(max(balance(source.Data), 0) + 1)
	steps := []zk.Request{
		client.SetRequest(from, accountData(balance(source.Data)-amount, w.Payload()), source.Stat.Version),
		client.SetRequest(to, accountData(balance(target.Data)+amount, w.Payload()), target.Stat.Version),
	}
	var requests []zk.Request
	if w.oneIn(6) {
		// This is refused after its first step has passed, and must leave no trace, not even for the write behind it.
		requests = append(requests, multi(
			client.SetRequest(from, accountData(0, w.Payload()), source.Stat.Version),
			client.CheckRequest(from, source.Stat.Version),
		))
	} else if w.oneIn(4) {
		steps = append(steps, client.CheckRequest(from, source.Stat.Version+1)) // a step sees those before it
	}
	if w.pipeline(ctx, append(requests, multi(steps...))...)[len(requests)].err == nil {
		w.Note(history.Note{Kind: noteTransfer, Number: amount})
	}
}

// audit reads all the accounts: in one request, or in several that count if they name the same state.
func (w *Worker) audit(ctx context.Context) {
	reads := make([]zk.Request, accountCount)
	for i := range reads {
		reads[i] = get(account(w.Root, i))
	}
	if w.has(zk.OpMultiRead) && w.oneIn(2) {
		reads = []zk.Request{{Op: zk.OpMultiRead, Ops: reads}}
	}
	results := w.pipeline(ctx, reads...)
	var total int64
	for _, r := range results {
		if r.err != nil || r.reply.Zxid != results[0].reply.Zxid {
			return
		}
		total += balance(r.reply.Data)
		for i := range r.reply.Results {
			total += balance(r.reply.Results[i].Data)
		}
	}
	w.Note(history.Note{Kind: noteTotal, Path: w.Root, Number: total, Zxid: results[0].reply.Zxid})
}

func judgeAudits(c *noteCase) noteJudge {
	return noteJudge{note: func(note claim) {
		if note.Kind != noteTotal {
			return
		}
		c.covered++
		if want := int64(accountCount * openingBalance); note.Number != want {
			c.flag(wrongTotal, note, "client %d found a total of %d at zxid %v, and the accounts opened with %d", note.Client.ID, note.Number, note.Zxid, want)
		}
	}}
}
