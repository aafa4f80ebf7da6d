package history

import (
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/zabotage/zabotage/zk"
)

// Format is the number of the file format that this package writes, and the newest that it reads.
const Format = 2

// line is one line of a history file. Its Type says which of the other fields it has.
type line struct {
	Type string        `json:"type"`
	At   time.Duration `json:"at"`
	ID   *int          `json:"id,omitempty"`
	Conn *int          `json:"conn,omitempty"`
	message
	Event    string      `json:"event,omitempty"`
	State    *zk.State   `json:"state,omitempty"` // of an event, unless it is SyncConnected
	Header   *Header     `json:"header,omitempty"`
	Connect  *Conn       `json:"connect,omitempty"`
	Stall    *Stall      `json:"stall,omitempty"`
	Rejected *Rejection  `json:"rejected,omitempty"`
	Note     *Note       `json:"note,omitempty"`
	Fault    *Fault      `json:"fault,omitempty"`
	Role     *RoleChange `json:"role,omitempty"`
	Incident *Incident   `json:"incident,omitempty"`
	Complete bool        `json:"complete,omitempty"`
}

// The types of line.
const (
	lineHeader     = "header"
	lineConnect    = "connect"
	lineDisconnect = "disconnect"
	lineSend       = "send"
	lineReply      = "reply"
	lineEvent      = "event"
	lineStall      = "stall"
	lineRejected   = "rejected"
	lineNote       = "note"
	lineFault      = "fault"
	lineFaultEnd   = "fault-end"
	lineRole       = "role"
	lineIncident   = "incident"
	lineHealed     = "healed"
	lineEnd        = "end"
)

// message is a request or a reply as a person would want to read it: with
// names for numbers, zxids in hexadecimal, and data as text where it is text.
type message struct {
	Op         string        `json:"op,omitempty"`
	Err        string        `json:"err,omitempty"`
	Zxid       hex           `json:"zxid,omitempty"`
	Path       string        `json:"path,omitempty"`
	Data       *string       `json:"data,omitempty"`
	Binary     []byte        `json:"base64,omitempty"`
	Version    int32         `json:"version,omitempty"`
	Mode       zk.CreateMode `json:"mode,omitempty"`
	Kind       zk.WatchKind  `json:"kind,omitempty"`
	Watch      bool          `json:"watch,omitempty"`
	TTL        int64         `json:"ttl,omitempty"`
	Count      int32         `json:"count,omitempty"`
	Stat       *stat         `json:"stat,omitempty"`
	Children   []string      `json:"children,omitempty"`
	ACL        []zk.ACL      `json:"acl,omitempty"`
	Identities []zk.Identity `json:"identities,omitempty"`
	Watches    *zk.WatchSet  `json:"watches,omitempty"`
	Steps      []message     `json:"steps,omitempty"`
}

type stat struct {
	Czxid       hex   `json:"czxid,omitempty"`
	Mzxid       hex   `json:"mzxid,omitempty"`
	Pzxid       hex   `json:"pzxid,omitempty"`
	Ctime       int64 `json:"ctime,omitempty"`
	Mtime       int64 `json:"mtime,omitempty"`
	Owner       hex   `json:"owner,omitempty"`
	Version     int32 `json:"version,omitempty"`
	Cversion    int32 `json:"cversion,omitempty"`
	Aversion    int32 `json:"aversion,omitempty"`
	DataLength  int32 `json:"length,omitempty"`
	NumChildren int32 `json:"children,omitempty"`
}

// hex is a number written as servers log it, so that one can be searched for in the other.
type hex int64

func (h hex) MarshalText() ([]byte, error) {
	return strconv.AppendUint(append(make([]byte, 0, 18), "0x"...), uint64(h), 16), nil
}

func (h *hex) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 0, 64)
	if err != nil {
		return fmt.Errorf("%.40q is not a number such as 0x100000001", text)
	}
	*h = hex(n)
	return nil
}

func (m *message) setData(data []byte) {
	switch {
	case data == nil:
	case utf8.Valid(data):
		m.Data = new(string(data))
	default:
		m.Binary = data
	}
}

func (m *message) data() []byte {
	if m.Data != nil {
		return []byte(*m.Data)
	}
	return m.Binary
}

func requestMessage(r *zk.Request) message {
	m := message{
		Op: r.Op.String(), Path: r.Path, Version: r.Version, Mode: r.Mode, Kind: r.Kind,
		Watch: r.Watch, TTL: r.TTL, ACL: r.ACL, Watches: r.Watches,
	}
	m.setData(r.Data)
	for i := range r.Ops {
		m.Steps = append(m.Steps, requestMessage(&r.Ops[i]))
	}
	return m
}

func replyMessage(r *zk.Reply) message {
	m := message{
		Op: r.Op.String(), Zxid: hex(r.Zxid), Path: r.Path, Count: r.Count,
		Children: r.Children, ACL: r.ACL, Identities: r.Identities,
	}
	m.setData(r.Data)
	if r.Err != zk.OK {
		m.Err = r.Err.Error()
	}
	if s := &r.Stat; *s != (zk.Stat{}) {
		m.Stat = &stat{
			hex(s.Czxid), hex(s.Mzxid), hex(s.Pzxid), s.Ctime, s.Mtime, hex(s.EphemeralOwner),
			s.Version, s.Cversion, s.Aversion, s.DataLength, s.NumChildren,
		}
	}
	for i := range r.Results {
		m.Steps = append(m.Steps, replyMessage(&r.Results[i]))
	}
	return m
}

func (m *message) request() (zk.Request, error) {
	op, err := opNames.parse(m.Op)
	r := zk.Request{
		Op: op, Path: m.Path, Data: m.data(), Version: m.Version, Mode: m.Mode, Kind: m.Kind,
		Watch: m.Watch, TTL: m.TTL, ACL: m.ACL, Watches: m.Watches,
	}
	if len(m.Steps) > 0 {
		r.Ops = make([]zk.Request, len(m.Steps))
	}
	for i := 0; i < len(m.Steps) && err == nil; i++ {
		r.Ops[i], err = m.Steps[i].request()
	}
	return r, err
}

func (m *message) reply() (zk.Reply, error) {
	op, err := opNames.parse(m.Op)
	r := zk.Reply{
		Op: op, Zxid: zk.Zxid(m.Zxid), Path: m.Path, Data: m.data(), Count: m.Count,
		Children: m.Children, ACL: m.ACL, Identities: m.Identities,
	}
	if m.Err != "" && err == nil {
		r.Err, err = codeNames.parse(m.Err)
	}
	if s := m.Stat; s != nil {
		r.Stat = zk.Stat{
			Czxid: zk.Zxid(s.Czxid), Mzxid: zk.Zxid(s.Mzxid), Pzxid: zk.Zxid(s.Pzxid), Ctime: s.Ctime, Mtime: s.Mtime,
			EphemeralOwner: zk.SessionID(s.Owner), Version: s.Version, Cversion: s.Cversion, Aversion: s.Aversion,
			DataLength: s.DataLength, NumChildren: s.NumChildren,
		}
	}
	if len(m.Steps) > 0 {
		r.Results = make([]zk.Reply, len(m.Steps))
	}
	for i := 0; i < len(m.Steps) && err == nil; i++ {
		r.Results[i], err = m.Steps[i].reply()
	}
	return r, err
}
