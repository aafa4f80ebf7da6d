package zoocfg

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
)

const quorumPrefix = "ssl.quorum."

// TLS is one port's TLS settings.
type TLS struct {
	// Config has the certificate, and the trusted authorities for both directions.
	Config *tls.Config
	// VerifyHosts says whether a peer's certificate must name its host.
	VerifyHosts bool
}

// tls reads the keys under prefix, and the files that they name.
func (r *reader) tls(prefix string) *TLS {
	config := &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert}
	switch key := prefix + "clientAuth"; r.choice(key, "need", "want", "none") {
	case "want":
		config.ClientAuth = tls.VerifyClientCertIfGiven
	case "none":
		config.ClientAuth = tls.NoClientCert
	}
	if prefix == quorumPrefix && config.ClientAuth != tls.RequireAndVerifyClientCert {
		r.warn("%sclientAuth is ignored: peers always prove themselves to each other", prefix)
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	if pem := r.store(prefix + "keyStore"); pem != nil {
		certificate, err := tls.X509KeyPair(pem, pem)
		if err != nil {
			r.fail(prefix+"keyStore.location", "must hold a certificate chain and its unencrypted private key: %v", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if config.ClientAuth != tls.NoClientCert {
		authorities := x509.NewCertPool()
		if pem := r.store(prefix + "trustStore"); !authorities.AppendCertsFromPEM(pem) {
			r.fail(prefix+"trustStore.location", "holds no trusted certificate")
		}
		config.ClientCAs, config.RootCAs = authorities, authorities
	}
	r.tlsVersions(prefix, config)
	r.cipherSuites(prefix+"ciphersuites", config)
	return &TLS{Config: config, VerifyHosts: r.bool(prefix+"hostnameVerification", true)}
}

func (r *reader) tlsVersions(prefix string, config *tls.Config) {
	config.MinVersion = tls.VersionTLS12
	key := prefix + "enabledProtocols"
	names := r.list(key)
	has12, has13 := slices.Contains(names, "TLSv1.2"), slices.Contains(names, "TLSv1.3")
	switch {
	case has12 && !has13:
		config.MaxVersion = tls.VersionTLS12
	case has13 && !has12:
		config.MinVersion = tls.VersionTLS13
	case !has12 && len(names) > 0:
		r.fail(key, "must include TLSv1.2 or TLSv1.3")
	}
}

// cipherSuites limits TLS 1.2 to those listed. Go does not let TLS 1.3's be chosen.
func (r *reader) cipherSuites(key string, config *tls.Config) {
	names := r.list(key)
	if len(names) == 0 {
		return
	}
	has13 := false
	for _, suite := range tls.CipherSuites() {
		switch {
		case !slices.Contains(names, suite.Name):
		case slices.Contains(suite.SupportedVersions, tls.VersionTLS13):
			has13 = true
		default:
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	if !has13 {
		config.MaxVersion = tls.VersionTLS12
	}
	if len(config.CipherSuites) == 0 {
		config.MinVersion = tls.VersionTLS13
	}
	if config.MaxVersion != 0 && config.MinVersion > config.MaxVersion {
		r.fail(key, "names no cipher suite that zabd has for the enabled protocols")
	}
}
