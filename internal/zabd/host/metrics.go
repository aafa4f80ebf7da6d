package host

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zabd/streams"
)

const maxMetricsConnections = 64

// measure is one figure of both mntr and Prometheus, under ZooKeeper's name where it has one.
type measure struct {
	name, help string
	value      float64
}

func (l *loop) measures(s *server.Status) []measure {
	var files unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // cannot fail for this resource
	open, links, outputBytes := l.Counts()
	measures := []measure{
		{"avg_latency", "Mean time to answer a request, in milliseconds.", averageMillis(s.Traffic)},
		{"min_latency", "Least time to answer a request, in milliseconds.", float64(s.MinLatency.Milliseconds())},
		{"max_latency", "Greatest time to answer a request, in milliseconds.", float64(s.MaxLatency.Milliseconds())},
		{"packets_received", "Frames received from clients.", float64(s.Received)},
		{"packets_sent", "Frames sent to clients.", float64(s.Sent)},
		{"num_alive_connections", "Client connections.", float64(s.Connections)},
		{"outstanding_requests", "Requests not yet answered.", float64(s.Outstanding)},
		{"znode_count", "Nodes in the tree.", float64(shownNodes(s))},
		{"watch_count", "Watches held by this server's clients.", float64(s.Watches)},
		{"ephemerals_count", "Ephemeral nodes.", float64(s.Ephemerals)},
		{"global_sessions", "Sessions in the ensemble.", float64(s.Sessions)},
		{"approximate_data_size", "Bytes of paths and data in the tree.", float64(s.DataBytes)},
		{"open_file_descriptor_count", "Client and peer sockets.", float64(open)},
		{"max_file_descriptor_count", "The process's limit on descriptors.", float64(files.Cur)},
		{"uptime", "Milliseconds since the process started.", float64(time.Since(l.started).Milliseconds())},
		{"quorum_size", "Voting servers.", float64(s.Voters)},
		{"looking_count", "Elections that this server has entered.", float64(l.marks[server.MarkElection])},
		{"unread_output_bytes", "Memory that holds what clients have yet to read.", float64(outputBytes)},
		{"epoch", "The current leader's epoch.", float64(s.Epoch)},
		{"peer_links", "Links to other servers that are up.", float64(links)},
	}
	if l.mode(s) != string(server.Leader) {
		return measures
	}
	return append(measures, []measure{
		{"learners", "Followers and observers of this leader.", float64(s.Learners)},
		{"synced_followers", "Followers that have caught up.", float64(s.SyncedFollowers)},
		{"synced_observers", "Observers that have caught up.", float64(s.SyncedObservers)},
		{"pending_syncs", "Syncs that wait for a quorum.", float64(s.PendingSyncs)},
		{"last_proposal_size", "Bytes in the last proposal.", float64(s.LastProposal)},
		{"min_proposal_size", "Bytes in the smallest proposal.", float64(s.MinProposal)},
		{"max_proposal_size", "Bytes in the largest proposal.", float64(s.MaxProposal)},
	}...)
}

var (
	stateDesc = prometheus.NewDesc("server_state", "1 for the server's present role.", []string{"state"}, nil)
	stepDesc  = prometheus.NewDesc("zabd_steps_total", "Times that the server took a notable step.", []string{"step"}, nil)
	// These have the JVM's names, on which ZooKeeper's alert rule for memory is written.
	heapDesc  = prometheus.NewDesc("jvm_memory_bytes_used", "Bytes in Go's heap.", []string{"area"}, nil)
	limitDesc = prometheus.NewDesc("jvm_memory_bytes_max", "The most memory that the process can have.", []string{"area"}, nil)
)

// collector reads the node in one turn for each scrape.
type collector struct {
	ctx  context.Context
	loop *loop
}

// Describe sends nothing, because the set of metrics depends on the role.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	var (
		mode     string
		measures []measure
		marks    map[server.Mark]int
	)
	answered := c.loop.ask(c.ctx, func() {
		s := c.loop.Node.Status()
		mode, measures, marks = c.loop.mode(&s), c.loop.measures(&s), maps.Clone(c.loop.marks)
	})
	if !answered {
		return
	}
	out <- prometheus.MustNewConstMetric(stateDesc, prometheus.GaugeValue, 1, mode)
	for _, m := range measures {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(m.name, m.help, nil, nil), prometheus.GaugeValue, m.value)
	}
	for _, t := range c.loop.timings.read() {
		out <- prometheus.MustNewConstSummary(prometheus.NewDesc(t.name, t.help, nil, nil), uint64(t.count), millis(t.sum), nil)
	}
	out <- prometheus.MustNewConstMetric(heapDesc, prometheus.GaugeValue, heapBytes(), "heap")
	out <- prometheus.MustNewConstMetric(limitDesc, prometheus.GaugeValue, memoryLimit(), "heap")
	for mark, count := range marks {
		out <- prometheus.MustNewConstMetric(stepDesc, prometheus.CounterValue, float64(count), string(mark))
	}
}

func (h *host) openMetrics(ctx context.Context) error {
	if h.cfg.MetricsAddress == "" {
		return nil
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{ctx, h.loop}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	if h.cfg.Profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	}
	web := &http.Server{Handler: mux, ReadTimeout: streams.HandshakeTimeout, WriteTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	return h.listen(ctx, "metrics", h.cfg.MetricsAddress, func(listener net.Listener) {
		_ = web.Serve(netutil.LimitListener(listener, maxMetricsConnections)) // ends when the listener is closed
		web.Close()
	})
}
