package checks

// The rules that these checks apply. Package checker states their promises.
const (
	NotLinearizable   = "not-linearizable"
	ZxidReused        = "zxid-reused"
	AppliedTwice      = "applied-twice"
	TornMulti         = "torn-multi"
	WrongPermission   = "wrong-permission"
	StaleSync         = "stale-sync"
	StaleFollowerSync = "stale-follower-sync"
	CheckersDisagree  = "checkers-disagree"

	LostWrite      = "lost-write"
	LostRead       = "read-undone"
	RefusedApplied = "refused-write-applied"
	Diverged       = "servers-diverged"

	MissedEvent     = "missed-event"
	LateEvent       = "late-event"
	EarlyEvent      = "early-event"
	SpuriousEvent   = "spurious-event"
	EventOrder      = "event-order"
	ForbiddenEvent  = "forbidden-event"
	WrongWatchReply = "wrong-watch-reply"

	WrongRead    = "wrong-read"
	WrongStat    = "wrong-stat"
	PhantomValue = "phantom-value"
	WentBack     = "session-went-back"
	ClientOrder  = "client-order"

	WriteAfterEnd     = "write-after-end"
	ResumedAfterEnd   = "resumed-after-end"
	EphemeralOutlived = "ephemeral-outlived"
	EphemeralVanished = "ephemeral-vanished"
	SessionMoved      = "session-moved"
	SessionStolen     = "session-stolen"
)
