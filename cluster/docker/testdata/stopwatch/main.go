// Command stopwatch stands in for a server. It logs a line and renames a file,
// and then logs the microseconds since, until it is killed.
package main

import (
	"fmt"
	"os"
	"time"
)

func main() {
	if err := os.WriteFile("/data/epoch.tmp", nil, 0o644); err != nil {
		panic(err)
	}
	time.Sleep(20 * time.Millisecond) // so that the sidecar is idle, as it mostly is
	fmt.Println(0)
	began := time.Now()
	if err := os.Rename("/data/epoch.tmp", "/data/epoch"); err != nil {
		panic(err)
	}
	fmt.Println("renamed")
	for last := began; ; {
		if now := time.Now(); now.Sub(last) >= 100*time.Microsecond {
			last = now
			fmt.Println(now.Sub(began).Microseconds())
		}
	}
}
