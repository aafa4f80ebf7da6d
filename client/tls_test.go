package client_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
)

// selfSigned returns a certificate for 127.0.0.1, and a PEM file with it and its key.
func selfSigned(t *testing.T) (tls.Certificate, string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	file := filepath.Join(t.TempDir(), "store.pem")
	require.NoError(t, os.WriteFile(file, text, 0o600))
	certificate, err := tls.X509KeyPair(text, text)
	require.NoError(t, err)
	return certificate, file
}

// onWrite calls a function for each line of a log.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certificate, file := selfSigned(t)
	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	options := loopback.Options{Nodes: 1, Config: map[string]string{
		"secureClientPort": loopback.FreePort, "secureClientPortAddress": "127.0.0.1",
		"ssl.keyStore.location": file, "ssl.trustStore.location": file,
	}}
	for name, start := range map[string]func(*testing.T) *loopback.Ensemble{
		"zabd": func(t *testing.T) *loopback.Ensemble { return ensemble.Zabd(t, options) },
		"apache": func(t *testing.T) *loopback.Ensemble {
			// Apache's TLS needs parts of Netty that Debian's jar does not name.
			var jars []string
			for _, part := range strings.Fields("buffer codec common handler resolver transport transport-native-epoll transport-native-unix-common") {
				jars = append(jars, "/usr/share/java/netty-"+part+".jar")
			}
			return ensemble.Apache(t, options, "-Xbootclasspath/a:"+strings.Join(jars, ":"),
				"-Dzookeeper.serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := world{T: t, ensemble: start(t)}
			secure := []string{w.ensemble.Address(1, "secureClientPort")}
			c := w.connect(client.Options{Addresses: secure, TLS: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}}})
			w.create(c, "/a", ephemeral)
			c.Reconnect()
			w.set(c, "/a")

			ctx, giveUp := context.WithCancel(w.ctx())
			defer giveUp()
			distrustful := client.Options{Addresses: secure, TLS: &tls.Config{}, Logger: slog.New(slog.NewTextHandler(onWrite(giveUp), nil))}
			_, err := client.Connect(ctx, w.options(distrustful))
			var untrusted *tls.CertificateVerificationError
			require.ErrorAs(t, err, &untrusted)
		})
	}
}
