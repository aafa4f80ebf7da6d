package account

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/zk"
)

// step is what a server did, in the words that the report shows.
type step string

const (
	started step = "started"
	looking step = "looked for a leader"
	elected step = "won the election"
	leads   step = "began to lead"
	follows step = "began to follow"
	byDiff  step = "began to catch up by DIFF"
	byTrunc step = "cut its log back"
	bySnap  step = "took a snapshot from the leader"

	// These do not say where its log ends, and stand only in its trail.
	stored     step = "stored its leader's epoch"
	logFailed  step = "lost the thread that writes its log"
	disordered step = "logged a transaction out of order"
	mismatched step = "found a digest mismatch"
	jumped     step = "jumped"
	saved      step = "saved a snapshot"
	sent       step = "sent a snapshot"
	loaded     step = "loaded a snapshot"
)

func (s step) isDetail() bool {
	return slices.Contains([]step{stored, logFailed, disordered, mismatched, jumped, saved, sent, loaded}, s)
}

func (s step) catchesUp() bool { return s == byDiff || s == byTrunc || s == bySnap }

// milestone is a log line that shows what a node held, or how that changed.
type milestone struct {
	at   time.Duration
	node int
	step step
	// last is where its log ended before the step, if that is known. epoch is the one that it had stored or now leads, or zero.
	last      zk.Zxid
	knowsLast bool
	epoch     zk.Epoch
	// accepted is the epoch that it had promised.
	accepted      zk.Epoch
	knowsAccepted bool
	// leader is the node that it follows or catches up with.
	leader int
	// tree is the last zxid that it has applied after the step, and digest that of its tree then.
	tree   zk.Zxid
	digest uint64
	// byZabd is false of Apache, whose zxids may be of its tree, or stand for the start of an epoch.
	byZabd bool
	// onMain says that Apache logged it as it started.
	onMain bool
}

// dialect reads one step from the log of zabd or of Apache. Its groups are called as the fields are, or zxid (for its epoch) or sid.
type dialect struct {
	step step
	// phrase is quicker to look for than the pattern.
	phrase  string
	pattern *regexp.Regexp
}

func said(s step, phrase, rest string) dialect {
	return dialect{s, phrase, regexp.MustCompile(regexp.QuoteMeta(phrase) + rest)}
}

const (
	zabdLast   = `(?:.* peer=(?P<leader>\d+))?(?:.* last=(?P<last>0x\w+))?`
	zabdDigest = `.* zxid=(?P<tree>0x\w+) digest=(?P<digest>\w+)`
)

var dialects = slices.Concat(zabdDialects, apacheDialects)

var zabdDialects = []dialect{
	said(started, "recovered from disk", zabdLast+`(?: applied=(?P<tree>0x\w+) acceptedEpoch=(?P<accepted>\d+))?.* currentEpoch=(?P<epoch>\d+)`),
	said(looking, "election started", zabdLast),
	said(elected, "elected leader", zabdLast),
	said(leads, "serving clients", `.* role=(?:leader|standalone) .* epoch=(?P<epoch>\d+) zxid=(?P<last>0x\w+)`),
	said(follows, "serving clients", `.* leader=(?P<leader>\d+) epoch=(?P<epoch>\d+) zxid=(?P<tree>0x\w+)`),
	said(byDiff, "catching up by DIFF", zabdLast),
	said(byTrunc, "catching up by TRUNC", zabdLast),
	said(bySnap, "catching up by SNAP", zabdLast),
	said(jumped, "zxid jumped", `.* from=(?P<last>0x\w+) to=(?P<tree>0x\w+)`),
	said(saved, "saving a snapshot", zabdDigest),
	said(sent, "sending a snapshot", zabdDigest),
	said(loaded, "loaded a snapshot", zabdDigest),
}

var apacheDialects = []dialect{
	said(started, "[main", `.* Snapshot loaded in .* highest zxid is (?P<last>0x\w+)`),
	said(looking, "New election. My id", `.* proposed zxid=(?P<last>0x\w+)`),
	said(looking, "Notification: my state:LOOKING", `; n.sid:(?P<sid>\d+), n.state:LOOKING, n.leader:(?P<sid>\d+),.* n.peerEpoch:(?P<epoch>0x\w+), n.zxid:(?P<last>0x\w+)`),
	said(elected, "LEADING - LEADER ELECTION TOOK", ``),
	said(leads, "Have quorum of supporters", `.* last processed zxid: (?P<zxid>0x\w+)`),
	said(follows, "Learner received UPTODATE", ``),
	said(stored, "Set the current epoch to", ` (?P<epoch>\d+)`),
	said(logFailed, "Severe unrecoverable error, from thread : SyncThread", ``),
	said(disordered, "Current zxid ", `(?P<tree>\d+) is <= (?P<last>\d+)`),
	said(mismatched, "First digest mismatch on txn: ", `-?\d+,-?\d+,(?P<tree>\d+),`),
	said(byDiff, "Getting a diff from the leader", ``),
	said(byTrunc, "Truncating log to get in sync with the leader", ``),
	said(bySnap, "Getting a snapshot from leader", ``),
}

func parseMilestone(node int, line cluster.LogLine) (m milestone, found bool) {
	for place, d := range dialects {
		if !strings.Contains(line.Text, d.phrase) {
			continue
		}
		groups := d.pattern.FindStringSubmatch(line.Text)
		if groups == nil {
			continue
		}
		m = milestone{at: line.At, node: node, step: d.step, leader: node, byZabd: place < len(zabdDialects), onMain: strings.Contains(line.Text, "[main")}
		for i, name := range d.pattern.SubexpNames() {
			switch number, err := strconv.ParseUint(groups[i], 0, 64); {
			case name == "digest":
				m.digest, _ = strconv.ParseUint(groups[i], 16, 64)
			case err != nil:
			case name == "leader":
				m.leader = int(number)
			case name == "tree":
				m.tree = zk.Zxid(number)
			case name == "accepted":
				m.accepted, m.knowsAccepted = zk.Epoch(number), true
			case name == "last":
				m.last, m.knowsLast = zk.Zxid(number), true
			case name == "epoch":
				m.epoch = zk.Epoch(number)
			case name == "zxid":
				m.epoch = zk.Zxid(number).Epoch()
			case name == "sid" && number != uint64(node):
				return m, false // only its vote for itself is about this node
			}
		}
		return m, true
	}
	return m, false
}

// milestones are in order of time.
type milestones []milestone

// readMilestones also returns each node's trail: all its lines as they stand, with the details.
func readMilestones(logs report.Logs, nodes int) (all milestones, trails map[int]milestones) {
	trails = map[int]milestones{}
	for node, line := range logs {
		m, found := parseMilestone(node, line)
		if !found {
			continue
		}
		if trails[node] = append(trails[node], m); m.step.isDetail() {
			continue
		}
		if last := len(all) - 1; last >= 0 && all[last].node == node && all[last].absorbs(&m) {
			continue
		}
		all = append(all, m)
	}
	slices.SortStableFunc(all, func(a, b milestone) int { return cmp.Compare(a.at, b.at) })
	if nodes == 1 && !slices.ContainsFunc(all, func(m milestone) bool { return m.step == leads }) {
		for _, m := range all { // a standalone Apache holds no elections
			m.step, m.epoch = leads, m.last.Epoch()
			all = append(all, m)
		}
		slices.SortStableFunc(all, func(a, b milestone) int { return cmp.Compare(a.at, b.at) })
	}
	return all, trails
}

// absorbs passes on to a node's next milestone what cannot have changed, and reports whether that one adds nothing more.
func (m *milestone) absorbs(next *milestone) bool {
	if m.step.catchesUp() || m.step == leads || m.step == follows || next.step == started || next.step == follows {
		return false
	}
	if !next.knowsLast {
		next.last, next.knowsLast = m.last, m.knowsLast
	}
	if next.step != looking || m.step == elected || next.last != m.last {
		return false
	}
	m.epoch = cmp.Or(next.epoch, m.epoch)
	return true
}

// of is a node's milestones in a span of time.
func (all milestones) of(node int, from, until time.Duration) (some milestones) {
	for _, m := range all {
		if m.node == node && from <= m.at && m.at <= until {
			some = append(some, m)
		}
	}
	return some
}

// latest is nil if there is none of that step.
func (all milestones) latest(s step) *milestone {
	for i, m := range slices.Backward(all) {
		if m.step == s {
			return &all[i]
		}
	}
	return nil
}

func (m milestone) String() string {
	text := string(m.step)
	switch {
	case m.step == jumped:
		return fmt.Sprintf("applied %v straight after %v", m.tree, m.last)
	case m.step == saved || m.step == sent || m.step == loaded:
		return fmt.Sprintf("%s at %v, with digest %016x", text, m.tree, m.digest)
	case m.step == disordered:
		return fmt.Sprintf("logged %v after %v", m.tree, m.last)
	case m.step == mismatched:
		return fmt.Sprintf("%s at %v", text, m.tree)
	case m.step == follows && m.epoch != 0:
		text += fmt.Sprintf(" node %d, with %v applied", m.leader, m.tree)
	}
	if m.knowsLast {
		text += map[bool]string{true: ", from ", false: ", at zxid "}[m.step.catchesUp()] + m.last.String()
	}
	if m.epoch != 0 {
		text += fmt.Sprintf(", in epoch %d", m.epoch)
	}
	if m.knowsAccepted && m.accepted != m.epoch {
		text += fmt.Sprintf(", having accepted %d", m.accepted)
	}
	return text
}
