package differential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	zkclient "github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

const configPath = "/zookeeper/config"

// The two ensembles have their own ports and leaders, so each writes down what it does in
// terms of roles: L led at first, the clients are on A, and B follows too. X and Y never run.
func TestReconfigOnThreeNodes(t *testing.T) {
	options := loopback.Options{Config: map[string]string{
		"reconfigEnabled": "true", "DigestAuthenticationProvider.superDigest": store.Digest([]byte(superCredential)),
		"maxSessionTimeout": "900000", "spareQuorum": loopback.FreePort, "spareElection": loopback.FreePort, "spareClient": loopback.FreePort,
	}}
	apache := reconfigure(t, ensemble.Apache(t, options))
	require.Equal(t, apache, reconfigure(t, ensemble.Zabd(t, options)))
	for _, outcome := range []string{"NoAuth", "BadVersion", "BadArguments", "MarshallingError", "NewConfigNoQuorum", "B:observer"} {
		require.Contains(t, apache, outcome)
	}
}

func reconfigure(t *testing.T, e *loopback.Ensemble) string {
	r := newRoles(t, e)
	const stale, current, whichever = 77, 0, zk.AnyConfig
	for _, change := range []zk.Reconfig{
		{Joining: "{L:participant}, {A:participant},{B:participant}", FromVersion: current},
		{Leaving: "{B}", FromVersion: stale},
		{Joining: "some thing", FromVersion: whichever},
		{Joining: "server.8=nowhere", FromVersion: whichever},
		{Joining: "{X:no client port}", FromVersion: whichever},
		{Members: "{L:participant},{A:participant},colour=red", FromVersion: whichever},
		{Leaving: "two", FromVersion: whichever},
		{Leaving: "{L},{B}", FromVersion: whichever},
		{Members: "{L:participant},{X:participant},{Y:participant}", FromVersion: whichever},
		{Leaving: "{X}", FromVersion: whichever},
		{FromVersion: whichever},
		{Joining: "{X:observer}", FromVersion: whichever},
		{Joining: "{Y:participant}", Leaving: "{X}", FromVersion: current},
		{Leaving: "{Y}", FromVersion: whichever},
		{Joining: "{B:observer}", FromVersion: whichever},
		{Joining: "{B:participant}", FromVersion: whichever},
		{Leaving: "{B}", FromVersion: current},
		{Members: "{L:participant},{A:participant},{B:participant}", Leaving: "{A}", FromVersion: current},
	} {
		r.try(r.super, change)
	}
	r.try(r.stranger, zk.Reconfig{Leaving: "{X}", FromVersion: whichever})
	r.try(r.stranger, zk.Reconfig{Leaving: "{X}", FromVersion: stale})
	_, err := r.super.SetACL(r.ctx, configPath, zk.OpenACL(), zk.AnyVersion)
	require.NoError(t, err)
	r.try(r.stranger, zk.Reconfig{Leaving: "{L}", FromVersion: current})
	return r.diary.String()
}

type roles struct {
	t               *testing.T
	ctx             context.Context
	ensemble        *loopback.Ensemble
	super, stranger *zkclient.Client
	// spell turns a role's placeholders into ids and lines, and name turns lines back.
	spell, name *strings.Replacer
	watcher     *zkclient.Watcher
	events      atomic.Int32
	diary       strings.Builder
}

func newRoles(t *testing.T, e *loopback.Ensemble) *roles {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	leader, err := e.AwaitLeader(ctx)
	require.NoError(t, err)
	ids := map[string]int{"L": leader, "A": leader%3 + 1, "B": (leader+1)%3 + 1, "X": 8, "Y": 9}
	connect := func(auth ...zkclient.Credential) *zkclient.Client {
		c, err := zkclient.Connect(ctx, zkclient.Options{Addresses: []string{e.Address(ids["A"], "clientPort")}, Auth: auth, SessionTimeout: time.Minute})
		require.NoError(t, err)
		t.Cleanup(func() { c.Detach() })
		return c
	}
	r := &roles{t: t, ctx: ctx, ensemble: e, super: connect(zkclient.Credential{Scheme: "digest", Secret: []byte(superCredential)}), stranger: connect()}
	r.watcher = zkclient.NewWatcher(func(event zk.Event) {
		if event.Type == zk.NodeDataChanged {
			r.events.Add(1)
		}
	})
	first, err := r.super.Membership(ctx, nil)
	require.NoError(t, err)

	var spell, name []string
	for role, id := range ids {
		var peers, clients string
		if id <= 3 {
			peers, clients = strings.TrimSuffix(first.Members[id-1].Line, ":participant"), e.Address(id, "clientPort")
		} else {
			election := strings.TrimPrefix(e.Address(id-7, "spareElection"), "127.0.0.1")
			peers, clients = fmt.Sprintf("server.%d=%s%s", id, e.Address(id-7, "spareQuorum"), election), e.Address(id-7, "spareClient")
		}
		spell = append(spell, "{"+role+"}", fmt.Sprint(id), "{"+role+":no client port}", peers)
		for _, kind := range []string{":participant", ":observer"} {
			spell = append(spell, "{"+role+kind+"}", peers+kind+";"+clients)
		}
		name = append(name, peers, role, clients, "clients")
	}
	r.spell, r.name = strings.NewReplacer(spell...), strings.NewReplacer(name...)
	return r
}

// persist repeats a request until it is answered.
func (r *roles) persist(request zk.Request, w *zkclient.Watcher) *zk.Reply {
	for {
		reply, err := r.super.Do(r.ctx, request, w)
		if !errors.Is(err, zk.ErrConnectionLoss) || r.ctx.Err() != nil {
			require.NoError(r.t, err)
			return reply
		}
	}
}

var versionLine = regexp.MustCompile(`version=([0-9a-f]+)$`)

// read returns /zookeeper/config as of now, and its version, once every server serves.
func (r *roles) read(w *zkclient.Watcher) (config *zk.Reply, version zk.Zxid) {
	r.persist(zk.Request{Op: zk.OpSetData, Path: "/", Version: zk.AnyVersion}, nil)
	_, err := r.ensemble.AwaitLeader(r.ctx)
	require.NoError(r.t, err)
	config = r.persist(zk.Request{Op: zk.OpGetData, Path: configPath}, w)
	_, err = fmt.Sscanf(string(versionLine.Find(config.Data)), "version=%x", (*int64)(&version))
	require.NoError(r.t, err)
	return config, version
}

// try asks for a change, in which a FromVersion of zero stands for the present one.
func (r *roles) try(c *zkclient.Client, asked zk.Reconfig) {
	events := r.events.Load()
	_, before := r.read(r.watcher)
	change := zk.Reconfig{
		Joining: r.spell.Replace(asked.Joining), Leaving: r.spell.Replace(asked.Leaving), Members: r.spell.Replace(asked.Members),
		FromVersion: cmp.Or(asked.FromVersion, before),
	}
	reply, err := c.Do(r.ctx, zk.Request{Op: zk.OpReconfig, Reconfig: &change}, nil)
	config, after := r.read(nil)
	outcome := zk.OK // the reply to a change can be lost with the leader
	if reply != nil {
		outcome = reply.Err
	}
	require.Equal(r.t, outcome == zk.OK, after > before, "%+v: %v", asked, err)
	if outcome == zk.OK {
		require.Eventually(r.t, func() bool { return r.events.Load() > events }, time.Minute, time.Millisecond)
	}
	if err == nil {
		require.ElementsMatch(r.t, strings.Fields(string(config.Data)), strings.Fields(string(reply.Data)))
		require.Equal(r.t, []zk.Zxid{after, after}, []zk.Zxid{reply.Zxid, reply.Stat.Mzxid})
	}
	lines := strings.Fields(r.name.Replace(versionLine.ReplaceAllString(string(config.Data), "")))
	slices.Sort(lines)
	stat := config.Stat
	fmt.Fprintf(&r.diary, "%+v: %v, %d events, %v, version %d, aversion %d, czxid %v, mzxid is the version: %v, length is right: %v\n",
		asked, outcome, r.events.Load()-events, lines, stat.Version, stat.Aversion, stat.Czxid, stat.Mzxid == after, int(stat.DataLength) == len(config.Data))
}
