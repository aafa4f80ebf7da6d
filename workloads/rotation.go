package workloads

import (
	"strconv"
	"sync"

	"github.com/zabotage/zabotage/zk"
)

// rotation is the node that a workload's clients share for now. It is retired after enough
// requests or undecided writes, as each of those multiplies the orders that a check must weigh.
type rotation struct {
	prefix               string
	maxOps, maxUndecided int

	mu                         sync.Mutex
	generation, ops, undecided int
	// path is empty until it is asked for, and ready says that it has been created.
	path  string
	ready bool
}

// current returns the node to use, or the one to create first and pass to open.
func (r *rotation) current() (path string, ready bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.path == "" {
		r.path = r.prefix + strconv.Itoa(r.generation)
	}
	return r.path, r.ready
}

func (r *rotation) open(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ready = r.ready || path == r.path
}

// account charges a step to the node that it used.
func (r *rotation) account(path string, requests []zk.Request, results []result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if path != r.path {
		return
	}
	r.ops += len(requests)
	for i := range requests {
		if results[i].reply == nil && requests[i].Op.IsWrite() && undecided(results[i].err) {
			r.undecided++
		}
	}
	if r.ops >= r.maxOps || r.undecided >= r.maxUndecided {
		r.generation++
		r.path, r.ready, r.ops, r.undecided = "", false, 0, 0
	}
}
