package zk

import "strconv"

// WatchKind is a mode of watching a path, numbered as checkWatches and removeWatches number it.
type WatchKind int32

// The modes of watch. WatchAny stands for all of them, in checking and removing.
const (
	WatchChildren WatchKind = iota + 1
	WatchData
	WatchAny
	WatchPersistent
	WatchRecursive
)

// WatchSet is the watches that a client restores on a new connection.
type WatchSet struct {
	// Since is the last zxid that the client saw. One-shot watches fire for later changes.
	Since      Zxid     `json:"since"`
	Data       []string `json:"data,omitempty"`
	Exist      []string `json:"exist,omitempty"` // exists watches on nodes that were absent
	Children   []string `json:"children,omitempty"`
	Persistent []string `json:"persistent,omitempty"`
	Recursive  []string `json:"recursive,omitempty"`
}

// EventType says what happened to a watched node.
type EventType int32

// The types of event. EventNone is made by the client, for a change of State.
const (
	EventNone           EventType = -1
	NodeCreated         EventType = 1
	NodeDeleted         EventType = 2
	NodeDataChanged     EventType = 3
	NodeChildrenChanged EventType = 4
)

var eventNames = map[EventType]string{
	EventNone: "None", NodeCreated: "NodeCreated", NodeDeleted: "NodeDeleted",
	NodeDataChanged: "NodeDataChanged", NodeChildrenChanged: "NodeChildrenChanged",
}

func (t EventType) String() string {
	if name, ok := eventNames[t]; ok {
		return name
	}
	return "event" + strconv.Itoa(int(t))
}

// State is a client's view of its session.
type State int32

// The states of a session. Events from a server always say SyncConnected.
const (
	Disconnected  State = 0
	SyncConnected State = 3
	AuthFailed    State = 4
	Expired       State = -112
)

var stateNames = map[State]string{
	Disconnected: "Disconnected", SyncConnected: "SyncConnected", AuthFailed: "AuthFailed", Expired: "Expired",
}

func (s State) String() string {
	if name, ok := stateNames[s]; ok {
		return name
	}
	return "state" + strconv.Itoa(int(s))
}

// Event is what a watcher is told.
type Event struct {
	Type  EventType `json:"type"`
	State State     `json:"state"`
	Path  string    `json:"path"`
	// Zxid is the change's transaction. It is NoZxid for a catch-up event, and before ZooKeeper 3.9.
	Zxid Zxid `json:"zxid"`
}
