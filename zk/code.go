package zk

import "strconv"

// Code is a reply's error code. Every code but OK serves as an error for errors.Is.
type Code int32

// The codes that a server sends. A client makes ErrConnectionLoss when it cannot know whether a
// request took effect. Some servers send that, or ErrOperationTimeout, when they cannot either.
const (
	OK                          Code = 0
	ErrSystem                   Code = -1
	ErrRuntimeInconsistency     Code = -2
	ErrConnectionLoss           Code = -4
	ErrMarshalling              Code = -5
	ErrUnimplemented            Code = -6
	ErrOperationTimeout         Code = -7
	ErrBadArguments             Code = -8
	ErrNewConfigNoQuorum        Code = -13
	ErrReconfigInProgress       Code = -14
	ErrAPI                      Code = -100
	ErrNoNode                   Code = -101
	ErrNoAuth                   Code = -102
	ErrBadVersion               Code = -103
	ErrNoChildrenForEphemerals  Code = -108
	ErrNodeExists               Code = -110
	ErrNotEmpty                 Code = -111
	ErrSessionExpired           Code = -112
	ErrInvalidACL               Code = -114
	ErrAuthFailed               Code = -115
	ErrSessionMoved             Code = -118
	ErrNotReadOnly              Code = -119
	ErrNoWatcher                Code = -121
	ErrReconfigDisabled         Code = -123
	ErrSessionClosedRequireAuth Code = -124
	ErrQuotaExceeded            Code = -125
	ErrThrottled                Code = -127
)

var codeNames = map[Code]string{
	OK: "OK", ErrRuntimeInconsistency: "RuntimeInconsistency", ErrConnectionLoss: "ConnectionLoss",
	ErrMarshalling: "MarshallingError", ErrUnimplemented: "Unimplemented", ErrBadArguments: "BadArguments",
	ErrNoNode: "NoNode", ErrNoAuth: "NoAuth", ErrBadVersion: "BadVersion",
	ErrNoChildrenForEphemerals: "NoChildrenForEphemerals", ErrNodeExists: "NodeExists", ErrNotEmpty: "NotEmpty",
	ErrSessionExpired: "SessionExpired", ErrInvalidACL: "InvalidACL", ErrAuthFailed: "AuthFailed",
	ErrSessionMoved: "SessionMoved", ErrNotReadOnly: "NotReadOnly", ErrNoWatcher: "NoWatcher",
	ErrReconfigDisabled: "ReconfigDisabled", ErrSessionClosedRequireAuth: "SessionClosedRequireAuth",
	ErrQuotaExceeded: "QuotaExceeded", ErrThrottled: "Throttled",
	ErrNewConfigNoQuorum: "NewConfigNoQuorum", ErrReconfigInProgress: "ReconfigInProgress",
	ErrSystem: "SystemError", ErrAPI: "APIError", ErrOperationTimeout: "OperationTimeout",
}

// Error returns the name that ZooKeeper gives the code, such as NoNode.
func (c Code) Error() string {
	if name, ok := codeNames[c]; ok {
		return name
	}
	return "error " + strconv.Itoa(int(c))
}
