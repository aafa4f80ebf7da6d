package zoocfg

import "strings"

const (
	peerSASL = "SASL between peers (sslQuorum=true has them prove themselves with certificates instead)"
	kerberos = "Kerberos (use DIGEST-MD5 or x509 for clients, and sslQuorum=true for peers)"
)

// A server that ignored these would run with less protection than its operator believes.
var (
	refusedIfTrue = [][2]string{
		{"quorum.auth.enableSasl", peerSASL},
		{"quorum.auth.learnerRequireSasl", peerSASL},
		{"quorum.auth.serverRequireSasl", peerSASL},
		{"ssl.crl", "certificate revocation"},
		{"ssl.ocsp", "certificate revocation"},
		{"ssl.quorum.crl", "certificate revocation"},
		{"ssl.quorum.ocsp", "certificate revocation"},
		{"fips-mode", "FIPS mode"},
	}
	refusedIfSet = [][2]string{
		{"quorum.auth.kerberos.servicePrincipal", kerberos},
		{"ensembleAuthName", "ensemble authentication"},
	}
)

func (r *reader) refuseMissingProtection() {
	for _, rule := range refusedIfTrue {
		if r.bool(rule[0], false) {
			r.refuse(rule[0], rule[1])
		}
	}
	for _, rule := range refusedIfSet {
		if r.text(rule[0]) != "" {
			r.refuse(rule[0], rule[1])
		}
	}
	if key := "DigestAuthenticationProvider.enabled"; !r.bool(key, true) {
		r.refuse(key, "a way to turn the digest scheme off")
	}
	const algorithmKey = "DigestAuthenticationProvider.digestAlg"
	if name := strings.ToUpper(r.text(algorithmKey)); name != "" && name != "SHA1" && name != "SHA-1" {
		r.refuse(algorithmKey, "digests other than SHA-1")
	}
	for _, key := range append(r.withPrefix("group."), r.withPrefix("weight.")...) {
		r.refuse(key, "hierarchical quorums")
	}
	if key := "oraclePath"; r.text(key) != "" {
		r.refuse(key, "oracle quorums")
	}
}

func (r *reader) refuse(key, feature string) {
	r.asked[key] = true
	r.fail(key, "zabd lacks %s, and will not start without the protection that this asks for", feature)
}
