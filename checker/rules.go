package checker

import (
	"slices"

	"github.com/zabotage/zabotage/checker/internal/checks"
	"github.com/zabotage/zabotage/checker/internal/timing"
	"github.com/zabotage/zabotage/history"
)

// The built-in checks.
const (
	linearizabilityCheck = "linearizability"
	durabilityCheck      = "durability"
	watchesCheck         = "watches"
	readsCheck           = "reads"
	sessionsCheck        = "sessions"
	framesCheck          = "frames"
	reapingCheck         = "reaping"
	serversCheck         = "servers"
	limitsCheck          = "limits"
	coverageCheck        = "coverage"
)

// The built-in rules.
const (
	outageTooLong   = "outage-too-long"
	recoveryTooSlow = "recovery-too-slow"
	sessionsLost    = "sessions-lost"

	notLinearizable   = checks.NotLinearizable
	zxidReused        = checks.ZxidReused
	appliedTwice      = checks.AppliedTwice
	tornMulti         = checks.TornMulti
	wrongPermission   = checks.WrongPermission
	staleSync         = checks.StaleSync
	staleFollowerSync = checks.StaleFollowerSync
	checkersDisagree  = checks.CheckersDisagree

	lostWrite      = checks.LostWrite
	lostRead       = checks.LostRead
	refusedApplied = checks.RefusedApplied
	diverged       = checks.Diverged

	missedEvent     = checks.MissedEvent
	lateEvent       = checks.LateEvent
	earlyEvent      = checks.EarlyEvent
	spuriousEvent   = checks.SpuriousEvent
	eventOrder      = checks.EventOrder
	forbiddenEvent  = checks.ForbiddenEvent
	wrongWatchReply = checks.WrongWatchReply

	wrongRead    = checks.WrongRead
	wrongStat    = checks.WrongStat
	phantomValue = checks.PhantomValue
	wentBack     = checks.WentBack
	clientOrder  = checks.ClientOrder

	writeAfterEnd     = checks.WriteAfterEnd
	resumedAfterEnd   = checks.ResumedAfterEnd
	ephemeralOutlived = checks.EphemeralOutlived
	ephemeralVanished = checks.EphemeralVanished
	earlyExpiry       = timing.EarlyExpiry
	lateExpiry        = timing.LateExpiry
	sessionMoved      = checks.SessionMoved
	sessionStolen     = checks.SessionStolen
	sessionReplaced   = "session-replaced"
	falseExpiry       = "false-expiry"

	malformedFrame = "malformed-frame"
	wrongError     = "wrong-error"

	twoLeaders = "two-leaders"
)

var builtInRules = []Rule{
	{notLinearizable, linearizabilityCheck, "Writes, and their refusals, take effect in one order that respects real time."},
	{zxidReused, linearizabilityCheck, "One zxid names one transaction."},
	{appliedTwice, linearizabilityCheck, "A write takes effect at most once."},
	{tornMulti, linearizabilityCheck, "A multi takes effect whole, at one zxid, or not at all."},
	{wrongPermission, linearizabilityCheck, "A request is refused for want of permission exactly when the ACL in force denies it."},
	{staleSync, linearizabilityCheck, "On a server that claims strict-sync, a read after a sync includes all that any client had seen before the sync."},
	{staleFollowerSync, linearizabilityCheck, "On a follower of the current leader, a read after a sync includes every write acknowledged before the sync."},
	{checkersDisagree, linearizabilityCheck, "The independent checks of the same operations reach the same verdict."},

	{lostWrite, durabilityCheck, "An acknowledged write survives any crashes."},
	{lostRead, durabilityCheck, "A change that a client has read survives any crashes."},
	{refusedApplied, durabilityCheck, "A refused write changes nothing."},
	{diverged, durabilityCheck, "Once faults are healed, all servers hold the same tree."},

	{missedEvent, watchesCheck, "A one-shot watch fires for the first matching change, a persistent one for each, and a restored one for what it missed."},
	{lateEvent, watchesCheck, "An event comes before any reply from a state that includes its change."},
	{earlyEvent, watchesCheck, "An event comes after the reply that set its watch."},
	{spuriousEvent, watchesCheck, "Every event has a watch and a committed change behind it."},
	{eventOrder, watchesCheck, "Events come in the order in which their changes committed."},
	{forbiddenEvent, watchesCheck, "On a server that claims exists-needs-read, only a client that may read a node hears of its changes."},
	{wrongWatchReply, watchesCheck, "On a server that claims independent-watches, checking or removing a watch finds it exactly when it is set."},

	{wrongRead, readsCheck, "A read returns the tree as it was after the transaction that its reply names."},
	{wrongStat, readsCheck, "A node's Stat follows from the changes made to it."},
	{phantomValue, readsCheck, "A read returns only data that some client wrote to that node."},
	{wentBack, readsCheck, "A session never sees an older state than it has seen before, on any server."},
	{clientOrder, readsCheck, "The requests of one connection run, and are answered, in the order sent."},

	{writeAfterEnd, sessionsCheck, "No write of a session succeeds once the session has ended."},
	{resumedAfterEnd, sessionsCheck, "A session that has ended cannot be resumed."},
	{ephemeralOutlived, sessionsCheck, "The transaction that ends a session deletes all its ephemeral nodes."},
	{ephemeralVanished, sessionsCheck, "An ephemeral node stays until it is deleted or its session ends."},
	{earlyExpiry, sessionsCheck, "A session in contact with a working quorum does not expire within its timeout."},
	{lateExpiry, sessionsCheck, "A healthy ensemble expires a silent session soon after its timeout."},
	{sessionMoved, sessionsCheck, "Once a session has moved to another server, its old connection cannot write."},
	{sessionStolen, sessionsCheck, "A session cannot be resumed with the wrong password."},
	{sessionReplaced, sessionsCheck, "A resume gets the session that it asked for, or is told that it has expired. A new session gets an id of its own."},
	{falseExpiry, sessionsCheck, "Once a session is told that it has expired, no write of it succeeds under the same leader."},

	{malformedFrame, framesCheck, "Every reply, event and handshake has the form that the protocol gives it, and every reply answers one request."},
	{wrongError, framesCheck, "A request is refused only with a code that can apply to it."},

	{timing.EarlyReaping, reapingCheck, "A TTL node stays for its TTL, and a container until it has had a child."},
	{timing.LateReaping, reapingCheck, "A healthy ensemble soon removes a container that has lost its last child, and a childless node whose TTL has run out."},

	{outageTooLong, limitsCheck, "Writes, and reads, are never down for longer than the scenario's limit."},
	{recoveryTooSlow, limitsCheck, "Once no fault is left, every server serves again within the scenario's limit."},
	{sessionsLost, limitsCheck, "No more sessions expire on clients that try to keep them than the scenario's limit."},

	{history.ServerDied, serversCheck, "A server does not exit unless it is told to, or its disk fails."},
	{history.NeverRecovered, serversCheck, "Once faults are healed, every server serves again, and acknowledges a write."},
	{timing.ServedWhileCutOff, serversCheck, "A server that is cut off from every quorum soon stops serving."},
	{history.CommandFailed, "command", "A command of the user's own, run beside the workloads, succeeds."},
	{twoLeaders, serversCheck, "An epoch has one leader."},
	// Only the simulator can see these.
	{"commits-differ", serversCheck, "All servers apply the same transactions in the same order."},
	{"trees-differ", serversCheck, "Servers that have applied the same transactions hold the same tree."},
	{"broken-promise", serversCheck, "What a server vouches for to its peers is on its disk, and it acknowledges no leader older than one that it has promised to follow."},
	{"no-quorum", serversCheck, "A commit, a new leadership and a confirmed sync each rest on a quorum."},
	{"commit-forgotten", serversCheck, "A new leader holds all that was committed."},
	{"damage-unnoticed", serversCheck, "A server refuses a damaged file, unless all that it lost is the end of its log."},
	{"miscounted", serversCheck, "The totals that a server reports agree with its own lists."},
	{"chore-neglected", serversCheck, "A server takes snapshots, purges and seals its log as it is set to, and closes files and silent connections."},
	{"left-waiting", serversCheck, "Servers that have nothing more to hear or to write have elected a leader, applied all that it proposed and answered their clients."},
	{"needless-upset", serversCheck, "A server drops a link, leaves its leader or stops leading only with cause."},
	{"inspection-failed", serversCheck, "zabd gives the one answer that is due to logins, certificates, odd requests and refused changes of membership."},
}

// Rules lists the rules of the built-in checks.
func Rules() []Rule { return slices.Clone(builtInRules) }

// checkOf names the built-in check that a rule belongs to. An incident may bring a rule of its own.
func checkOf(rule string) string {
	if i := slices.IndexFunc(builtInRules, func(r Rule) bool { return r.Name == rule }); i >= 0 {
		return builtInRules[i].Check
	}
	return serversCheck
}
