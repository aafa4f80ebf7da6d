package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/zabotage/zabotage/client"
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

func Example() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Addresses: servers})
	check(err)
	defer c.Close(ctx)

	_, stat, err := c.Create(ctx, "/greeting", []byte("hello"), client.CreateOptions{Mode: zk.Ephemeral})
	check(err)
	_, err = c.Set(ctx, "/greeting", []byte("hello again"), stat.Version)
	check(err)
	_, err = c.Set(ctx, "/greeting", []byte("too late"), stat.Version)
	fmt.Println(errors.Is(err, zk.ErrBadVersion), err)

	data, _, err := c.Get(ctx, "/greeting", nil)
	check(err)
	fmt.Println(string(data))
	// Output:
	// true setData /greeting: BadVersion
	// hello again
}

func ExampleNewWatcher() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Addresses: servers})
	check(err)
	defer c.Close(ctx)

	events := make(chan zk.Event, 8)
	_, _, err = c.Exists(ctx, "/ready", client.NewWatcher(func(e zk.Event) { events <- e }))
	check(err)
	_, _, err = c.Create(ctx, "/ready", nil, client.CreateOptions{Mode: zk.Ephemeral})
	check(err)

	e := <-events
	fmt.Println(e.State, e.Type, e.Path)
	// Output: SyncConnected NodeCreated /ready
}

func ExampleClient_Multi() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Addresses: servers})
	check(err)
	defer c.Close(ctx)

	_, err = c.Multi(ctx,
		client.CreateRequest("/order", []byte("42"), client.CreateOptions{}),
		client.CheckRequest("/stock", zk.AnyVersion),
	)
	var refused *client.Error
	if errors.As(err, &refused) {
		fmt.Printf("step %d: %v\n", refused.Step, refused)
	}
	exists, _, err := c.Exists(ctx, "/order", nil)
	check(err)
	fmt.Println(exists)
	// Output:
	// step 1: check /stock: NoNode
	// false
}

func ExampleClient_Send() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Addresses: servers})
	check(err)
	defer c.Close(ctx)

	// All three are on their way before the first reply is awaited.
	var calls []*client.Call
	for _, path := range []string{"/a", "/b", "/c"} {
		calls = append(calls, c.Send(client.CreateRequest(path, nil, client.CreateOptions{Mode: zk.Ephemeral}), nil))
	}
	for _, call := range calls {
		reply, err := call.Wait(ctx)
		check(err)
		fmt.Println(reply.Path)
	}
	// Output:
	// /a
	// /b
	// /c
}
