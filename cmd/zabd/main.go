// Command zabd is a ZAB server that speaks ZooKeeper's client protocol.
package main

import (
	"os"

	"github.com/zabotage/zabotage/internal/zabd/host"
)

func main() { os.Exit(host.Main(os.Args[1:], host.Options{})) }
