// Command zabotage breaks a coordination service on purpose, and says whether it kept its promises.
package main

import "github.com/zabotage/zabotage/command"

func main() { command.Main() }
