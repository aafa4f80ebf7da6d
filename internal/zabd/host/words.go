package host

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/zk"
)

// words are ZooKeeper's four-letter commands. Monitoring tools parse the answers, so each has ZooKeeper's form.
var words = map[string]struct {
	answer func(*loop, io.Writer)
	// anyTime is true of those that a server answers without a quorum.
	anyTime bool
}{
	"ruok": {func(_ *loop, w io.Writer) { fmt.Fprint(w, "imok") }, true},
	"isro": {(*loop).isro, true},
	"envi": {(*loop).envi, true},
	"srvr": {answer: func(l *loop, w io.Writer) { l.summary(w, false) }},
	"stat": {answer: func(l *loop, w io.Writer) { l.summary(w, true) }},
	"cons": {answer: func(l *loop, w io.Writer) { l.connections(w, true) }},
	"conf": {answer: (*loop).conf},
	"mntr": {answer: (*loop).mntr},
	"dirs": {answer: (*loop).dirs},
	"dump": {answer: (*loop).dump},
	"wchs": {answer: (*loop).wchs},
	"wchc": {answer: (*loop).wchc},
	"wchp": {answer: (*loop).wchp},
	"crst": {answer: func(l *loop, w io.Writer) { l.Node.ResetConnectionStats(); fmt.Fprintln(w, "Connection stats reset.") }},
	"srst": {answer: func(l *loop, w io.Writer) { l.Node.ResetServerStats(); fmt.Fprintln(w, "Server stats reset.") }},
}

// word answers a four-letter word, or reports that name is not one.
func (l *loop) word(name string) (answer []byte, ok bool) {
	word, ok := words[name]
	var text bytes.Buffer
	switch {
	case !ok:
	case name != "srvr" && !slices.Contains(l.cfg.Words, name) && !slices.Contains(l.cfg.Words, "*"):
		fmt.Fprintln(&text, name, "is not executed because it is not in the whitelist.")
	case !word.anyTime && l.Node.Status().Role == server.Looking:
		fmt.Fprintln(&text, "This ZooKeeper instance is not currently serving requests")
	default:
		word.answer(l, &text)
	}
	return text.Bytes(), ok
}

func (l *loop) isro(w io.Writer) {
	if l.Node.Status().Role == server.Looking {
		fmt.Fprint(w, "null")
	} else {
		fmt.Fprint(w, "rw")
	}
}

func (l *loop) envi(w io.Writer) {
	hostname, _ := os.Hostname() // these two are left empty if unknown
	dir, _ := os.Getwd()
	fmt.Fprintf(w, "Environment:\nzookeeper.version=%s\nhost.name=%s\ngo.version=%s\nos.name=%s\nos.arch=%s\nuser.dir=%s\n",
		fullVersion(), hostname, runtime.Version(), runtime.GOOS, runtime.GOARCH, dir)
}

func (l *loop) mode(status *server.Status) string {
	if len(l.cfg.Members) == 0 && status.Role == server.Leader {
		return "standalone"
	}
	return string(status.Role)
}

// shownZxid has the current epoch even before that epoch's first transaction.
func shownZxid(status *server.Status) zk.Zxid { return max(status.Zxid, zk.MakeZxid(status.Epoch, 0)) }

// shownNodes counts the root twice, as ZooKeeper does.
func shownNodes(status *server.Status) int { return status.Nodes + 1 }

func averageMillis(t server.Traffic) float64 {
	return millis(t.TotalLatency) / float64(max(t.Answered, 1))
}

func (l *loop) summary(w io.Writer, withClients bool) {
	s := l.Node.Status()
	fmt.Fprintf(w, "Zookeeper version: %s\n", fullVersion())
	if withClients {
		fmt.Fprintln(w, "Clients:")
		l.connections(w, false)
	}
	fmt.Fprintf(w, "Latency min/avg/max: %d/%.4f/%d\n", s.MinLatency.Milliseconds(), averageMillis(s.Traffic), s.MaxLatency.Milliseconds())
	fmt.Fprintf(w, "Received: %d\nSent: %d\nConnections: %d\nOutstanding: %d\n", s.Received, s.Sent, s.Connections, s.Outstanding)
	fmt.Fprintf(w, "Zxid: %v\nMode: %s\nNode count: %d\n", shownZxid(&s), l.mode(&s), shownNodes(&s))
	if l.mode(&s) == string(server.Leader) {
		fmt.Fprintf(w, "Proposal sizes last/min/max: %d/%d/%d\n", s.LastProposal, s.MinProposal, s.MaxProposal)
	}
}

// shortOps are the names that cons gives to operations.
var shortOps = map[zk.Op]string{
	0: "SESS", zk.OpCreate: "CREA", zk.OpCreate2: "CREA", zk.OpCreateContainer: "CREA", zk.OpCreateTTL: "CREA",
	zk.OpDelete: "DELE", zk.OpExists: "EXIS", zk.OpGetData: "GETD", zk.OpSetData: "SETD", zk.OpGetACL: "GETA",
	zk.OpSetACL: "SETA", zk.OpGetChildren: "GETC", zk.OpGetChildren2: "GETC", zk.OpSync: "SYNC", zk.OpPing: "PING",
	zk.OpMulti: "MULT", zk.OpMultiRead: "MLTR", zk.OpSetWatches: "SETW", zk.OpSetWatches2: "SETW",
	zk.OpCheckWatches: "CHKW", zk.OpRemoveWatches: "REMW", zk.OpAddWatch: "ADDW", zk.OpGetEphemerals: "GETE",
	zk.OpGetAllChildrenNumber: "GETACN", zk.OpWhoAmI: "WHOI", zk.OpCloseSession: "CLOS",
}

func (l *loop) connections(w io.Writer, detailed bool) {
	for _, c := range l.Node.Connections() {
		fmt.Fprintf(w, " /%s[1](queued=%d,recved=%d,sent=%d", c.Remote, c.Queued, c.Received, c.Sent)
		if detailed && c.Session != 0 {
			op, named := shortOps[c.LastOp]
			if !named {
				op = "NA"
			}
			fmt.Fprintf(w, ",sid=%v,lop=%s,est=%d,to=%d,lcxid=%#x,lzxid=%#x,lresp=%d,llat=%d,minlat=%d,avglat=%.0f,maxlat=%d",
				c.Session, op, c.EstablishedMillis, c.Timeout.Milliseconds(), max(c.LastXid, 0), uint64(c.LastZxid), c.LastReplyMillis,
				c.LastLatency.Milliseconds(), c.MinLatency.Milliseconds(), averageMillis(c.Traffic), c.MaxLatency.Milliseconds())
		}
		fmt.Fprintln(w, ")")
	}
	fmt.Fprintln(w)
}

func (l *loop) mntr(w io.Writer) {
	s := l.Node.Status()
	fmt.Fprintf(w, "zk_version\t%s\nzk_server_state\t%s\n", fullVersion(), l.mode(&s))
	measures := l.measures(&s)
	for _, t := range l.timings.read() {
		measures = append(measures, []measure{
			{name: "avg_" + t.name, value: millis(t.sum) / float64(max(t.count, 1))},
			{name: "min_" + t.name, value: millis(t.least)}, {name: "max_" + t.name, value: millis(t.greatest)},
			{name: "cnt_" + t.name, value: float64(t.count)}, {name: "sum_" + t.name, value: millis(t.sum)},
		}...)
	}
	// Collectors type a field by its look, so a mean always has a point, and nothing else has.
	for _, m := range measures {
		if strings.HasPrefix(m.name, "avg_") {
			fmt.Fprintf(w, "zk_%s\t%.4f\n", m.name, m.value)
		} else {
			fmt.Fprintf(w, "zk_%s\t%.0f\n", m.name, m.value)
		}
	}
}

func (l *loop) conf(w io.Writer) {
	current := *l.cfg
	current.Node.Store.Config = l.Node.Status().Members
	writeConfiguration(w, &current)
}

func writeConfiguration(w io.Writer, cfg *zoocfg.Config) {
	n := &cfg.Node
	list, _ := member.ParseList(n.Store.Config) // which zabd wrote
	self, listed := list.Find(n.ID)
	if !listed {
		self, listed = cfg.Self()
	}
	plain, secure := cfg.ClientAddresses(self)
	least, greatest := n.SessionTimeouts()
	fmt.Fprintf(w, "clientPort=%s\nsecureClientPort=%s\n", portOf(plain), portOf(secure))
	fmt.Fprintf(w, "dataDir=%s\ndataDirSize=%d\ndataLogDir=%s\ndataLogSize=%d\n", n.DataDir, dirSize(n.DataDir), n.LogDir, dirSize(n.LogDir))
	fmt.Fprintf(w, "tickTime=%d\nmaxClientCnxns=%d\nminSessionTimeout=%d\nmaxSessionTimeout=%d\nclientPortListenBacklog=-1\nserverId=%d\n",
		n.Tick.Milliseconds(), cfg.MaxPerIP, least.Milliseconds(), greatest.Milliseconds(), n.ID)
	if listed {
		peerType := 0
		if self.Observer {
			peerType = 1
		}
		fmt.Fprintf(w, "initLimit=%d\nsyncLimit=%d\nelectionAlg=3\nelectionPort=%d\nquorumPort=%d\npeerType=%d\nmembership: \n%s",
			n.InitLimit, n.SyncLimit, self.Endpoints[0].ElectionPort, self.Endpoints[0].QuorumPort, peerType, n.Store.Config)
	}
}

func portOf(address string) string {
	if _, port, err := net.SplitHostPort(address); err == nil {
		return port
	}
	return "-1"
}

// dirSize leaves out whatever is purged while it counts.
func dirSize(dir string) (size int64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
	}
	return size
}

func (l *loop) dirs(w io.Writer) {
	fmt.Fprintf(w, "datadir_size: %d\nlogdir_size: %d\n", dirSize(l.cfg.Node.DataDir), dirSize(l.cfg.Node.LogDir))
}

func (l *loop) dump(w io.Writer) {
	sessions := l.Node.Sessions()
	fmt.Fprintf(w, "SessionTracker dump:\nGlobal Sessions(%d):\n", len(sessions))
	for _, s := range sessions {
		fmt.Fprintf(w, "%v\t%dms\n", s.ID, s.Timeout.Milliseconds())
	}
	owners := slices.DeleteFunc(sessions, func(s server.SessionStatus) bool { return len(s.Ephemerals) == 0 })
	fmt.Fprintf(w, "ephemeral nodes dump:\nSessions with Ephemerals (%d):\n", len(owners))
	for _, s := range owners {
		fmt.Fprintf(w, "%v:\n\t%s\n", s.ID, strings.Join(s.Ephemerals, "\n\t"))
	}
	fmt.Fprintln(w, "Connections dump:")
	for _, c := range l.Node.Connections() {
		fmt.Fprintf(w, "\tip: /%s sessionId: %v\n", c.Remote, c.Session)
	}
}

// dataWatches lists each session's watched paths and each path's sessions. As in ZooKeeper, child watches are left out.
func (l *loop) dataWatches() (bySession, byPath map[string][]string, total int) {
	sessions := map[server.ConnID]string{}
	for _, c := range l.Node.Connections() {
		sessions[c.ID] = c.Session.String()
	}
	bySession, byPath = map[string][]string{}, map[string][]string{}
	for _, watch := range l.Node.Watches() {
		if watch.Kind != zk.WatchChildren {
			session := sessions[server.ConnID(watch.Watcher)]
			bySession[session] = append(bySession[session], watch.Path)
			byPath[watch.Path] = append(byPath[watch.Path], session)
			total++
		}
	}
	return bySession, byPath, total
}

func (l *loop) wchs(w io.Writer) {
	bySession, byPath, total := l.dataWatches()
	fmt.Fprintf(w, "%d connections watching %d paths\nTotal watches:%d\n", len(bySession), len(byPath), total)
}

func (l *loop) wchc(w io.Writer) {
	bySession, _, _ := l.dataWatches()
	writeGroups(w, bySession)
}

func (l *loop) wchp(w io.Writer) {
	_, byPath, _ := l.dataWatches()
	writeGroups(w, byPath)
}

func writeGroups(w io.Writer, groups map[string][]string) {
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		fmt.Fprintf(w, "%s\n\t%s\n", key, strings.Join(groups[key], "\n\t"))
	}
	fmt.Fprintln(w)
}
