package store

import (
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

// A transaction is the request's opcode, the session and an error code. If the
// code is OK, what follows is the session for opOpenSession, nothing for
// closeSession, and otherwise the time and any number of steps.
// docs/data-directory.md has the layout of each step.

// The transactions that no client asks for, numbered as ZooKeeper numbers them.
const (
	opOpenSession zk.Op = -10
	opReap        zk.Op = 20
)

// The types of step.
const (
	stepCreate = iota + 1
	stepCreateWithStat
	stepDelete
	stepSetData
	stepSetACL
	stepCheck
	stepFailed // stands for each operation of a multi that failed
)

func appendHeader(dst []byte, op zk.Op, session zk.SessionID, code zk.Code) []byte {
	return codec.AppendInts(dst, int64(op), int64(session), int64(code))
}
