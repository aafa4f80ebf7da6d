package trial

import (
	"io"
	"slices"

	"github.com/zabotage/zabotage/history"
)

// relay judges a real run from the very text that goes to its file, in a goroutine of its
// own. Clients wait for the judge only if it falls behind by maxBacklog writes of up to 64 KiB.
type relay struct {
	backlog chan []byte
	unread  []byte
	done    chan error
}

const maxBacklog = 512

func startRelay(use func(history.Record)) *relay {
	r := &relay{backlog: make(chan []byte, maxBacklog), done: make(chan error)}
	go func() {
		err := r.each(use)
		_, _ = io.Copy(io.Discard, r) // the run must still be able to end
		r.done <- err
	}()
	return r
}

func (r *relay) each(use func(history.Record)) error {
	reader, err := history.NewReader(r)
	if err != nil {
		return err
	}
	return reader.Each(use)
}

func (r *relay) Write(text []byte) (int, error) {
	r.backlog <- slices.Clone(text)
	return len(text), nil
}

func (r *relay) Read(into []byte) (int, error) {
	for len(r.unread) == 0 {
		var open bool
		if r.unread, open = <-r.backlog; !open {
			return 0, io.EOF
		}
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Close waits until every record has been used.
func (r *relay) Close() error {
	close(r.backlog)
	return <-r.done
}
