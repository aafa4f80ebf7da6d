// Package nodecfg holds the settings of one zabd node. It stands apart so that
// reading a zoo.cfg does not need the server, nor the server a parser.
package nodecfg

import (
	"math"
	"time"
)

// Config is what a node needs of zoo.cfg. Start from Defaults.
type Config struct {
	// ID is myid. Voters and Observers together list every server, this one
	// included; a standalone server is the only voter.
	ID                int
	Voters, Observers []int
	// Reconfig is reconfigEnabled. The lists above then hold only until the tree has a membership.
	Reconfig bool
	// FewestVoters is what a reconfig must leave.
	FewestVoters int

	DataDir, LogDir string

	Tick time.Duration
	// InitLimit and SyncLimit are in ticks: for catching up, and for silence.
	InitLimit, SyncLimit int
	// Zero session timeouts mean 2 and 20 ticks.
	MinSessionTimeout, MaxSessionTimeout time.Duration

	// SnapCount and SnapBytes are how much log calls for a snapshot.
	SnapCount int
	SnapBytes int64
	// RetainSnapshots is how many snapshots a purge keeps. Zero never purges.
	RetainSnapshots int
	// SegmentBytes is the size at which a log file is rolled. Zero leaves it to package disk.
	SegmentBytes int64
	// NoSync is forceSync=no.
	NoSync bool
	// RecentCount and RecentBytes bound the applied log that stays in memory.
	// A follower further behind gets a snapshot.
	RecentCount, RecentBytes int
	// ChunkBytes is the size of the messages that carry proposals or a snapshot.
	ChunkBytes int
	// InitialCounter presets the zxid counter, so that tests can reach its end.
	InitialCounter uint32

	// MaxFrame is jute.maxbuffer: the longest request.
	MaxFrame int
	// OutputBytes bounds the memory that holds what clients have yet to read.
	OutputBytes int
	// OutstandingLimit is how many writes this node has in flight before its clients must wait.
	OutstandingLimit int
	// ReapInterval is how often the leader looks for spent container and TTL nodes.
	ReapInterval time.Duration
	// SuperDigest is the digest identity that passes every ACL.
	SuperDigest string
	// SuperSubject, unless empty, is the x509 identity that does.
	SuperSubject string
	SASL         SASL
	// RequiredSchemes, if any, are the schemes of which a connection must prove one before any request.
	RequiredSchemes []string

	Store Store
}

// SASL says who can log in with DIGEST-MD5.
type SASL struct {
	// Passwords is by user, and nil if SASL is off.
	Passwords map[string]string
	// SuperUsers pass every ACL.
	SuperUsers []string
	// AllowFailed lets a client whose login failed go on as a stranger.
	AllowFailed bool
}

// Store converts to store.Options, which explains its fields.
type Store struct {
	ExtendedTypes, EnforceQuota, SkipACL bool
	Config                               string
	MaxACLBytes                          int
	SASL, X509                           bool
}

// Defaults returns a standalone server's configuration, without its directories.
func Defaults() Config {
	return Config{
		ID: 1, Voters: []int{1}, FewestVoters: 2,
		Tick: 3 * time.Second, InitLimit: 10, SyncLimit: 5,
		SnapCount: 100_000, SnapBytes: 4 << 30,
		RecentCount: 50_000, RecentBytes: 8 << 20, ChunkBytes: 256 << 10,
		MaxFrame: 0xfffff, OutputBytes: 128 << 20, OutstandingLimit: 1000, ReapInterval: time.Minute,
	}
}

// SessionTimeouts returns the least and the greatest timeout that a session can have.
func (c *Config) SessionTimeouts() (least, greatest time.Duration) {
	least, greatest = c.MinSessionTimeout, c.MaxSessionTimeout
	if least == 0 {
		least = 2 * c.Tick
	}
	if greatest == 0 {
		greatest = 20 * c.Tick
	}
	return least, greatest
}

// MaxPeerFrame is the longest frame that a node takes from another. It cannot follow
// MaxFrame, since a peer or an earlier run may have had a higher one, and logged what it allowed.
const MaxPeerFrame = math.MaxInt32
