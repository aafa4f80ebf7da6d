package host

import (
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
	"github.com/zabotage/zabotage/zk"
)

// lone drives a standalone node in memory.
type lone struct {
	server.Driver // nil: a standalone node has no peers
	*observer
	t        *testing.T
	node     *server.Node
	jobs     []*server.Job
	checksum uint64
}

func (l *lone) SendClient(server.ConnID, []byte) int { return 0 }
func (l *lone) PauseClient(server.ConnID, bool)      {}
func (l *lone) CloseClient(server.ConnID)            {}
func (l *lone) Start(job *server.Job)                { l.jobs = append(l.jobs, job) }
func (l *lone) Fail(err error)                       { l.t.Fatal(err) }

func (l *lone) Applied(_ zk.Zxid, _ zk.Proposal, checksum func() uint64) { l.checksum = checksum() }

func bootLone(t *testing.T, fs *memfs.FS) *lone {
	cfg := nodecfg.Defaults()
	cfg.DataDir, cfg.LogDir, cfg.Store.ExtendedTypes, cfg.Store.EnforceQuota = "/data", "/data", true, true
	l := &lone{t: t, observer: &observer{marks: map[server.Mark]int{}, elections: &timing{}}}
	var err error
	l.node, err = server.Open(cfg, server.Environment{
		Driver: l, FS: fs, Entropy: rand.NewChaCha8([32]byte{}), Log: slog.New(slog.DiscardHandler), Observer: l,
	}, server.Time{})
	require.NoError(t, err)
	l.settle()
	require.Equal(t, server.Leader, l.node.Status().Role)
	return l
}

func (l *lone) settle() {
	for l.node.Flush(); len(l.jobs) > 0; l.node.Flush() {
		job := l.jobs[0]
		l.jobs = l.jobs[1:]
		job.Run()
		l.node.Advance(server.Time{})
		l.node.JobDone(job)
	}
}

// FuzzClientStream sends any bytes, in reads of any size, on an open session.
// The node must stay up, in bounded memory, and replay its log to the same tree.
func FuzzClientStream(f *testing.F) {
	var stream []byte
	for _, r := range []zk.Request{
		{Op: zk.OpAuth, Path: "digest", Data: []byte("u:p")},
		{Op: zk.OpAddWatch, Path: "/", Kind: zk.WatchRecursive},
		rawclient.Create("/a", []byte("x")),
		rawclient.Create("/zookeeper/quota/a", nil),
		rawclient.Create("/zookeeper/quota/a/zookeeper_limits", []byte("count=1,bytes=-1=;countHardLimit=3")),
		rawclient.Create("/zookeeper/quota/a/zookeeper_stats", []byte("count=0,bytes=0")),
		{Op: zk.OpCreate2, Path: "/a/", Mode: zk.EphemeralSequential, ACL: []zk.ACL{{Perms: zk.PermAll, Scheme: "auth"}}},
		{Op: zk.OpCreateTTL, Path: "/t", Mode: zk.PersistentTTL, TTL: 5, ACL: zk.OpenACL()},
		{Op: zk.OpSetWatches, Watches: &zk.WatchSet{Data: []string{"/a"}, Exist: []string{"/b"}}},
		{Op: zk.OpMulti, Ops: []zk.Request{rawclient.Set("/a", nil), {Op: zk.OpCheck, Path: "/t"}, {Op: zk.OpDelete, Path: "/t"}}},
		{Op: zk.OpMultiRead, Ops: []zk.Request{{Op: zk.OpGetData, Path: "/a"}}},
		{Op: zk.OpSetACL, Path: "/a", ACL: []zk.ACL{{Perms: zk.PermRead, Scheme: "ip", ID: "127.0.0.0/8"}}},
		{Op: zk.OpSync, Path: "/"},
		{Op: zk.OpCheck, Path: "/a", Version: 1},
		{Op: zk.OpCloseSession},
	} {
		f.Add(wire.AppendRequest(nil, 1, &r), uint8(0))
		stream = wire.AppendRequest(stream, 1, &r)
	}
	f.Add(stream, uint8(2))
	f.Add(stream, uint8(255))

	f.Fuzz(func(t *testing.T, stream []byte, readSize uint8) {
		fs := memfs.New()
		first := bootLone(t, fs)
		first.node.ClientConnected(1, netip.MustParseAddrPort("127.0.0.1:1"))
		first.node.ClientFrame(1, wire.AppendConnectRequest(nil, rawclient.NewSession(0))[wire.LengthSize:])
		first.settle()
		require.Less(t, testenv.Allocated(func() {
			for _, frames := range cutFrames(stream, int(readSize)+1) {
				for _, frame := range frames {
					first.node.ClientFrame(1, frame)
				}
				first.settle()
			}
		}), 8<<20+2000*len(stream))

		fs.LosePower(memfs.Drop, 0)
		second := bootLone(t, fs)
		require.NotZero(t, first.checksum)
		require.Equal(t, first.checksum, second.checksum)
	})
}

// cutFrames returns the frames that each read completes, up to a bad length.
func cutFrames(stream []byte, readSize int) (reads [][][]byte) {
	var (
		in    codec.Framer
		spare codec.Spares
	)
	for data := range slices.Chunk(stream, readSize) {
		var frames [][]byte
		frame, data, err := in.Next(data, 1<<20, &spare)
		for ; frame != nil; frame, data, err = in.Next(data, 1<<20, &spare) {
			frames = append(frames, slices.Clone(frame))
		}
		if reads = append(reads, frames); err != nil {
			break
		}
	}
	return reads
}
