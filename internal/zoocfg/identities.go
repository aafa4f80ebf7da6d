package zoocfg

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
)

const jaasKey = "java.security.auth.login.config"

// identities reads who clients can prove to be, and what they must prove.
func (r *reader) identities(c *Config) {
	n := &c.Node
	n.SASL.Passwords = r.saslPasswords()
	n.Store.SASL, n.Store.X509 = n.SASL.Passwords != nil, c.SecureAddress != ""
	for _, key := range r.withPrefix("authProvider.") {
		class := r.text(key)
		switch name := class[strings.LastIndex(class, ".")+1:]; name {
		case "SASLAuthenticationProvider":
			n.Store.SASL = true
		case "X509AuthenticationProvider":
			n.Store.X509 = true
		case "", "DigestAuthenticationProvider", "IPAuthenticationProvider":
		default:
			r.refuse(key, name)
		}
	}
	if key := "ssl.authProvider"; r.text(key) != "" && r.text(key) != "x509" {
		r.refuse(key, "other providers than x509")
	}
	n.SuperSubject = r.text("X509AuthenticationProvider.superUser")
	for _, key := range append(r.withPrefix("superUser."), "superUser") {
		if user := r.text(key); user != "" {
			n.SASL.SuperUsers = append(n.SASL.SuperUsers, user)
		}
	}
	n.SASL.AllowFailed = r.bool("allowSaslFailedClients", false)

	// Guides for DIGEST-MD5 often copy these, which then change nothing.
	for _, key := range []string{"kerberos.removeHostFromPrincipal", "kerberos.removeRealmFromPrincipal"} {
		if r.bool(key, false) && n.SASL.Passwords == nil {
			r.refuse(key, kerberos)
		}
	}
	if key := "requireClientAuthScheme"; r.text(key) != "" && n.SASL.Passwords == nil {
		r.fail(key, needsJAAS)
	} else if r.text(key) != "" && !r.bool(requireSASLKey, false) {
		r.warn("%s is ignored, as ZooKeeper ignores it: %s=true keeps out clients that do not log in", key, requireSASLKey)
	}
	r.requiredSchemes(n)
}

const (
	requireSASLKey = "sessionRequireClientSASLAuth"
	needsJAAS      = "zabd lacks users for SASL: name a JAAS file with -D" + jaasKey + " in JVMFLAGS"
)

func (r *reader) requiredSchemes(n *nodecfg.Config) {
	key := "enforce.auth.schemes"
	schemes, enforced := r.list(key), r.bool("enforce.auth.enabled", false)
	if r.bool(requireSASLKey, false) {
		key, schemes, enforced = requireSASLKey, []string{"sasl"}, true
	}
	if !enforced {
		return
	}
	n.RequiredSchemes = schemes
	available := map[string]bool{"digest": true, "ip": true, "sasl": n.Store.SASL, "x509": n.Store.X509}
	switch {
	case slices.Equal(schemes, []string{"sasl"}) && n.SASL.Passwords == nil:
		r.fail(key, needsJAAS)
	case len(schemes) == 0 || slices.ContainsFunc(schemes, func(s string) bool { return !available[s] }):
		r.fail(key, "enforce.auth.enabled needs a list of schemes, and zabd has only digest, ip, sasl with a JAAS file, and x509 with a secure port")
	}
}

// saslPasswords reads the users of the JAAS file. It is nil if the file has no section for the server.
func (r *reader) saslPasswords() map[string]string {
	const superKey = "SASLAuthenticationProvider.superPassword"
	r.asked[superKey] = true
	section, path := cmp.Or(r.text("sasl.serverconfig"), "Server"), r.path(jaasKey)
	if path == "" {
		return nil
	}
	// Java takes a URL too, and a leading = for "this file alone".
	path = strings.TrimPrefix(strings.TrimPrefix(path, "="), "file:")
	sections, err := readJAAS(path)
	if err != nil {
		r.fail(jaasKey, "%v", err)
		return nil
	}
	if sections[section] == nil {
		r.warn("%s has no section %s, so no client can log in with SASL", path, section)
		return nil
	}
	passwords := map[string]string{}
	for _, module := range sections[section] {
		if strings.HasSuffix(module.class, "Krb5LoginModule") {
			r.refuse(jaasKey, kerberos)
		}
		for option, value := range module.options {
			if user, ok := strings.CutPrefix(option, "user_"); ok {
				passwords[user] = r.expandProperties(value, user)
			}
		}
	}
	if _, listed := passwords["super"]; listed {
		passwords["super"] = cmp.Or(r.keys[superKey], passwords["super"])
	}
	return passwords
}

func readJAAS(path string) (map[string][]loginModule, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if text, err = plainText(text); err != nil {
		return nil, err
	}
	return parseJAAS(string(text))
}

var propertyReference = regexp.MustCompile(`\$\{[^}]+\}`)

// expandProperties replaces each ${name} in a password, as Java does.
func (r *reader) expandProperties(password, user string) string {
	return propertyReference.ReplaceAllStringFunc(password, func(reference string) string {
		key := strings.TrimPrefix(reference[2:len(reference)-1], "zookeeper.")
		r.asked[key] = true
		value, set := r.keys[key]
		if !set {
			r.fail(jaasKey, "the password of %s has a ${...} that no -D in JVMFLAGS sets", user)
		}
		return value
	})
}
