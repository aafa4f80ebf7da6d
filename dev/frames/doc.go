// Package frames holds the checker to its word: it changes one thing that a server said in a valid
// history, and demands that the result be invalid, or be in a short table of legal changes.
package frames
