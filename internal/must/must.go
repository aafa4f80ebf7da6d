// Package must states what the server's own logic guarantees. Whatever a peer, a client or a disk can cause is an error instead.
package must

// Hold panics unless an invariant holds. A server that stops loses nothing, and one that goes on with a broken state may.
func Hold(holds bool, invariant string) {
	if !holds {
		panic("broken invariant: " + invariant)
	}
}
