package host

import (
	"os"
	"path"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

// totals sum up how long something has taken.
type totals struct {
	count                int
	sum, least, greatest time.Duration
}

// timing gathers totals. It is safe for concurrent use.
type timing struct {
	mu sync.Mutex
	totals
}

func (t *timing) since(start time.Time) {
	took := time.Since(start)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count == 0 || took < t.least {
		t.least = took
	}
	t.count, t.sum, t.greatest = t.count+1, t.sum+took, max(t.greatest, took)
}

func (t *timing) read() totals {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.totals
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// timings are those that ZooKeeper's alert rules watch.
type timings struct{ election, fsync, snapshot timing }

type namedTiming struct {
	name, help string
	totals
}

func (t *timings) read() []namedTiming {
	return []namedTiming{
		{"election_time", "Milliseconds from the start of an election until this server served.", t.election.read()},
		{"fsynctime", "Milliseconds taken to sync the log.", t.fsync.read()},
		{"snapshottime", "Milliseconds taken to write a snapshot.", t.snapshot.read()},
	}
}

// observer is the node's server.Observer.
type observer struct {
	marks     map[server.Mark]int
	elections *timing
	// looking is when the election under way began.
	looking time.Time
}

func (o *observer) Reached(mark server.Mark) {
	if o.marks[mark]++; mark == server.MarkElection && o.looking.IsZero() {
		o.looking = time.Now()
	}
}

func (o *observer) RoleChanged(role server.Role, _ zk.Epoch) {
	if role != server.Looking && !o.looking.IsZero() {
		o.elections.since(o.looking)
		o.looking = time.Time{}
	}
}

func (*observer) Applied(zk.Zxid, zk.Proposal, func() uint64) {}

func (*observer) Barrier(bool) {}

// timedFS times the syncs of log files.
type timedFS struct {
	disk.FS
	syncs *timing
}

type timedFile struct {
	disk.File
	syncs *timing
}

func (t timedFS) Create(name string) (disk.File, error) { return t.timed(name, t.FS.Create) }
func (t timedFS) Open(name string) (disk.File, error)   { return t.timed(name, t.FS.Open) }

func (t timedFS) timed(name string, open func(string) (disk.File, error)) (disk.File, error) {
	file, err := open(name)
	if err != nil || !strings.HasPrefix(path.Base(name), "log") {
		return file, err
	}
	return timedFile{file, t.syncs}, nil
}

func (f timedFile) Sync() error {
	defer f.syncs.since(time.Now())
	return f.File.Sync()
}

func heapBytes() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

// memoryLimit is the least of GOMEMLIMIT, the container's limit and the machine's memory.
func memoryLimit() float64 {
	limit := float64(debug.SetMemoryLimit(-1))
	for _, name := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(name) // a missing file sets no limit
		if bytes, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64); err == nil {
			limit = min(limit, bytes)
		}
	}
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if memory, err := proc.Meminfo(); err == nil && memory.MemTotalBytes != nil {
			limit = min(limit, float64(*memory.MemTotalBytes))
		}
	}
	return limit
}
