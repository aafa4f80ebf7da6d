package trial

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
)

// monitor puts what the cluster notices into the history, and holds it until there is one.
type monitor struct {
	// fail ends a run in Docker whose cluster has failed.
	fail func(cause error)

	mu        sync.Mutex
	recorder  *history.Recorder
	nemesis   *nemesis.Nemesis
	detached  bool
	statuses  map[int]cluster.Status
	incidents []history.Incident
}

func (m *monitor) attach(r *history.Recorder, n *nemesis.Nemesis) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recorder, m.nemesis = r, n
	for _, node := range slices.Sorted(maps.Keys(m.statuses)) {
		r.Role(roleChange(node, m.statuses[node]))
	}
	for _, incident := range m.incidents {
		r.Incident(incident)
	}
}

// detach keeps the removal of the containers out of the history.
func (m *monitor) detach() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.detached = true
}

func roleChange(node int, status cluster.Status) history.RoleChange {
	return history.RoleChange{Node: node, Role: string(status.Role), Epoch: status.Epoch}
}

func (m *monitor) RoleChanged(at time.Duration, node int, status cluster.Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.statuses == nil {
		m.statuses = map[int]cluster.Status{}
	}
	m.statuses[node] = status
	if m.nemesis != nil && status.Serving() {
		m.nemesis.Served(node, at)
	}
	if m.recorder != nil && !m.detached {
		change := roleChange(node, status)
		change.At = at
		m.recorder.Role(change)
	}
}

// panicked matches the last words of a Go server that crashed. A bad disk is a reason to stop, and none to crash.
var panicked = regexp.MustCompile(`(?m)^(panic|fatal error): `)

func (m *monitor) Exited(at time.Duration, node int, detail string) {
	m.mu.Lock()
	excused := m.detached || m.nemesis != nil && !panicked.MatchString(detail) && m.nemesis.Excuses(node)
	m.mu.Unlock()
	if !excused {
		m.incident(history.Incident{At: at, Rule: history.ServerDied, Node: node,
			Message: fmt.Sprintf("The server on node %d stopped by itself.\n%s", node, detail)})
	}
}

func (m *monitor) Failed(cause error) { m.fail(cause) }

func (m *monitor) InvariantBroken(at time.Duration, rule, message string) {
	m.incident(history.Incident{At: at, Rule: rule, Message: message})
}

func (m *monitor) incident(incident history.Incident) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.incidents = append(m.incidents, incident)
	if m.recorder != nil {
		m.recorder.Incident(incident)
	}
}

func (m *monitor) firstIncident() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.incidents) == 0 {
		return ""
	}
	return m.incidents[0].Message
}

// died reports whether the node's server has ever stopped by itself, with no excuse.
func (m *monitor) died(node int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.incidents, func(i history.Incident) bool { return i.Rule == history.ServerDied && i.Node == node })
}

func (m *monitor) leader() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	leader := 0
	for node, status := range m.statuses {
		if status.Role == cluster.Leader && (leader == 0 || status.Epoch > m.statuses[leader].Epoch) {
			leader = node
		}
	}
	if leader == 0 {
		return "no leader"
	}
	return fmt.Sprintf("node %d leads epoch %d", leader, m.statuses[leader].Epoch)
}
