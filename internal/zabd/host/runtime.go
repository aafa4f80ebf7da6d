package host

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// A heap may double while it is small, and grow by leastGrowthPercent once that is more than roomyBytes.
	roomyBytes         = 64 << 20
	leastGrowthPercent = 30
	paceInterval       = 250 * time.Millisecond
)

// leastProcs leaves Go a spare while the loop, the log and a snapshot are all in system
// calls. With none to spare, it keeps taking theirs away and waking threads to hand them to.
const leastProcs = 4

// tuneRuntime changes those of Go's defaults that the environment has not.
func tuneRuntime(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < leastProcs {
		runtime.GOMAXPROCS(leastProcs)
	}
	if os.Getenv("GOGC") == "" {
		go paceCollector(ctx)
	}
}

// paceCollector keeps a large tree from taking twice its size. Go's default would
// leave as much room for garbage as the tree fills, though the tree is cheap to mark.
func paceCollector(ctx context.Context) {
	live, current := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
	for ; ctx.Err() == nil; sleep(ctx, paceInterval) {
		metrics.Read(live)
		if percent := growthPercent(live[0].Value.Uint64()); percent != current {
			debug.SetGCPercent(percent)
			current = percent
		}
	}
}

// growthPercent moves in tens, because each change stops the world for a moment.
func growthPercent(liveBytes uint64) int {
	return int(min(max(10*roomyBytes/max(liveBytes, 1)*10, leastGrowthPercent), 100))
}
