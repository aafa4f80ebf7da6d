package sim

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/cluster/internal/operator"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

// The inspector's stories of who a client is, and what that allows.

func grant(scheme, id string) zk.ACL { return zk.ACL{Perms: zk.PermAll, Scheme: scheme, ID: id} }

func (i *inspection) create(acl ...zk.ACL) zk.Request {
	return zk.Request{Op: zk.OpCreate, Path: i.node, Mode: zk.Ephemeral, ACL: acl}
}

func (i *inspection) certifiedAs(subject string) bool {
	return i.conn.subject != nil && *i.conn.subject == subject
}

func (i *inspection) certifiedSuper() bool {
	return i.config.SuperSubject != "" && i.certifiedAs(superSubject)
}

// requireAccess tries a read, which the server judges, and a write, which its leader does.
func (i *inspection) requireAccess(allowed bool) {
	due := zk.ErrNoAuth
	if allowed || i.certifiedSuper() {
		due = zk.OK
	}
	i.ask(zk.Request{Op: zk.OpGetData, Path: i.node}, due)
	i.ask(zk.Request{Op: zk.OpSetData, Path: i.node, Version: zk.AnyVersion}, due)
}

// requireSuper writes to a node that only the super user gets far enough to be told cannot be written.
func (i *inspection) requireSuper(super bool) {
	due := zk.ErrNoAuth
	if super || i.certifiedSuper() {
		due = zk.ErrBadArguments
	}
	i.ask(zk.Request{Op: zk.OpSetData, Path: configNode, Version: zk.AnyVersion}, due)
}

func (i *inspection) requireIdentity(identity zk.Identity, held bool) {
	shown := i.ask(zk.Request{Op: zk.OpWhoAmI}, zk.OK).Identities
	i.require(slices.Contains(shown, identity) == held, "says that a client is %v, and is wrong about %v", shown, identity)
}

func (i *inspection) login() {
	user := oneOf(i.dice, "inspector", "chief", "super", addressLikeUser, "stranger")
	password := oneOf(i.dice, inspectorsPassword, inspectorsPassword, inspectorsPassword, "wrong")
	token := func(data []byte) zk.Request { return zk.Request{Op: zk.OpSASL, Data: data} }
	fail := func(data []byte) {
		if !i.config.SASL.AllowFailed {
			i.ask(token(data), zk.ErrAuthFailed)
			i.requireHangUp()
		}
		i.require(len(i.ask(token(data), zk.OK).Data) == 0, "went on with a login that had failed")
	}
	i.ask(i.create(grant("sasl", "inspector"), grant("sasl", "other/host@REALM"), grant("sasl", addressLikeUser+"/24")), zk.OK)
	i.requireAccess(false)
	known := false
	if i.dice.percent(10) {
		fail([]byte("out of turn"))
	} else {
		response := saslResponse(i.ask(token([]byte{}), zk.OK).Data, user, password)
		if known = user != "stranger" && password == inspectorsPassword; known {
			i.require(bytes.HasPrefix(i.ask(token(response), zk.OK).Data, []byte("rspauth=")), "did not prove itself to user %s", user)
		} else {
			fail(response)
		}
	}
	i.requireIdentity(zk.Identity{Scheme: "sasl", ID: user}, known)
	i.requireAccess(known && user != addressLikeUser)
	i.requireSuper(known && user == "chief")
	fail([]byte{}) // a connection has one attempt
}

// saslResponse answers a challenge of DIGEST-MD5, as RFC 2831 has it.
func saslResponse(challenge []byte, user, password string) []byte {
	const realm, uri = "zk-sasl-md5", "zookeeper/zk-sasl-md5"
	_, nonce, _ := strings.Cut(string(challenge), `nonce="`)
	nonce, _, _ = strings.Cut(nonce, `"`)
	hash := func(format string, args ...any) [md5.Size]byte { return md5.Sum(fmt.Appendf(nil, format, args...)) }
	response := hash("%x:%s:00000001:c:auth:%x", hash("%s:%s:c", hash("%s:%s:%s", user, realm, password), nonce), nonce, hash("AUTHENTICATE:%s", uri))
	return fmt.Appendf(nil, `username=%q,realm=%q,nonce=%q,nc=00000001,cnonce="c",digest-uri=%q,response=%x`, user, realm, nonce, uri, response)
}

func (i *inspection) certificate() {
	i.ask(i.create(grant("x509", "CN=inspector")), zk.OK)
	i.requireIdentity(zk.Identity{Scheme: "x509", ID: "CN=inspector"}, i.certifiedAs("CN=inspector"))
	i.requireAccess(i.certifiedAs("CN=inspector"))
	i.requireSuper(false)
	if claim := (zk.Request{Op: zk.OpAuth, Path: "x509"}); i.conn.subject != nil && !i.certifiedAs(overlongSubject) {
		i.ask(claim, zk.OK)
	} else {
		i.ask(claim, zk.ErrAuthFailed)
		i.requireHangUp()
	}
}

func (i *inspection) digests() {
	show := func(credential string) zk.Request {
		return zk.Request{Op: zk.OpAuth, Path: "digest", Data: []byte(credential)}
	}
	readACL := func() []zk.ACL { return i.ask(zk.Request{Op: zk.OpGetACL, Path: i.node}, zk.OK).ACL }
	if i.conn.subject != nil {
		return
	}
	i.ask(i.create(grant("auth", "")), zk.ErrInvalidACL)
	public, own := zk.ACL{Perms: zk.PermRead, Scheme: "world", ID: "anyone"}, grant("digest", store.Digest([]byte("ann:a")))
	i.ask(i.create(public, own, public), zk.OK)
	hidden := readACL()
	i.require(slices.Equal(hidden, []zk.ACL{public, grant("digest", "ann:x")}), "showed a stranger the ACL %v", hidden)
	i.ask(show("ann:a"), zk.OK)
	i.ask(show("ann:a"), zk.OK)
	i.requireIdentity(zk.Identity{Scheme: "digest", ID: "ann"}, true)
	i.ask(zk.Request{Op: zk.OpSetACL, Path: i.node, ACL: []zk.ACL{grant("auth", "")}, Version: zk.AnyVersion}, zk.OK)
	resolved := readACL()
	i.require(slices.Equal(resolved, []zk.ACL{own}), "resolved an auth entry to %v", resolved)
	i.requireSuper(false)
	i.ask(show(operator.User+":"+operator.Password), zk.OK)
	i.requireSuper(true)
	// All of a connection's identities must fit in 16 KiB.
	i.ask(show(strings.Repeat("a", 9<<10)), zk.OK)
	if i.dice.percent(20) {
		// Each entry stands for all the identities, and together they may come to no more than a frame.
		entries := make([]zk.ACL, i.config.MaxFrame/(9<<10)+1)
		for index := range entries {
			entries[index] = zk.ACL{Perms: zk.Perm(index), Scheme: "auth"}
		}
		i.ask(zk.Request{Op: zk.OpSetACL, Path: i.node, ACL: entries, Version: zk.AnyVersion}, zk.ErrInvalidACL)
	}
	i.ask(show(strings.Repeat("b", 9<<10)), zk.ErrAuthFailed)
	i.requireHangUp()
}

func (i *inspection) addresses() {
	own := i.conn.from.Unmap().WithZone("").String()
	holders := map[string]string{
		"192.0.2.7": "192.0.2.7", "192.000.002.007": "192.0.2.7", "192.0.2.0/29": "192.0.2.7", "192.0.2.255/24": "192.0.2.7", "0.0.0.0/0": "192.0.2.7",
		"2001:db8::/32": "2001:db8::7", "2001:db8:0::7": "2001:db8::7", "fe80::/10": "fe80::7",
	}
	network := oneOf(i.dice, append(slices.Sorted(maps.Keys(holders)), "192.0.2.8", "192.0.2.0/30", "2001:db8::8")...)
	i.ask(i.create(grant("ip", oneOf(i.dice, "fe80::7%eth0", "2001:db8::/129", "2001:db8:::7", "192.0.2.7/", "192.0.x.7"))), zk.ErrInvalidACL)
	i.ask(i.create(grant("ip", network)), zk.OK)
	i.requireIdentity(zk.Identity{Scheme: "ip", ID: own}, true)
	i.requireAccess(holders[network] == own)
}
