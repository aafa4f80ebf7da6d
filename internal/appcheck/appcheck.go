// Package appcheck judges the user's own programs: applications, by what passed their
// proxies and what they printed, and the command of --exec, by how it ended.
package appcheck

import (
	"slices"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
)

// The kinds of note that the harness makes about a replica, which is the note's Client.
const (
	Started = "app-started"
	// Stopped comes before the harness ends a replica, and Values[0] says why.
	Stopped = "app-stopped"
	// Exited is a replica that ended by itself, with its status in Number and its last lines in Values.
	// Restarted is the same for one that is expected to.
	Exited    = "app-exited"
	Restarted = "app-exited-for-restart"
	// Output and Act have a line of output in Values[0]. An Act's matches the application's pattern.
	Output = "app-output"
	Act    = "app-act"
	// ReplyLost is a write of Session that committed at Zxid. Path is the node that it made or changed.
	ReplyLost = "app-reply-lost"
	// GaveUp says that the harness waited Number nanoseconds in vain for an act. Values are the replica's last lines.
	GaveUp = "app-gave-up"
)

const (
	appsCheck = "application"

	twoActors    = "two-actors"
	orphanedNode = "orphaned-node"
	lostWatch    = "lost-watch"
	appStuck     = "app-stuck"
	appDied      = "app-died"
)

var rules = []checker.Rule{
	{Name: twoActors, Check: appsCheck, Promise: "A replica does not act on a session that has ended, once another has taken over."},
	{Name: orphanedNode, Check: appsCheck, Promise: "A replica that retries a sequential create finds the ephemeral node that its first try made."},
	{Name: lostWatch, Check: appsCheck, Promise: "A replica that follows a node goes on hearing of its changes."},
	{Name: appStuck, Check: appsCheck, Promise: "Once faults are healed, some replica acts again."},
	{Name: appDied, Check: appsCheck, Promise: "A replica does not exit unless it is told to."},
}

var remedies = map[string]string{
	twoActors: "Stop acting as soon as the connection is lost (SUSPENDED, in kazoo and Curator), and start again only once the lock has been won or " +
		"confirmed. News of the expiry comes too late. Against long pauses, have the resource check a fencing token, such as the node's czxid.",
	orphanedNode: "Put an id of the replica's own in the node's name, and look for it among the children before trying again. " +
		"kazoo's Lock and Election do so, and so does Curator's withProtection().",
	lostWatch: "Set the watch again after every event, every reconnection and every new session. " +
		"kazoo's DataWatch and ChildrenWatch do so, and so does CuratorCache.",
	appStuck: "After a new session, make the ephemeral nodes again and rejoin the election. Look for a thread that a lost connection ended, " +
		"and for a wait on a watch that went with its connection.",
	appDied: "Catch the loss of a connection or a session, and try again. If a supervisor is meant to restart it, set \"restart: true\".",
}

// Rules lists the rules for applications.
func Rules() []checker.Rule { return slices.Clone(rules) }

// Checks returns those that a history calls for.
func Checks(h *history.Header) (checks []checker.Check) {
	if len(h.Apps) > 0 {
		checks = append(checks, checker.Check{Name: appsCheck, Rules: rules, Start: func(h *history.Header) checker.Observer { return NewObserver(h) }})
	}
	if h.Exec {
		checks = append(checks, checker.Check{Name: commandCheck, Start: func(*history.Header) checker.Observer { return new(command) }})
	}
	return checks
}
