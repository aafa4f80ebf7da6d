package sim

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
	"github.com/zabotage/zabotage/zk"
)

// The inspector visits the servers all through a run. A workload must hold for any server and any settings, so it
// can ask for little more than a refusal. This knows zabd and its configuration, and so the one answer that is due.

const (
	inspectorsPassword = "secret"
	superSubject       = "CN=chief"
	// addressLikeUser must not pass for an address.
	addressLikeUser = "192.0.2.7"
)

// overlongSubject earns no identity.
var overlongSubject = "CN=" + strings.Repeat("a", 9<<10)

// admitInspector sets up the users and certificates that the inspector shows.
func admitInspector(config *server.Config, d dice) error {
	if config.Store.SkipACL || len(config.RequiredSchemes) > 0 {
		return errors.New("an inspection needs ACLs to be enforced, and no login to be required")
	}
	config.SASL = nodecfg.SASL{
		Passwords:  map[string]string{"inspector": inspectorsPassword, "chief": inspectorsPassword, "super": inspectorsPassword, addressLikeUser: inspectorsPassword},
		SuperUsers: []string{"chief"}, AllowFailed: d.percent(50),
	}
	config.Store.SASL, config.Store.X509, config.SuperDigest = true, true, operatorsDigest()
	if d.percent(70) {
		config.SuperSubject = superSubject
	}
	return nil
}

// drawCircumstances gives some inspected runs what no fault brings about, and no client should notice.
func (c *Cluster) drawCircumstances(config *server.Config, nodes int) {
	if c.inspector.percent(30) {
		config.LogDir = separateLogDir
	}
	if !config.Reconfig && c.inspector.percent(35) {
		c.veteran, c.tamper, c.bareSnapshots = 1+c.inspector.IntN(nodes), c.translate, true
	}
}

// translate makes the veteran seem to be of the first release, and the others seem so to it.
func (c *Cluster) translate(from *process, to int, frame []byte) []byte {
	if from.config.ID != c.veteran && to != c.veteran {
		return frame
	}
	m := readMessage(frame)
	if !m.inFirstRelease() {
		c.invariants.broken(ruleInspectionFailed, "Node %d sent node %d, which speaks the first release's protocol, a message that it cannot read.", from.config.ID, to)
	}
	return m.frame()
}

func (c *Cluster) inspect(ctx context.Context) {
	d := c.inspector
	for visit := 1; c.scheduler.Sleep(ctx, d.upTo(2*c.machines[0].config.Tick)) == nil; visit++ {
		m := c.machines[d.IntN(len(c.machines))]
		i := &inspection{Cluster: c, dice: d, config: m.config, node: fmt.Sprint("/zookeeper/inspection-", visit)}
		stories := []func(){i.login, i.login, i.certificate, i.digests, i.addresses, i.refusals, i.malformed, i.tallies, i.membership, i.membership}
		if d.percent(3) {
			stories = []func(){func() { i.flood(ctx) }}
		}
		i.visit(ctx, oneOf(d, stories...))
	}
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// inspection is one visit, in a session that no history records. Once the connection or the session ends, it asks and judges no more.
type inspection struct {
	*Cluster
	dice   dice
	config server.Config
	// node is a path of its own, where no workload looks.
	node     string
	conn     *clientConn
	replies  *bufio.Reader
	session  zk.SessionID
	password []byte
	// tenure is the server's side of the connection.
	tenure          *tenure
	over, hangUpDue bool
}

func (i *inspection) visit(ctx context.Context, story func()) {
	i.conn = &clientConn{from: netip.MustParseAddr(oneOf(i.dice, "192.0.2.7", "::ffff:192.0.2.7", "2001:db8::7", "fe80::7%eth0"))}
	if subject := oneOf(i.dice, "CN=inspector", superSubject, "", overlongSubject); i.dice.percent(40) {
		i.conn.subject = &subject
	}
	hangUp, err := i.machines[i.config.ID-1].call(ctx, i.conn)
	if err != nil {
		return
	}
	defer hangUp()
	i.replies = bufio.NewReader(i.conn)
	i.shakeHands()
	story()
	i.ask(zk.Request{Op: zk.OpCloseSession}, zk.OK)
	i.requireHangUp()
}

func (i *inspection) exchange(frame []byte) (answer []byte) {
	if i.over {
		return nil
	}
	_, err := i.conn.Write(frame)
	if err == nil {
		answer, err = wire.ReadFrame(i.replies, math.MaxInt32)
	}
	i.over = err != nil
	return answer
}

func (i *inspection) require(holds bool, format string, args ...any) {
	if !holds && !i.over {
		i.invariants.broken(ruleInspectionFailed, "Node %d %s.", i.config.ID, fmt.Sprintf(format, args...))
	}
}

func (i *inspection) shakeHands() {
	least, greatest := i.config.SessionTimeouts()
	request := wire.ConnectRequest{TimeoutMillis: int32(i.dice.upTo(2 * greatest).Milliseconds()), HasReadOnly: i.dice.percent(50)}
	due := min(max(time.Duration(request.TimeoutMillis)*time.Millisecond, least), greatest)
	if i.dice.percent(5) {
		request.Session, due = 1, 0
	}
	// A request that does not wait for the handshake's answer must still be answered after it.
	frames, hasty := wire.AppendConnectRequest(nil, request), due != 0 && len(i.config.RequiredSchemes) == 0 && i.dice.percent(20)
	if hasty {
		frames = wire.AppendRequest(frames, 1, &zk.Request{Op: zk.OpPing})
	}
	reply, err := wire.DecodeConnectReply(i.exchange(frames))
	i.require(err == nil && int64(reply.TimeoutMillis) == due.Milliseconds() && reply.HasReadOnly == request.HasReadOnly,
		"answered the handshake %+v with %+v, where a timeout of %v was due", request, reply, due)
	if i.session, i.password = reply.Session, reply.Password; due == 0 {
		i.requireHangUp()
	} else {
		i.require(slices.ContainsFunc(reply.Password, func(b byte) bool { return b != 0 }), "gave a session the password %x", reply.Password)
		if p := i.machines[i.config.ID-1].process; p != nil && p.inspected != nil && p.inspected.session == i.session {
			i.tenure = p.inspected
		}
	}
	if hasty {
		_, code := i.sendFrame(zk.OpPing, nil)
		i.require(code == zk.OK, "answered a ping behind the handshake with %q", code.Error())
	}
}

// send returns the reply, and its code or that of the step that failed.
func (i *inspection) send(request zk.Request) (zk.Reply, zk.Code) {
	return i.sendFrame(request.Op, wire.AppendRequest(nil, 1, &request))
}

func (i *inspection) sendFrame(op zk.Op, frame []byte) (reply zk.Reply, code zk.Code) {
	wasOver := i.over
	answer, xid := i.exchange(frame), int32(1)
	if op == zk.OpPing {
		xid = wire.XidPing
	}
	err := wire.DecodeReply(answer, op, &reply)
	if i.over && !wasOver && i.tenure != nil && i.tenure.cutShort && !i.hangUpDue {
		i.invariants.broken(ruleInspectionFailed, "Node %d closed a sound connection instead of answering %v.", i.config.ID, op)
	}
	i.require(err == nil, "answered %v with a malformed frame", op)
	i.require(err != nil || int32(binary.BigEndian.Uint32(answer)) == xid, "answered %v under another xid", op)
	// As in ZooKeeper, what concerns the connection alone bears no zxid.
	apart := op == zk.OpAuth || op == zk.OpSASL || reply.Err == zk.ErrSessionClosedRequireAuth || reply.Err == zk.ErrUnimplemented && op != zk.OpReconfig
	i.require((reply.Zxid <= 0) == apart, "answered %v with the zxid %v", op, reply.Zxid)
	code = reply.Err
	if failed := slices.IndexFunc(reply.Results, func(step zk.Reply) bool { return step.Err != zk.OK }); failed >= 0 {
		code = reply.Results[failed].Err
	}
	i.over = i.over || code == zk.ErrSessionExpired
	return reply, code
}

func (i *inspection) ask(request zk.Request, due zk.Code) zk.Reply {
	// The answer may be lost on its way, after the server has rightly closed the connection behind it.
	i.hangUpDue = due == zk.ErrAuthFailed || due == zk.ErrUnimplemented || due == zk.ErrSessionClosedRequireAuth
	reply, code := i.send(request)
	i.require(code == due, "answered %v of %.80q with %q, where %q was due", request.Op, request.Path, code.Error(), due.Error())
	return reply
}

func (i *inspection) requireHangUp() {
	answer := i.exchange(wire.AppendRequest(nil, 1, &zk.Request{Op: zk.OpPing}))
	i.require(answer == nil, "went on serving a connection that it should have closed")
	i.over = true
}
