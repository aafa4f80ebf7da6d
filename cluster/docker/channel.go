package docker

import (
	"bytes"
	"io"
	"strings"
	"sync"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/pkg/stdcopy"
)

// channel is a container's standard input and output, as one stream.
type channel struct {
	*io.PipeReader
	attached types.HijackedResponse

	mu     sync.Mutex
	stderr bytes.Buffer
}

func newChannel(attached types.HijackedResponse) *channel {
	output, input := io.Pipe()
	c := &channel{PipeReader: output, attached: attached}
	go func() {
		_, err := stdcopy.StdCopy(input, writerFunc(c.keepComplaint), attached.Reader)
		input.CloseWithError(err)
	}()
	return c
}

func (c *channel) Write(p []byte) (int, error) { return c.attached.Conn.Write(p) }

func (c *channel) Close() error {
	c.attached.Close()
	return c.PipeReader.Close()
}

const maxComplaint = 4 << 10

func (c *channel) keepComplaint(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stderr.Write(p[:min(len(p), maxComplaint-c.stderr.Len())])
	return len(p), nil
}

// complaint is the start of what the sidecar wrote to standard error.
func (c *channel) complaint() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.TrimSpace(c.stderr.String())
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
