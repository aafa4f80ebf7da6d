package differential

import (
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

// saslUsers all have saslPassword. The user super matches any sasl entry, and admin is a superUser.
var saslUsers = []string{"ann", "ann", "ben", "super", "admin"}

const saslPassword = "right"

func saslSettings(t *testing.T) map[string]string {
	text := "Server { org.apache.zookeeper.server.auth.DigestLoginModule required"
	for _, user := range saslUsers[1:] {
		text += fmt.Sprintf(" user_%s=%q", user, saslPassword)
	}
	path := filepath.Join(t.TempDir(), "jaas.conf")
	require.NoError(t, os.WriteFile(path, []byte(text+"; };"), 0o600))
	return map[string]string{
		jaasKey: path, "superUser": "admin", "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
	}
}

const jaasKey = "java.security.auth.login.config"

// logIn returns how a DIGEST-MD5 exchange ends.
func (p *pair) logIn(id int, user, password string) zk.Code {
	zabd := p.zabd.logIn(id, user, password)
	p.compare(fmt.Sprintf("client %d logs in as %s with %s", id, user, password), zabd, p.apache.logIn(id, user, password))
	return zabd[len(zabd)-1].Reply.Err
}

var noncePattern = regexp.MustCompile(`nonce="([^"]+)"`)

// logIn returns the two replies, with the nonce left out and a right proof replaced by a word.
func (s *server) logIn(id int, user, password string) []heard {
	token := func(text string) heard {
		return s.exchange(id, []request{plain(zk.Request{Op: zk.OpSASL, Data: append([]byte{}, text...)})})[0]
	}
	challenge := token("")
	nonce := noncePattern.FindSubmatch(challenge.Reply.Data)[1]
	challenge.Reply.Data = noncePattern.ReplaceAll(challenge.Reply.Data, nil)

	const realm, uri = "zk-sasl-md5", "zookeeper/zk-sasl-md5"
	a1 := md5.Sum(fmt.Appendf(nil, "%s:%s:c", md5.Sum([]byte(user+":"+realm+":"+password)), nonce))
	digest := func(method string) string {
		return fmt.Sprintf("%x", md5.Sum(fmt.Appendf(nil, "%x:%s:00000001:c:auth:%x", a1, nonce, md5.Sum([]byte(method+":"+uri)))))
	}
	verdict := token(fmt.Sprintf(`charset=utf-8,username=%q,realm=%q,nonce=%q,nc=00000001,cnonce="c",digest-uri=%q,response=%s,qop=auth`,
		user, realm, nonce, uri, digest("AUTHENTICATE")))
	if string(verdict.Reply.Data) == "rspauth="+digest("") {
		verdict.Reply.Data = []byte("proved")
	}
	return []heard{challenge, verdict}
}

func TestSASLCanBeRequired(t *testing.T) {
	p := startPair(t, time.Hour, "sessionRequireClientSASLAuth", "true")
	create := plain(zk.Request{Op: zk.OpCreate, Path: "/a", ACL: zk.OpenACL()})
	p.connect(0, handshake{})
	p.send(0, auth("digest", superCredential))
	assert.Equal(t, zk.ErrSessionClosedRequireAuth, p.send(0, create)[0].Err)
	p.awaitClose(0)

	for password, want := range map[string]zk.Code{"wrong": zk.ErrSessionClosedRequireAuth, saslPassword: zk.OK} {
		p.connect(0, handshake{Resume: true})
		if assert.Equal(t, want, p.logIn(0, "ann", password)); want == zk.OK {
			assert.Equal(t, zk.OK, p.send(0, create)[0].Err)
		} else {
			p.awaitClose(0)
		}
	}
}
