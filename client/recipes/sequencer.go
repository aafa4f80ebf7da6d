package recipes

import (
	"context"
	"errors"
	"path"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

// NextID returns a number that no other call for dir returns, and that is higher than any returned
// before this call began. Numbers may be skipped. They end at 2^31-1, and start again if dir is deleted.
func NextID(ctx context.Context, c *client.Client, dir string) (int64, error) {
	if err := checkPath(dir); err != nil {
		return 0, err
	}
	for {
		// The node is ephemeral so that one whose name is never learned, or whose delete is lost, goes in the end.
		node, _, err := c.Create(ctx, path.Join(dir, "id-"), []byte(c.NewID()), client.CreateOptions{Mode: zk.EphemeralSequential})
		switch {
		case err == nil:
			c.Send(client.DeleteRequest(node, zk.AnyVersion), nil)
			return sequence(path.Base(node))
		case errors.Is(err, zk.ErrNoNode):
			if err := makeDir(ctx, c, dir); err != nil {
				return 0, err
			}
		case !lost(ctx, err):
			return 0, err
		}
	}
}
