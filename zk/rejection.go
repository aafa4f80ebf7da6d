package zk

// RejectionKind says why a client could not accept a frame from a server.
type RejectionKind string

// The kinds of rejection.
const (
	// FrameMalformed is a reply, event or handshake that does not decode, or does not fit its request.
	FrameMalformed RejectionKind = "malformed"
	// FrameUnasked is a reply that no request was waiting for, such as a second one.
	FrameUnasked RejectionKind = "unasked"
	// FrameTooLarge is longer than the client takes. That may be no fault of the server's.
	FrameTooLarge RejectionKind = "too-large"
	// SessionReplaced is a resume that was answered with another session.
	SessionReplaced RejectionKind = "session-replaced"
	// SessionWithheld is a request for a new session that was answered as if that had expired.
	SessionWithheld RejectionKind = "session-withheld"
)
