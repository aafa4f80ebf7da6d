package server

// Mark is a step worth noticing. Those that are logged use it as their message,
// and triggers in server profiles match that text.
type Mark string

// The marks that are logged.
const (
	MarkRecovered        Mark = "recovered from disk"
	MarkTornTail         Mark = "dropped a torn log tail"
	MarkElection         Mark = "election started"
	MarkElected          Mark = "elected leader"
	MarkFollowing        Mark = "following a leader"
	MarkDiff             Mark = "catching up by DIFF"
	MarkTrunc            Mark = "catching up by TRUNC"
	MarkSnap             Mark = "catching up by SNAP"
	MarkNewLeader        Mark = "received NEWLEADER"
	MarkServing          Mark = "serving clients"
	MarkBetterHistory    Mark = "gave way to a better history"
	MarkNewerEpoch       Mark = "gave way to a newer epoch"
	MarkQuorumLost       Mark = "lost the quorum"
	MarkCounterWrap      Mark = "used up the zxid counter"
	MarkLinkDropped      Mark = "dropped a peer link"
	MarkSnapshotStarted  Mark = "snapshot started"
	MarkSnapshotStored   Mark = "snapshot stored"
	MarkSessionExpired   Mark = "session expired"
	MarkConnectionAbused Mark = "closed a misbehaving connection"
	MarkStayingOut       Mark = "will not follow a server with another history"
	MarkKeptOut          Mark = "keeping out a server with another history"
	MarkFilesKept        Mark = "keeping the files of a history that the leader cannot recognise"
	MarkTreeDisputed     Mark = "this server's tree differs from the leader's"
	MarkReconfigProposed Mark = "proposed a change of membership"
	MarkReconfigRefused  Mark = "refused a change of membership"
	MarkReconfigured     Mark = "membership changed"
	MarkRetired          Mark = "stepped down, as no longer a voter"
)

// The marks that are only counted.
const (
	MarkSyncBroken      Mark = "catch-up broken off"
	MarkInheritedCommit Mark = "committed an earlier leader's proposal"
	MarkSessionResumed  Mark = "session resumed"
	MarkSessionMoved    Mark = "write from a connection that its session had left"
	MarkResumeRefused   Mark = "resume of an ended session"
	MarkClientAhead     Mark = "handshake from a client that is ahead"
	MarkWriteAfterClose Mark = "write from a closing session"
	MarkExpiryInterrupt Mark = "election during an expiry"
	MarkWatchCaughtUp   Mark = "watch fired on reconnecting"
	MarkEventWithheld   Mark = "event withheld by an ACL"
	MarkReaped          Mark = "container or TTL node reaped"
)

// RarePaths lists the marks that a well-behaved client and faults within ZAB's model can reach.
func RarePaths() []Mark {
	return []Mark{
		MarkTornTail, MarkDiff, MarkTrunc, MarkSnap, MarkBetterHistory, MarkNewerEpoch, MarkQuorumLost,
		MarkCounterWrap, MarkLinkDropped, MarkSnapshotStored, MarkSessionExpired, MarkSyncBroken,
		MarkInheritedCommit, MarkSessionResumed, MarkSessionMoved, MarkResumeRefused, MarkClientAhead,
		MarkWriteAfterClose, MarkExpiryInterrupt, MarkWatchCaughtUp, MarkEventWithheld, MarkReaped,
		MarkStayingOut, MarkKeptOut, MarkReconfigured, MarkRetired,
	}
}
