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
	// Nobody waits for this. It can fail only with the session, which takes the node along.
	c.Scheduler().Go(func() {
		_, _ = repeat(context.Background(), c, client.DeleteRequest(hold.Path, zk.AnyVersion), nil)
	})
	return sequence(path.Base(hold.Path))
}
