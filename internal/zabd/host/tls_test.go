package host_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

// credential is a certificate and its key, which are also in a PEM file.
type credential struct {
	tls.Certificate
	file string
}

// issue makes a certificate for ip, or an authority if there is no issuer.
func issue(t *testing.T, issuer *credential, ip string) *credential {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test " + ip}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	parent, signer := template, any(key)
	if issuer != nil {
		parent, signer, template.IPAddresses = issuer.Leaf, issuer.PrivateKey, []net.IP{net.ParseIP(ip)}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	c := &credential{file: filepath.Join(t.TempDir(), "store.pem")}
	require.NoError(t, os.WriteFile(c.file, text, 0o600))
	c.Certificate, err = tls.X509KeyPair(text, text)
	require.NoError(t, err)
	return c
}

func dialTLS(address string, authority *credential, own ...tls.Certificate) (*rawclient.Conn, error) {
	roots := x509.NewCertPool()
	roots.AddCert(authority.Leaf)
	conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots, Certificates: own})
	if err != nil {
		return nil, err
	}
	return rawclient.Handshake(conn, rawclient.NewSession(patience))
}

func secured(own, authority *credential) keys {
	return keys{
		"secureClientPort": loopback.FreePort, "secureClientPortAddress": "127.0.0.1", "sslQuorum": "true",
		"ssl.keyStore.location": own.file, "ssl.trustStore.location": authority.file,
		"ssl.quorum.keyStore.location": own.file, "ssl.quorum.trustStore.location": authority.file,
	}
}

func TestClientsNeedATrustedCertificate(t *testing.T) {
	t.Parallel()
	authority := issue(t, nil, "")
	own := issue(t, authority, "127.0.0.1")
	e := ensemble.Zabd(t, loopback.Options{Config: secured(own, authority)})
	address := e.Address(1, "secureClientPort")

	_, err := dialTLS(address, authority)
	require.Error(t, err)
	_, err = dialTLS(address, authority, issue(t, issue(t, nil, ""), "127.0.0.1").Certificate)
	require.Error(t, err)
	_, err = rawclient.Dial(t.Context(), address, rawclient.NewSession(patience))
	require.Error(t, err)

	c, err := dialTLS(address, authority, own.Certificate)
	require.NoError(t, err)
	defer c.Close()
	value := strings.Repeat("long ", 200_000)
	do(t, c, rawclient.Create("/secret", []byte(value)))
	require.True(t, value == read(t, c, "/secret"))
	require.True(t, value == read(t, connect(t, e.Addresses()[2]), "/secret"))
	require.Equal(t, []zk.Identity{{Scheme: "ip", ID: "127.0.0.1"}, {Scheme: "x509", ID: "CN=test 127.0.0.1"}}, do(t, c, zk.Request{Op: zk.OpWhoAmI}).Identities)
	do(t, c, zk.Request{Op: zk.OpCloseSession})
	require.Empty(t, awaitClose(t, c))

	deaf, err := dialTLS(address, authority, own.Certificate)
	require.NoError(t, err)
	defer deaf.Close()
	for range 50 {
		require.NoError(t, deaf.Send(wire.AppendRequest(nil, 1, &zk.Request{Op: zk.OpGetData, Path: "/secret"})))
	}
	_, err = deaf.Receive()
	require.NoError(t, err)
	require.Zero(t, e.Stop(1, syscall.SIGTERM), "a client that does not read cannot hold up the end")
}

func TestACertificateIsAnIdentityOnEveryServer(t *testing.T) {
	t.Parallel()
	authority := issue(t, nil, "")
	config := secured(issue(t, authority, "127.0.0.1"), authority)
	config["ssl.clientAuth"], config["X509AuthenticationProvider.superUser"] = "want", "CN=test 10.0.0.9"
	e := ensemble.Zabd(t, loopback.Options{Config: config})
	as := func(id int, own ...tls.Certificate) *rawclient.Conn {
		c, err := dialTLS(e.Address(id, "secureClientPort"), authority, own...)
		require.NoError(t, err)
		t.Cleanup(func() { c.Close() })
		return c
	}
	ann, mine := issue(t, authority, "10.0.0.1").Certificate, rawclient.Create("/mine", nil)
	mine.ACL = []zk.ACL{{Perms: zk.PermAll, Scheme: "auth"}}
	do(t, as(1, ann), mine)
	require.Equal(t, []zk.ACL{{Perms: zk.PermAll, Scheme: "x509", ID: "CN=test 10.0.0.1"}}, do(t, as(1, ann), zk.Request{Op: zk.OpGetACL, Path: "/mine"}).ACL)

	write, prove := rawclient.Set("/mine", nil), zk.Request{Op: zk.OpAuth, Path: "x509", Data: []byte("CN=test 10.0.0.1")}
	for _, id := range e.IDs() {
		do(t, as(id, ann), write)
		do(t, as(id, issue(t, authority, "10.0.0.9").Certificate), write)
		_, err := as(id, issue(t, authority, "10.0.0.2").Certificate).DoAll([]zk.Request{prove, write})
		require.ErrorIs(t, err, zk.ErrNoAuth)
		_, err = as(id).Do(write)
		require.ErrorIs(t, err, zk.ErrNoAuth)
		_, err = as(id).Do(prove)
		require.ErrorIs(t, err, zk.ErrAuthFailed)
	}
}

func TestClientCertificatesCanBeOptional(t *testing.T) {
	t.Parallel()
	authority := issue(t, nil, "")
	config := secured(issue(t, authority, "127.0.0.1"), authority)
	config["ssl.clientAuth"] = "none"
	e, _ := standalone(t, config)
	c, err := dialTLS(e.Address(1, "secureClientPort"), authority)
	require.NoError(t, err)
	require.NoError(t, c.End())
}

// Node 2 dials node 1 and is dialled by node 3, so both directions are tried.
func TestPeersProveThemselvesInBothDirections(t *testing.T) {
	t.Parallel()
	authority := issue(t, nil, "")
	own := issue(t, authority, "127.0.0.1")
	for _, c := range []struct{ change, complaint string }{
		{"ssl.quorum.keyStore.location=" + issue(t, issue(t, nil, ""), "127.0.0.1").file, "certificate"},
		{"ssl.quorum.keyStore.location=" + issue(t, authority, "127.0.0.2").file, "does not name its host"},
		{"sslQuorum=false", "no hello came|greeting failed"},
	} {
		e := ensemble.Zabd(t, loopback.Options{Config: secured(own, authority)})
		e.Kill(2)
		text, err := os.ReadFile(e.ConfigFile(2))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(e.ConfigFile(2), append(text, c.change...), 0o600))
		require.NoError(t, e.Launch(2))
		complaint := regexp.MustCompile(c.complaint)
		require.Eventually(t, func() bool { return complaint.MatchString(e.Log(1)) && complaint.MatchString(e.Log(3)) }, patience, poll, c.change)
		require.Contains(t, word(t, e.Addresses()[1], "srvr"), "not currently serving")
		e.Close()
	}
}
