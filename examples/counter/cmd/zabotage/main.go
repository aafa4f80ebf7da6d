// Command zabotage is the usual one, and knows the counter's workloads as well.
package main

import (
	_ "example.com/counter"

	"github.com/zabotage/zabotage/command"
)

func main() { command.Main() }
