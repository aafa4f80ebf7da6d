package store

import (
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

// Config is the data that the last reconfiguration gave /zookeeper/config. While it is empty, reads see Options.Config.
func (s *Store) Config() string {
	n := s.tree.at(s.config)
	return n.blob[n.nameLength:]
}

// Reconfigure appends the transaction that changes /zookeeper/config, if c may write there.
// It holds the membership before as well, which a server that is new may not know.
func (p *Pending) Reconfigure(dst []byte, zxid zk.Zxid, now int64, c Caller, from, to string) ([]byte, zk.Code) {
	n, code := p.access(c, configPath, zk.PermWrite)
	if code != zk.OK {
		return dst, code
	}
	p.zxid = zxid
	n.version, n.mtime, n.dataLength = zk.AnyVersion, now, int32(len(to))
	p.put(configPath, n)
	dst = codec.AppendInts(appendHeader(dst, zk.OpReconfig, c.Session, zk.OK), now)
	return codec.AppendField(codec.AppendField(dst, from), to), zk.OK
}

// Reconfiguration returns what was given to Reconfigure, if that made the transaction.
func Reconfiguration(txn []byte) (from, to string, ok bool) {
	r := codec.Reader{Rest: txn}
	if zk.Op(r.Int()) != zk.OpReconfig {
		return "", "", false
	}
	_, code, _ := r.Int(), zk.Code(r.Int()), r.Int()
	from, to = string(r.Field()), string(r.Field())
	return from, to, code == zk.OK && !r.Failed
}

func (a *applier) reconfigure(reply *zk.Reply) {
	a.Field()
	n := a.replaceData(a.config, a.Field())
	n.version, n.mzxid, n.mtime = zk.AnyVersion, a.zxid, a.now
	reply.Data, reply.Stat = n.data(), n.stat()
	a.changed(zk.NodeDataChanged, configPath, n)
}
