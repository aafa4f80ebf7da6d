package history

import (
	"time"

	"github.com/zabotage/zabotage/zk"
)

// Rejection is a frame from a server that the client could not accept, and for which it left the connection.
type Rejection struct {
	At     time.Duration `json:"at"`
	Client Client        `json:"client"`
	Node   int           `json:"node"`
	// Session is the client's, or zero if it had none yet.
	Session zk.SessionID     `json:"session,omitempty"`
	Kind    zk.RejectionKind `json:"kind"`
	Detail  string           `json:"detail"`
	// Frame is how the frame began. It is empty for a handshake, which holds a password.
	Frame []byte `json:"base64,omitempty"`
}

// keptOfFrame is how many bytes of a rejected frame are recorded.
const keptOfFrame = 256

// Rejected records a frame that a client could not accept. It sets At.
func (r *Recorder) Rejected(rejection Rejection) {
	at := r.lock()
	defer r.unlock(at)
	rejection.At, rejection.Frame = at, cloneList(rejection.Frame[:min(len(rejection.Frame), keptOfFrame)])
	r.file.write(line{Type: lineRejected, At: at, Rejected: &rejection})
	if r.tracker != nil {
		r.pass(Record{Type: RejectionRecord, At: at, Rejection: &rejection})
	}
}
