package store_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

func TestTheRightErrorWins(t *testing.T) {
	badACL := zk.ACL{Perms: zk.PermAll, Scheme: "world", ID: "nobody"}
	stale := func(op zk.Op, path string) zk.Request { return withVersion(on(op, path), 9) }
	for name, c := range map[string]struct {
		request zk.Request
		want    zk.Code
	}{
		"create: unknown mode":                {createAs(zk.OpCreate, 7, "/n"), zk.ErrBadArguments},
		"create: TTL mode without a TTL":      {createAs(zk.OpCreate, zk.PersistentTTL, "/n"), zk.ErrBadArguments},
		"create: TTL without its mode":        {createAs(zk.OpCreateTTL, zk.Persistent, "/n"), zk.ErrBadArguments},
		"create: TTL of zero":                 {createTTL("/n", 0), zk.ErrBadArguments},
		"create: longest TTL":                 {createTTL("/n", 1<<40-1), zk.OK},
		"create: TTL too long":                {createTTL("/n", 1<<40), zk.ErrBadArguments},
		"create: no slash before the ACL":     {withACL(create("n"), badACL), zk.ErrBadArguments},
		"create: ACL before the parent":       {withACL(create("/missing/n"), badACL), zk.ErrInvalidACL},
		"create: parent before path rules":    {create("a/b"), zk.ErrNoNode},
		"create: empty component":             {create("/open//x"), zk.ErrNoNode},
		"create: auth before path rules":      {create("/locked/"), zk.ErrNoAuth},
		"create: trailing slash":              {create("/open/"), zk.ErrBadArguments},
		"create: two leading slashes":         {create("//n"), zk.ErrBadArguments},
		"create: emoji":                       {create("/😀"), zk.ErrBadArguments},
		"create: invalid UTF-8":               {create("/\xff"), zk.ErrBadArguments},
		"create: dots":                        {create("/.."), zk.ErrBadArguments},
		"create: unusual but valid":           {create("/..é \u00a0"), zk.OK},
		"create: the root":                    {create("/"), zk.ErrNodeExists},
		"create: under an ephemeral":          {create("/ephemeral/n"), zk.ErrNoChildrenForEphemerals},
		"delete: system node":                 {on(zk.OpDelete, "/zookeeper/quota"), zk.ErrBadArguments},
		"delete: the empty path":              {on(zk.OpDelete, ""), zk.ErrBadArguments},
		"delete: auth before a missing node":  {on(zk.OpDelete, "/locked/missing"), zk.ErrNoAuth},
		"delete: only the parent's ACL":       {on(zk.OpDelete, "/locked"), zk.OK},
		"delete: version before children":     {stale(zk.OpDelete, "/open"), zk.ErrBadVersion},
		"delete: children":                    {on(zk.OpDelete, "/open"), zk.ErrNotEmpty},
		"setData: path rules before the node": {setData("missing", ""), zk.ErrBadArguments},
		"setData: auth before version":        {stale(zk.OpSetData, "/locked"), zk.ErrNoAuth},
		"setData: -2 is not any version":      {withVersion(setData("/open", ""), -2), zk.ErrBadVersion},
		"setData: the root":                   {setData("/", "x"), zk.OK},
		"setACL: ACL before the node":         {on(zk.OpSetACL, "/missing"), zk.ErrInvalidACL},
		"setACL: auth before version":         {withACL(stale(zk.OpSetACL, "/locked"), aliceOnly...), zk.ErrNoAuth},
		"setACL: version":                     {withACL(stale(zk.OpSetACL, "/open"), aliceOnly...), zk.ErrBadVersion},
		"multi: with setACL":                  {multi(on(zk.OpSetACL, "/open")), zk.ErrMarshalling},
		"multi: with an unknown mode":         {multi(createAs(zk.OpCreate, -1, "/n")), zk.ErrMarshalling},
		"getData: no path rules":              {on(zk.OpGetData, "/open/"), zk.ErrNoNode},
		"getData: the empty path":             {on(zk.OpGetData, ""), zk.OK},
		"exists: NUL":                         {on(zk.OpExists, "/\x00"), zk.ErrBadArguments},
		"exists: needs READ":                  {on(zk.OpExists, "/locked"), zk.ErrNoAuth},
		"getACL: needs READ or ADMIN":         {on(zk.OpGetACL, "/locked"), zk.ErrNoAuth},
	} {
		l := newLeader(t, allFeatures)
		l.must(create("/open"), create("/open/child"), withACL(create("/locked"), aliceOnly...), createAs(zk.OpCreate, zk.Ephemeral, "/ephemeral"))
		before := l.Checksum()
		assert.Equal(t, c.want, l.do(anyone, c.request).Err, name)
		assert.Equal(t, c.want == zk.OK && c.request.Op.IsWrite(), l.Checksum() != before, "%s: whether the tree changed", name)
	}
}

func TestModeIsJudgedBeforeTheSession(t *testing.T) {
	l, stranger := newLeader(t, store.Options{}), store.Caller{Session: 99}
	assert.Equal(t, zk.ErrUnimplemented, l.do(stranger, createTTL("/n", 0)).Err)
	assert.Equal(t, zk.ErrSessionExpired, l.do(stranger, create("n")).Err)
	assert.Equal(t, zk.ErrSessionExpired, l.do(stranger, zk.Request{Op: zk.OpCloseSession}).Err)
}

func TestACLEntries(t *testing.T) {
	// The caller is at 10.1.2.3.
	for _, c := range []struct {
		scheme, id     string
		valid, matches bool
	}{
		{"world", "anyone", true, true}, {"world", "", false, false},
		{"ip", "10.1.2.3", true, true}, {"ip", "010.1.2.03", true, true}, {"ip", "10.1.2.4", true, false},
		{"ip", "10.0.0.0/15", true, true}, {"ip", "10.0.0.0/16", true, false}, {"ip", "1.1.1.1/0", true, true},
		{"ip", "::/0", true, false}, {"ip", "10.1.2.3/33", false, false}, {"ip", "10.1.2", false, false},
		{"ip", "10.1.2.256", false, false}, {"ip", "10.1.2.3/", false, false}, {"ip", "10.1.2.3.4", false, false},
		{"digest", "user:hash", true, false}, {"digest", "user", false, false}, {"digest", "user:", false, false},
		{"digest", "a:b:c", false, false}, {"auth", "", false, false}, {"super", "", false, false},
		{"sasl", "user", false, false}, {"x509", "CN=a", false, false}, {"", "", false, false},
	} {
		l := newLeader(t, store.Options{})
		entry := zk.ACL{Perms: zk.PermRead, Scheme: c.scheme, ID: c.id}
		assert.Equal(t, c.valid, l.do(anyone, withACL(create("/n"), entry)).Err == zk.OK, "valid: %v", entry)
		assert.Equal(t, c.matches, l.do(anyone, on(zk.OpGetData, "/n")).Err == zk.OK, "matches: %v", entry)
		assert.Equal(t, c.valid, l.do(super, setData("/n", "")).Err == zk.OK, "the super user: %v", entry)
	}
}

func TestAuthStandsForTheCallersDigests(t *testing.T) {
	l := newLeader(t, store.Options{})
	read := zk.ACL{Perms: zk.PermRead, Scheme: "world", ID: "anyone"}
	l.must(withACL(create("/n"), read, zk.ACL{Perms: zk.PermAll, Scheme: "auth"}, read))
	assert.Equal(t, []zk.ACL{read, {Perms: zk.PermAll, Scheme: "digest", ID: "alice:x"}}, l.do(anyone, on(zk.OpGetACL, "/n")).ACL)
	assert.Equal(t, []zk.ACL{read, aliceOnly[0]}, l.must(on(zk.OpGetACL, "/n")).ACL)
}

func TestAuthCannotInflateATransaction(t *testing.T) {
	l := newLeader(t, store.Options{MaxACLBytes: 1000})
	c := store.Caller{Session: 1, Identities: []zk.Identity{{Scheme: "digest", ID: strings.Repeat("u", 600) + ":hash"}}}
	auth := zk.ACL{Perms: zk.PermAll, Scheme: "auth"}
	results := l.do(c, multi(withACL(create("/a"), auth), withACL(create("/b"), auth))).Results
	assert.Equal(t, zk.ErrInvalidACL, results[1].Err)
	assert.Equal(t, zk.OK, l.do(c, withACL(create("/a"), auth)).Err, "the next request has its own budget")
}

func TestSkipACL(t *testing.T) {
	l := newLeader(t, store.Options{SkipACL: true})
	l.must(withACL(create("/n"), aliceOnly...))
	assert.Equal(t, zk.OK, l.do(anyone, setData("/n", "x")).Err)
	assert.True(t, l.MayRead(anyone, aliceOnly))
	assert.False(t, newLeader(t, store.Options{}).MayRead(anyone, aliceOnly))
}

func TestDigest(t *testing.T) {
	// printf alice:secret | openssl sha1 -binary | base64
	assert.Equal(t, "alice:aYXlLOpEooaV1cRAvUL1fp9Qt7E=", aliceID)
}
