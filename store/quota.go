package store

import (
	"fmt"
	"strconv"
	"strings"
)

// The quota on /p is two nodes that a client makes under /zookeeper/quota/p.
// The server reads the limits, and keeps the usage current.
const (
	limitsName = "zookeeper_limits"
	usageName  = "zookeeper_stats"
)

// quotaValues is the data of either node. A value that is absent or unreadable is -1.
type quotaValues struct{ count, bytes, countHardLimit, byteHardLimit int64 }

// maxQuotaText is as much of a quota node as is read. Four values need 120 bytes.
const maxQuotaText = 1024

func parseQuota(n *node) quotaValues {
	q := quotaValues{-1, -1, -1, -1}
	text := n.blob[n.nameLength:]
	for pair := range strings.FieldsFuncSeq(text[:min(len(text), maxQuotaText)], func(r rune) bool { return r == ',' || r == ';' }) {
		key, digits, _ := strings.Cut(pair, "=")
		value, err := strconv.ParseInt(strings.TrimRight(digits, "="), 10, 64)
		if err != nil {
			continue
		}
		switch key {
		case "count":
			q.count = value
		case "bytes":
			q.bytes = value
		case "countHardLimit":
			q.countHardLimit = value
		case "byteHardLimit":
			q.byteHardLimit = value
		}
	}
	return q
}

// nearestQuota returns the two nodes of the quota that covers path. Usage is none if either is missing.
func (s *Store) nearestQuota(path string) (limits, usage slot) {
	if s.tree.at(s.quotas).children == 0 {
		return none, none
	}
	at := s.quotas
	for name := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		if at = s.tree.child(at, name); at == none {
			break
		}
		if found := s.tree.child(at, limitsName); found != none {
			limits, usage = found, s.tree.child(at, usageName)
		}
	}
	return limits, usage
}

func (s *Store) setUsage(at slot, nodes, bytes int64) {
	s.replaceData(at, fmt.Appendf(nil, "count=%d,bytes=%d", nodes, bytes))
}

// startUsage fills in a node just created, if it is the usage node of a quota.
func (s *Store) startUsage(at slot, parentPath, name string) {
	if name != usageName || !strings.HasPrefix(parentPath+"/", quotaPath+"/") {
		return
	}
	var nodes, bytes int64
	if top := s.tree.find(parentPath[len(quotaPath):]); top != none {
		nodes, bytes = s.tree.measure(top)
	}
	s.setUsage(at, nodes, bytes)
}

func (s *Store) addUsage(path string, nodes, bytes int) {
	if _, usage := s.nearestQuota(path); usage != none {
		q := parseQuota(s.tree.at(usage))
		s.setUsage(usage, q.count+int64(nodes), q.bytes+int64(bytes))
	}
}

// exceedsQuota judges by the usage applied so far, as ZooKeeper does, so writes in flight can overshoot.
func (s *Store) exceedsQuota(path string, nodes, bytes int) bool {
	if !s.options.EnforceQuota {
		return false
	}
	limits, usage := s.nearestQuota(path)
	if usage == none {
		return false
	}
	limit, used := parseQuota(s.tree.at(limits)), parseQuota(s.tree.at(usage))
	return nodes != 0 && limit.countHardLimit >= 0 && used.count+int64(nodes) > limit.countHardLimit ||
		bytes != 0 && limit.byteHardLimit >= 0 && used.bytes+int64(bytes) > limit.byteHardLimit
}
