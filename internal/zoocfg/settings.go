package zoocfg

import (
	"log/slog"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
)

const (
	leastRetained = 3
	// greatestFrame keeps the longest message between peers within a frame's 31-bit length.
	greatestFrame  = 200 << 20
	greatestChunk  = 16 << 20
	greatestTick   = time.Hour
	greatestLimit  = 1_000_000
	prometheusName = "PrometheusMetricsProvider"
)

// settings reads everything that is the same on each server and needs no other file.
func (r *reader) settings() *Config {
	c := &Config{Node: nodecfg.Defaults()}
	r.timing(&c.Node)
	r.storage(&c.Node)
	r.requests(&c.Node)
	r.operation(c)
	r.refuseMissingProtection()
	return c
}

func (r *reader) timing(n *nodecfg.Config) {
	n.Tick = time.Duration(r.number("tickTime", n.Tick.Milliseconds(), 1, greatestTick.Milliseconds())) * time.Millisecond
	n.InitLimit = int(r.number("initLimit", int64(n.InitLimit), 1, greatestLimit))
	n.SyncLimit = int(r.number("syncLimit", int64(n.SyncLimit), 1, greatestLimit))
	// ZooKeeper writes the default as -1.
	n.MinSessionTimeout = max(0, r.millis("minSessionTimeout", 0, -1))
	n.MaxSessionTimeout = max(0, r.millis("maxSessionTimeout", 0, -1))
	if least, greatest := n.SessionTimeouts(); least > greatest {
		r.fail("minSessionTimeout", "the least session timeout, %v, is above maxSessionTimeout, %v", least, greatest)
	}
	n.ReapInterval = r.millis("znode.container.checkIntervalMs", n.ReapInterval, 1)
}

func (r *reader) storage(n *nodecfg.Config) {
	n.SnapCount = r.int("snapCount", n.SnapCount, 1)
	if kib := r.number("snapSizeLimitInKb", n.SnapBytes>>10, math.MinInt32, math.MaxInt64>>12); kib > 0 {
		n.SnapBytes = kib << 10
	} else {
		n.SnapBytes = math.MaxInt64 >> 2
	}
	retained := r.int("autopurge.snapRetainCount", leastRetained, 0)
	if retained < leastRetained {
		r.warn("autopurge.snapRetainCount is raised to its minimum, %d", leastRetained)
	}
	if r.purges() {
		n.RetainSnapshots = max(retained, leastRetained)
	}
	n.NoSync = r.choice("forceSync", "yes", "no") == "no"
	n.RecentCount = r.int("commitLogCount", n.RecentCount, 0)
	n.RecentBytes = r.int("zabd.commitLogBytes", n.RecentBytes, 0)
	n.ChunkBytes = int(r.number("zabd.chunkBytes", int64(n.ChunkBytes), 1, greatestChunk))
	n.SegmentBytes = r.number("zabd.segmentBytes", n.SegmentBytes, 0, 1<<40)
	n.InitialCounter = uint32(r.number("testingonly.initialZxid", int64(n.InitialCounter), 0, math.MaxUint32))
}

// purges reads the interval only as on or off, since zabd purges after each snapshot.
func (r *reader) purges() bool {
	const key = "autopurge.purgeInterval"
	value := r.text(key)
	if value == "" {
		return false
	}
	for _, unit := range []string{"", "ms", "s", "m", "h", "d"} {
		if digits, ok := strings.CutSuffix(strings.ToLower(value), unit); ok {
			if n, err := strconv.Atoi(digits); err == nil {
				return n > 0
			}
		}
	}
	r.fail(key, "must be a number of hours, or a time such as 30m")
	return false
}

func (r *reader) requests(n *nodecfg.Config) {
	n.MaxFrame = int(r.number("jute.maxbuffer", int64(n.MaxFrame), 1024, greatestFrame))
	n.OutstandingLimit = r.int("globalOutstandingLimit", n.OutstandingLimit, 1)
	n.Store.ExtendedTypes = r.bool("extendedTypesEnabled", false)
	n.Store.EnforceQuota = r.bool("enforceQuota", false)
	n.Store.SkipACL = r.choice("skipACL", "no", "yes") == "yes"

	const superKey, schemesKey = "DigestAuthenticationProvider.superDigest", "enforce.auth.schemes"
	if n.SuperDigest = r.text(superKey); n.SuperDigest != "" && strings.Count(n.SuperDigest, ":") != 1 {
		r.fail(superKey, "must be user:digest, where digest is the base64 SHA-1 of user:password")
	}
	schemes := r.list(schemesKey)
	if !r.bool("enforce.auth.enabled", false) {
		return
	}
	n.RequiredSchemes = schemes
	if len(schemes) == 0 || slices.ContainsFunc(schemes, func(s string) bool { return s != "digest" && s != "ip" }) {
		r.fail(schemesKey, "enforce.auth.enabled needs a list of schemes, and zabd has only digest and ip")
	}
}

func (r *reader) operation(c *Config) {
	c.MaxPerIP = r.int("maxClientCnxns", 60, 0)
	c.MaxConnections = r.int("maxCnxns", 0, 0)
	c.Words = r.list("4lw.commands.whitelist")
	c.QuorumOnAllIPs = r.bool("quorumListenOnAllIPs", false)

	c.LogJSON = r.choice("zabd.logFormat", "text", "json") == "json"
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "warn": slog.LevelWarn, "error": slog.LevelError}
	c.LogLevel = levels[r.choice("zabd.logLevel", "info", "debug", "warn", "error")]

	host, port := r.text("metricsProvider.httpHost"), r.port("metricsProvider.httpPort", 7000)
	switch class := r.text("metricsProvider.className"); {
	case strings.HasSuffix(class, prometheusName):
		c.MetricsAddress = address(host, port)
	case class != "":
		r.warn("metricsProvider.className is ignored: zabd has only the %s", prometheusName)
	case r.keys["metricsProvider.httpPort"] != "":
		r.warn("metricsProvider.httpPort is ignored until metricsProvider.className names the %s", prometheusName)
	}
	c.Profiling = r.bool("zabd.profiling", false)

	for _, key := range absentFeatures {
		if r.bool(key, false) {
			r.warn("%s is ignored: zabd does not have this feature", key)
		}
	}
}

// absentFeatures are switches that deserve a warning only when they are on.
var absentFeatures = []string{
	"admin.enableServer", "reconfigEnabled", "readonlymode.enabled", "localSessionsEnabled", "audit.enable",
	"client.portUnification", "portUnification",
}

func address(host string, port int) string {
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(port))
}
