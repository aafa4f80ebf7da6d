package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/appcheck"
)

// The kinds of mark that only a replica's lane has.
const actMark, outputMark, sessionMark = "act", "output", "session"

// addReplica marks what a replica printed, and what became of its process and its sessions.
func (l *lanes) addReplica(r history.Record) {
	m := laneMark{kind: sessionMark, at: r.At, until: r.At}
	switch {
	case r.Type == history.NoteRecord && r.Note.Client.App != "":
		m.client = r.Note.Client
		m.kind, m.text = describeNote(r.Note)
	case r.Type == history.ConnectRecord && r.Conn.Client.App != "":
		m.client, m.node, m.text = r.Conn.Client, r.Conn.Node, describeHandshake(r.Conn)
	case r.Type == history.DisconnectRecord && r.Conn.Client.App != "":
		m.client, m.node, m.text = r.Conn.Client, r.Conn.Node, "connection closed"
	default:
		return
	}
	l.admit(m.client)
	if l.all++; l.keeps(m.client.ID, m.kind, m.at, m.until) {
		m.key, m.text = actionKey{id: -l.all}, clip(m.text, maxMarkText) // no violation cites it
		l.keep(m)
	}
}

func describeHandshake(c *history.Conn) string {
	switch {
	case c.Expired:
		return fmt.Sprintf("told that session %v has expired", c.Session)
	case c.Resumed:
		return fmt.Sprintf("resumed session %v", c.Session)
	}
	return fmt.Sprintf("opened session %v, with a timeout of %v", c.Session, c.Timeout)
}

func describeNote(n *history.Note) (kind, text string) {
	values := strings.Join(n.Values, " ")
	switch n.Kind {
	case appcheck.Act:
		return actMark, values
	case appcheck.Started:
		return sessionMark, "process started"
	case appcheck.Stopped:
		return sessionMark, "process stopped: " + values
	case appcheck.Exited, appcheck.Restarted:
		return sessionMark, fmt.Sprint("process exited with status ", n.Number)
	case appcheck.ReplyLost:
		return sessionMark, fmt.Sprintf("reply lost: %s committed at zxid %v", n.Path, n.Zxid)
	case appcheck.GaveUp:
		return sessionMark, fmt.Sprint("no replica has acted for ", time.Duration(n.Number))
	}
	return outputMark, values
}

// clientName is how a proof calls a client.
func clientName(c history.Client) string {
	if c.App != "" {
		return Printable(appcheck.Name(c))
	}
	return fmt.Sprint("client ", c.ID)
}
