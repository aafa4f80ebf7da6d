package history

import (
	"fmt"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

// String describes the request and what came of it, on one line.
func (op *Op) String() string {
	request := describeRequest(&op.Request)
	if !op.Answered() {
		return request + " → no reply"
	}
	text := request + " → " + describeReply(&op.Request, &op.Reply)
	if op.Reply.Zxid > 0 {
		text += " at zxid " + op.Reply.Zxid.String()
	}
	return text
}

var modeNames = map[zk.CreateMode]string{
	zk.Ephemeral: " ephemeral", zk.PersistentSequential: " sequential", zk.EphemeralSequential: " ephemeral sequential",
	zk.Container: " container", zk.PersistentTTL: " TTL", zk.PersistentSequentialTTL: " TTL sequential",
}

var kindNames = map[zk.WatchKind]string{
	zk.WatchChildren: " children", zk.WatchData: " data", zk.WatchAny: " any",
	zk.WatchPersistent: " persistent", zk.WatchRecursive: " recursive",
}

func describeRequest(r *zk.Request) string {
	text := r.Op.String()
	if r.Path != "" {
		text += " " + r.Path
	}
	if len(r.Data) > 0 {
		text += " " + quote(r.Data)
	}
	text += modeNames[r.Mode] + kindNames[r.Kind]
	if r.Watch {
		text += " and watch"
	}
	switch r.Op {
	case zk.OpSetData, zk.OpDelete, zk.OpSetACL, zk.OpCheck:
		if r.Version != zk.AnyVersion {
			text += fmt.Sprintf(" if version %d", r.Version)
		}
	case zk.OpMulti, zk.OpMultiRead:
		text += " " + list(len(r.Ops), func(i int) string { return describeRequest(&r.Ops[i]) })
	}
	if w := r.Watches; w != nil {
		count := len(w.Data) + len(w.Exist) + len(w.Children) + len(w.Persistent) + len(w.Recursive)
		text += fmt.Sprintf(" (%d, since zxid %v)", count, w.Since)
	}
	return text
}

func describeReply(request *zk.Request, r *zk.Reply) string {
	switch {
	case r.Err != zk.OK:
		return r.Err.Error()
	case r.Op == zk.OpError:
		return "undone"
	case request.Op.IsCreate() && r.Path != request.Path:
		return r.Path
	}
	switch request.Op {
	case zk.OpGetData:
		return fmt.Sprintf("%s, version %d", quote(r.Data), r.Stat.Version)
	case zk.OpSetData, zk.OpExists:
		return fmt.Sprintf("version %d", r.Stat.Version)
	case zk.OpGetChildren, zk.OpGetChildren2, zk.OpGetEphemerals:
		return list(len(r.Children), func(i int) string { return r.Children[i] })
	case zk.OpGetAllChildrenNumber:
		return fmt.Sprint(r.Count)
	case zk.OpGetACL:
		return list(len(r.ACL), func(i int) string { return fmt.Sprintf("%s:%s=%d", r.ACL[i].Scheme, r.ACL[i].ID, r.ACL[i].Perms) })
	case zk.OpMulti, zk.OpMultiRead:
		return list(min(len(r.Results), len(request.Ops)), func(i int) string { return describeReply(&request.Ops[i], &r.Results[i]) })
	}
	return "ok"
}

func quote(data []byte) string {
	const most = 40
	if len(data) > most {
		return fmt.Sprintf("%q… (%d bytes)", data[:most], len(data))
	}
	return fmt.Sprintf("%q", data)
}

func list(count int, item func(int) string) string {
	const most = 6
	var items []string
	for i := range min(count, most) {
		items = append(items, item(i))
	}
	if count > most {
		items = append(items, fmt.Sprintf("and %d more", count-most))
	}
	return "[" + strings.Join(items, "; ") + "]"
}
