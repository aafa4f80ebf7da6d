package recipes

import (
	"context"
	"errors"
	"path"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

// ErrNoLeader says that an election has no candidate.
var ErrNoLeader = errors.New("the election has no candidate")

// Campaign stands in the election under dir, and returns once the client leads. Candidates lead in
// order of arrival, each until it releases its hold or its session ends. data is what Leader tells
// others, such as an address. If ctx ends first, the client withdraws in the background.
func Campaign(ctx context.Context, c *client.Client, dir string, data []byte) (*Hold, error) {
	return takeTurn(ctx, c, dir, exclusive, nonNil(data))
}

// Leader returns who leads, as far as the client's server knows. To hear of
// changes, Follow the same dir: its first member is the leader.
func Leader(ctx context.Context, c *client.Client, dir string) (Member, error) {
	for {
		listing, err := list(ctx, c, dir, nil)
		if unlessMissing(err) != nil {
			return Member{}, err
		}
		candidates := inOrder(listing.Children)
		if len(candidates) == 0 {
			return Member{}, ErrNoLeader
		}
		node := path.Join(dir, candidates[0])
		reply, err := get(ctx, c, node, nil)
		if err == nil {
			return Member{Path: node, Data: reply.Data}, nil
		}
		if !errors.Is(err, zk.ErrNoNode) {
			return Member{}, err
		}
	}
}

// nonNil keeps join from filling in data that the caller left empty.
func nonNil(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}
