package zoocfg

import (
	"log/slog"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/zabotage/zabotage/internal/zoocfg/member"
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
	n.Tick = time.Duration(r.capped("tickTime", n.Tick.Milliseconds(), 1, greatestTick.Milliseconds())) * time.Millisecond
	if r.whole("tickTime", 1, 1, greatestTick.Milliseconds()) < 1 {
		r.fail("tickTime", wholeForm, 1, greatestTick.Milliseconds())
	}
	n.InitLimit, n.SyncLimit = r.ticks("initLimit", n.InitLimit), r.ticks("syncLimit", n.SyncLimit)
	n.MinSessionTimeout, n.MaxSessionTimeout = r.sessionTimeout("minSessionTimeout"), r.sessionTimeout("maxSessionTimeout")
	if least, greatest := n.SessionTimeouts(); least > greatest {
		r.fail("minSessionTimeout", "the least session timeout, %v, is above maxSessionTimeout, %v", least, greatest)
	}
	n.ReapInterval = r.millis("znode.container.checkIntervalMs", n.ReapInterval, 1)
}

// ticks reads a limit. ZooKeeper takes 0 for one that is not set, which a standalone server does not mind.
func (r *reader) ticks(key string, fallback int) int {
	if n := r.whole(key, 1, 1, greatestLimit); n < 1 {
		r.warn("%s=%d is taken as the default, %d", key, n, fallback)
		return fallback
	}
	return int(r.capped(key, int64(fallback), 1, greatestLimit))
}

// sessionTimeout is zero for the default, which ZooKeeper writes as -1.
func (r *reader) sessionTimeout(key string) time.Duration {
	if n := r.whole(key, -1, -1, math.MaxInt32); n == -1 || n == 0 && key == "maxSessionTimeout" {
		return 0
	}
	return r.millis(key, 0, 1)
}

func (r *reader) storage(n *nodecfg.Config) {
	n.SnapCount = r.int("snapCount", n.SnapCount, 1)
	if kib := r.capped("snapSizeLimitInKb", n.SnapBytes>>10, math.MinInt64, math.MaxInt64>>12); kib > 0 {
		n.SnapBytes = kib << 10
	} else {
		n.SnapBytes = math.MaxInt64 >> 2
	}
	if retained := r.int("autopurge.snapRetainCount", leastRetained, leastRetained); r.purges() {
		n.RetainSnapshots = retained
	}
	n.NoSync = r.choice("forceSync", "yes", "no") == "no"
	n.RecentCount = r.int("commitLogCount", n.RecentCount, 0)
	n.RecentBytes = int(r.number("zabd.commitLogBytes", int64(n.RecentBytes), 0, math.MaxInt32))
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
	n.MaxFrame = int(r.capped("jute.maxbuffer", int64(n.MaxFrame), 1024, greatestFrame))
	n.OutstandingLimit = r.int("globalOutstandingLimit", n.OutstandingLimit, 1)
	n.Store.ExtendedTypes = r.bool("extendedTypesEnabled", false)
	n.Store.EnforceQuota = r.bool("enforceQuota", false)
	n.Store.SkipACL = r.choice("skipACL", "no", "yes") == "yes"

	const superKey = "DigestAuthenticationProvider.superDigest"
	if n.SuperDigest = r.text(superKey); n.SuperDigest != "" && strings.Count(n.SuperDigest, ":") != 1 {
		r.fail(superKey, "must be user:digest, where digest is the base64 SHA-1 of user:password")
	}
}

func (r *reader) operation(c *Config) {
	c.MaxPerIP = r.int("maxClientCnxns", 60, 0)
	c.MaxConnections = r.int("maxCnxns", 0, 0)
	// The default leaves room for several of the longest replies.
	c.Node.OutputBytes = int(r.number("zabd.outputBytes", max(int64(c.Node.OutputBytes), 4*int64(c.Node.MaxFrame)), 1<<20, 1<<40))
	c.Words = r.list("4lw.commands.whitelist")
	c.QuorumOnAllIPs = r.bool("quorumListenOnAllIPs", false)

	c.LogJSON = r.choice("zabd.logFormat", "text", "json") == "json"
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "warn": slog.LevelWarn, "error": slog.LevelError}
	c.LogLevel = levels[r.choice("zabd.logLevel", "info", "debug", "warn", "error")]

	const portKey = "metricsProvider.httpPort"
	host, port := r.text("metricsProvider.httpHost"), r.text(portKey)
	switch class := r.text("metricsProvider.className"); {
	case strings.HasSuffix(class, prometheusName):
		c.MetricsAddress = member.Address(host, r.port(portKey, 7000))
	case class != "":
		r.warn("metricsProvider.className is ignored: zabd has only the %s", prometheusName)
	case port != "":
		r.warn("metricsProvider.httpPort is ignored until metricsProvider.className names the %s", prometheusName)
	}
	c.Node.Reconfig = r.bool("reconfigEnabled", false)
	c.Profiling = r.bool("zabd.profiling", false)

	for _, key := range absentFeatures {
		if r.bool(key, false) {
			r.warn("%s is ignored: zabd does not have this feature", key)
		}
	}
}

// absentFeatures are switches that deserve a warning only when they are on.
var absentFeatures = []string{
	"admin.enableServer", "readonlymode.enabled", "localSessionsEnabled", "audit.enable",
	"client.portUnification", "portUnification",
}
