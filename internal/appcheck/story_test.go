package appcheck

import (
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// story writes the history of three replicas on a faultless server, of which it keeps just enough to answer them.
type story struct {
	*history.Recorder
	observer *Observer
	now      time.Duration
	zxid     zk.Zxid
	owners   map[string]zk.Stat
	numbered int
	sessions zk.SessionID
	a, b, c  *player
}

type player struct {
	*story
	client  history.Client
	session zk.SessionID
	conn    int
	online  bool
}

func newStory(acts string) *story {
	header := history.Header{Nodes: 1, Apps: []history.App{{Name: "shop", Replicas: 3, Acts: acts}}}
	s := &story{observer: NewObserver(&header), owners: map[string]zk.Stat{}}
	s.Recorder = history.NewRecorder(history.RecorderOptions{
		Header: header, Observe: s.observer.Observe, Now: func() time.Duration { s.now += time.Millisecond; return s.now },
	})
	for i, p := range []**player{&s.a, &s.b, &s.c} {
		*p = &player{story: s, client: history.Client{ID: i, Workload: history.Harness, App: "shop", Replica: i + 1}}
		(*p).note(Started)
		(*p).open()
	}
	return s
}

func (s *story) finding() checker.Finding { return s.observer.Finding() }

func (s *story) rules() (names []string) {
	for _, v := range s.finding().Violations {
		names = append(names, v.Rule)
	}
	return names
}

// pass lets seconds go by, in each of which those who are online ping, and then each is called.
func (s *story) pass(seconds int, each ...func()) {
	for range seconds {
		s.now += time.Second
		for _, p := range []*player{s.a, s.b, s.c} {
			if p.online {
				p.do(zk.Request{Op: zk.OpPing}, zk.Reply{})
			}
		}
		for _, do := range each {
			do()
		}
	}
}

func (p *player) note(kind string) {
	p.Note(history.Note{Client: p.client, Kind: kind, Values: []string{"ran job"}})
}

func (p *player) act() { p.note(Act) }

func (p *player) open() {
	p.sessions++
	p.session = p.sessions
	p.resume()
}

func (p *player) resume() {
	p.conn, p.online = p.Connected(history.Conn{Client: p.client, Node: 1, Session: p.session}), true
}

func (p *player) disconnect() {
	p.Disconnected(p.conn)
	p.online = false
}

// expire ends the session, and tells nobody.
func (p *player) expire() {
	p.disconnect()
	p.zxid++
	for name, stat := range p.owners {
		if stat.EphemeralOwner == p.session {
			delete(p.owners, name)
		}
	}
}

func (p *player) do(request zk.Request, reply zk.Reply) {
	if reply.Op = request.Op; reply.Zxid == 0 {
		reply.Zxid = p.zxid
	}
	p.Replied(p.Sent(p.conn, &request), &reply)
}

func (p *player) commit(name string) (zk.Request, string) {
	request := zk.Request{Op: zk.OpCreate, Path: name, Mode: zk.Ephemeral}
	if name[len(name)-1] == '-' {
		request.Mode, name = zk.EphemeralSequential, fmt.Sprintf("%s%010d", name, p.numbered)
		p.numbered++
	}
	p.zxid++
	p.owners[name] = zk.Stat{Czxid: p.zxid, EphemeralOwner: p.session}
	return request, name
}

// create makes an ephemeral node, which is sequential if its name ends in a hyphen.
func (p *player) create(name string) string {
	request, made := p.commit(name)
	p.do(request, zk.Reply{Path: made})
	return made
}

// createUnanswered commits, and reconnects. If noted, it was the harness that lost the reply.
func (p *player) createUnanswered(name string, noted bool) string {
	request, made := p.commit(name)
	if p.Sent(p.conn, &request); noted {
		p.Note(history.Note{Client: p.client, Kind: ReplyLost, Session: p.session, Zxid: p.zxid, Path: made})
	}
	p.disconnect()
	p.resume()
	return made
}

func (p *player) remove(name string) {
	p.zxid++
	delete(p.owners, name)
	p.do(zk.Request{Op: zk.OpDelete, Path: name}, zk.Reply{})
}

func (p *player) set(name string) {
	p.zxid++
	p.do(zk.Request{Op: zk.OpSetData, Path: name}, zk.Reply{})
}

func (p *player) get(name string, watch bool) {
	p.do(zk.Request{Op: zk.OpGetData, Path: name, Watch: watch}, zk.Reply{Stat: p.owners[name]})
}

func (p *player) list(parent string, watch bool) {
	var names []string
	for name := range p.owners {
		if path.Dir(name) == parent {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	p.do(zk.Request{Op: zk.OpGetChildren, Path: parent, Watch: watch}, zk.Reply{Children: names})
}

func (p *player) hear(event zk.EventType, name string) {
	p.Event(p.conn, zk.Event{Type: event, Path: name})
}

// publish has the player act and change /config, which the followers hear of and watch again.
func (p *player) publish(followers ...*player) func() {
	return func() {
		p.act()
		p.set("/config")
		for _, f := range followers {
			f.hear(zk.NodeDataChanged, "/config")
			f.get("/config", true)
		}
	}
}
