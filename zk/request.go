package zk

import "strconv"

// Op is a request's opcode.
type Op int32

// The opcodes that a client may send. OpError marks a failed step in a multi's reply.
const (
	OpCreate               Op = 1
	OpDelete               Op = 2
	OpExists               Op = 3
	OpGetData              Op = 4
	OpSetData              Op = 5
	OpGetACL               Op = 6
	OpSetACL               Op = 7
	OpGetChildren          Op = 8
	OpSync                 Op = 9
	OpPing                 Op = 11
	OpGetChildren2         Op = 12
	OpCheck                Op = 13
	OpMulti                Op = 14
	OpCreate2              Op = 15
	OpReconfig             Op = 16
	OpCheckWatches         Op = 17
	OpRemoveWatches        Op = 18
	OpCreateContainer      Op = 19
	OpCreateTTL            Op = 21
	OpMultiRead            Op = 22
	OpAuth                 Op = 100
	OpSetWatches           Op = 101
	OpSASL                 Op = 102
	OpGetEphemerals        Op = 103
	OpGetAllChildrenNumber Op = 104
	OpSetWatches2          Op = 105
	OpAddWatch             Op = 106
	OpWhoAmI               Op = 107
	OpCloseSession         Op = -11
	OpError                Op = -1
)

var opNames = map[Op]string{
	OpCreate: "create", OpDelete: "delete", OpExists: "exists", OpGetData: "getData", OpSetData: "setData",
	OpGetACL: "getACL", OpSetACL: "setACL", OpGetChildren: "getChildren", OpSync: "sync", OpPing: "ping",
	OpGetChildren2: "getChildren2", OpCheck: "check", OpMulti: "multi", OpCreate2: "create2",
	OpReconfig: "reconfig", OpCheckWatches: "checkWatches", OpRemoveWatches: "removeWatches",
	OpCreateContainer: "createContainer", OpCreateTTL: "createTTL", OpMultiRead: "multiRead", OpAuth: "auth",
	OpSetWatches: "setWatches", OpSASL: "sasl", OpGetEphemerals: "getEphemerals",
	OpGetAllChildrenNumber: "getAllChildrenNumber", OpSetWatches2: "setWatches2", OpAddWatch: "addWatch",
	OpWhoAmI: "whoAmI", OpCloseSession: "closeSession", OpError: "error",
}

func (o Op) String() string {
	if name, ok := opNames[o]; ok {
		return name
	}
	return "op" + strconv.Itoa(int(o))
}

// IsCreate reports whether o is one of the four opcodes that create a node.
func (o Op) IsCreate() bool {
	return o == OpCreate || o == OpCreate2 || o == OpCreateContainer || o == OpCreateTTL
}

// IsWrite reports whether o goes through the leader and takes a zxid, even when refused.
func (o Op) IsWrite() bool {
	return o.IsCreate() || o == OpDelete || o == OpSetData || o == OpSetACL || o == OpMulti || o == OpCloseSession
}

// CreateMode is the kind of node to create. It is an enumeration, not a set of bits.
type CreateMode int32

// The kinds of node.
const (
	Persistent CreateMode = iota
	Ephemeral
	PersistentSequential
	EphemeralSequential
	Container
	PersistentTTL
	PersistentSequentialTTL
)

// IsEphemeral reports whether the node ends with its session.
func (m CreateMode) IsEphemeral() bool { return m == Ephemeral || m == EphemeralSequential }

// IsSequential reports whether the server appends a number to the node's name.
func (m CreateMode) IsSequential() bool {
	return m == PersistentSequential || m == EphemeralSequential || m == PersistentSequentialTTL
}

// Request is any client request. Each opcode uses the fields that its wire form has.
type Request struct {
	Op      Op         `json:"op"`
	Version int32      `json:"version,omitempty"` // delete, setData, setACL, check
	Mode    CreateMode `json:"mode,omitempty"`    // the creates
	// Kind is the watch to add, check or remove. addWatch takes WatchPersistent or WatchRecursive.
	Kind  WatchKind `json:"kind,omitempty"`
	Watch bool      `json:"watch,omitempty"` // exists, getData, getChildren
	TTL   int64     `json:"ttl,omitempty"`   // createTTL, in milliseconds
	// Path is also the prefix of getEphemerals and the scheme of auth.
	Path string `json:"path,omitempty"`
	// Data is also the credential of auth. Nil and empty differ on the wire.
	Data    []byte    `json:"data,omitzero"`
	ACL     []ACL     `json:"acl,omitempty"`
	Ops     []Request `json:"ops,omitempty"`     // multi, multiRead
	Watches *WatchSet `json:"watches,omitempty"` // setWatches, setWatches2
	// Reconfig may be nil, which asks for the same members under a new version.
	Reconfig *Reconfig `json:"reconfig,omitempty"`
}

// Reconfig is a change of an ensemble's membership. Each list has commas between its items.
type Reconfig struct {
	// Joining has server.N lines, for new servers and for those that change. Leaving has ids.
	Joining string `json:"joining,omitempty"`
	Leaving string `json:"leaving,omitempty"`
	// Members, unless empty, has the server.N lines of the whole new membership, and overrides both.
	Members string `json:"members,omitempty"`
	// FromVersion is the version that the membership must have, or AnyConfig.
	FromVersion Zxid `json:"from_version"`
}

// AnyConfig matches every version of a membership.
const AnyConfig Zxid = -1

// Reply is the answer to any request, or to one step of a multi.
type Reply struct {
	// Op is the request's opcode. For a step of a multi it is the type on the wire: OpError if the multi failed.
	Op  Op   `json:"op,omitempty"`
	Err Code `json:"err,omitempty"`
	// Zxid is the last transaction that the server had applied: a write's own.
	Zxid       Zxid       `json:"zxid,omitempty"`
	Path       string     `json:"path,omitempty"` // the creates, sync
	Data       []byte     `json:"data,omitzero"`
	Stat       Stat       `json:"stat,omitzero"`
	Children   []string   `json:"children,omitempty"` // also the paths of getEphemerals
	ACL        []ACL      `json:"acl,omitempty"`
	Count      int32      `json:"count,omitempty"`      // getAllChildrenNumber
	Identities []Identity `json:"identities,omitempty"` // whoAmI
	Results    []Reply    `json:"results,omitempty"`    // multi, multiRead
}

// Undecided reports whether a server has answered that it cannot tell whether the request took effect.
func (r *Reply) Undecided() bool {
	for i := 0; r.Op == OpMulti && i < len(r.Results); i++ {
		if r.Results[i].Undecided() {
			return true
		}
	}
	return r.Err == ErrConnectionLoss || r.Err == ErrOperationTimeout
}
