package recipes_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/client/recipes"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/zk"
)

// servers stands for something like []string{"zk1:2181", "zk2:2181", "zk3:2181"}.
var servers []string

func TestMain(m *testing.M) { ensemble.RunBeside(m, &servers) }

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func connect(ctx context.Context) *client.Client {
	c, err := client.Connect(ctx, client.Options{Addresses: servers})
	check(err)
	return c
}

func ExampleFairLock() {
	ctx := context.Background()
	c := connect(ctx)
	defer c.Close(ctx)
	check(recipes.Publish(ctx, c, "/reports/daily", []byte("stale")))

	hold, err := recipes.FairLock(ctx, c, "/locks/reports")
	check(err)

	// The write happens only if the lock is still held when it commits.
	_, err = c.Multi(ctx, hold.Guard(), client.SetRequest("/reports/daily", []byte("fresh"), zk.AnyVersion))
	fmt.Println(err)
	check(hold.Release(ctx))
	// Output: <nil>
}

func ExampleCampaign() {
	ctx := context.Background()
	c := connect(ctx)
	defer c.Close(ctx)

	hold, err := recipes.Campaign(ctx, c, "/scheduler", []byte("host-a:8080"))
	check(err)
	leader, err := recipes.Leader(ctx, c, "/scheduler")
	check(err)
	fmt.Println(string(leader.Data))

	// A leader works until Wait returns. Here its node is deleted under it.
	go func() { check(c.Delete(ctx, hold.Path, zk.AnyVersion)) }()
	fmt.Println(hold.Wait(ctx))
	// Output:
	// host-a:8080
	// the node was deleted
}

func ExampleSubscribe() {
	ctx := context.Background()
	c := connect(ctx)
	defer c.Close(ctx)

	level := recipes.Subscribe(c, "/config/log-level")
	for _, setting := range []string{"info", "debug"} {
		check(recipes.Publish(ctx, c, "/config/log-level", []byte(setting)))
		value, err := level.Next(ctx)
		check(err)
		fmt.Println(string(value.Data))
	}
	// Output:
	// info
	// debug
}

func ExampleFollow() {
	ctx := context.Background()
	c := connect(ctx)
	defer c.Close(ctx)

	for _, address := range []string{"host-a:8080", "host-b:8080"} {
		_, err := recipes.Register(ctx, c, "/services/search", []byte(address))
		check(err)
	}
	members, err := recipes.Follow(c, "/services/search").Next(ctx)
	check(err)
	for _, member := range members {
		fmt.Println(string(member.Data))
	}
	// Output:
	// host-a:8080
	// host-b:8080
}
