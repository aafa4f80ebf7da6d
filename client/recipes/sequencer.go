package recipes

import (
	"context"
	"path"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

// NextID returns a number that no other call for dir returns, and that is higher than any returned
// before this call began. Numbers may be skipped. They end at 2^31-1, and start again if dir is deleted.
func NextID(ctx context.Context, c *client.Client, dir string) (int64, error) {
	hold, err := join(ctx, c, dir, "-id-", nil)
	if err != nil {
		return 0, err
	}
	// Nobody waits for this. If it is lost, the node goes with the session.
	c.Send(client.DeleteRequest(hold.Path, zk.AnyVersion), nil)
	return sequence(path.Base(hold.Path))
}
