package zoocfg

import "strings"

// A server that ignored these would run with less protection than its operator believes.
var (
	refusedIfTrue = [][2]string{
		{"sessionRequireClientSASLAuth", "SASL"},
		{"quorum.auth.enableSasl", "SASL"},
		{"quorum.auth.learnerRequireSasl", "SASL"},
		{"quorum.auth.serverRequireSasl", "SASL"},
		{"kerberos.removeHostFromPrincipal", "Kerberos"},
		{"kerberos.removeRealmFromPrincipal", "Kerberos"},
		{"ssl.crl", "certificate revocation"},
		{"ssl.ocsp", "certificate revocation"},
		{"ssl.quorum.crl", "certificate revocation"},
		{"ssl.quorum.ocsp", "certificate revocation"},
		{"fips-mode", "FIPS mode"},
	}
	refusedIfSet = [][2]string{
		{"requireClientAuthScheme", "SASL"},
		{"superUser", "SASL"},
		{"java.security.auth.login.config", "SASL"},
		{"quorum.auth.kerberos.servicePrincipal", "Kerberos"},
		{"X509AuthenticationProvider.superUser", "x509 identities"},
		{"ssl.authProvider", "x509 identities"},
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
	for _, key := range r.withPrefix("authProvider.") {
		class := r.text(key)
		if name := class[strings.LastIndex(class, ".")+1:]; name != "" && name != "DigestAuthenticationProvider" && name != "IPAuthenticationProvider" {
			r.refuse(key, name)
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
