package store

import (
	"crypto/sha1"
	"encoding/base64"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

var openACL = zk.OpenACL()

// Digest returns the identity that the credential "user:password" proves in the digest scheme.
func Digest(credential []byte) string {
	user, _, _ := strings.Cut(string(credential), ":")
	hash := sha1.Sum(credential)
	return user + ":" + base64.StdEncoding.EncodeToString(hash[:])
}

// MayRead reports whether acl lets c read, and so hear of a Change.
func (s *Store) MayRead(c Caller, acl []zk.ACL) bool { return s.allows(c, acl, zk.PermRead) }

// allows reports whether acl grants c any of perms.
func (s *Store) allows(c Caller, acl []zk.ACL, perms zk.Perm) bool {
	if s.options.SkipACL {
		return true
	}
	for _, entry := range acl {
		if entry.Perms&perms != 0 && names(entry, c.Identities) {
			return true
		}
	}
	return slices.ContainsFunc(c.Identities, func(id zk.Identity) bool { return id.Scheme == "super" })
}

// saslSuper matches every sasl entry, and no other.
var saslSuper = zk.Identity{Scheme: "sasl", ID: "super"}

func names(entry zk.ACL, identities []zk.Identity) bool {
	if entry.Scheme == "world" {
		return true
	}
	for _, id := range identities {
		if id.Scheme == entry.Scheme && (id.ID == entry.ID || id.Scheme == "ip" && inNetwork(entry.ID, id.ID) || id == saslSuper) {
			return true
		}
	}
	return false
}

func inNetwork(network, address string) bool {
	prefix, _ := parseNetwork(network)
	addr, err := netip.ParseAddr(address)
	return err == nil && prefix.Contains(addr.WithZone("").Unmap())
}

// parseNetwork reads "address" or "address/bits".
func parseNetwork(id string) (netip.Prefix, bool) {
	address, length, hasLength := strings.Cut(id, "/")
	addr, ok := parseAddress(address)
	bits := addr.BitLen()
	if hasLength {
		var err error
		if bits, err = strconv.Atoi(length); err != nil {
			return netip.Prefix{}, false
		}
	}
	prefix := netip.PrefixFrom(addr, bits)
	return prefix, ok && prefix.IsValid()
}

// parseAddress takes the leading zeros that ZooKeeper takes and netip refuses.
func parseAddress(address string) (netip.Addr, bool) {
	if strings.Contains(address, ":") {
		addr, err := netip.ParseAddr(address)
		return addr, err == nil && addr.Zone() == ""
	}
	var octets [4]byte
	for i := range octets {
		part, rest, more := strings.Cut(address, ".")
		value, err := strconv.Atoi(part)
		if err != nil || value < 0 || value > 255 || more != (i < 3) {
			return netip.Addr{}, false
		}
		octets[i], address = byte(value), rest
	}
	return netip.AddrFrom4(octets), true
}

var (
	// A name with a realm must be a Kerberos principal.
	saslName = regexp.MustCompile(`^([^@]*|[^/@]*(/[^/@]*)?@[^/@]*)$`)
	x509Name = regexp.MustCompile(`^$|^\s*[\w.]+\s*=`)
)

func (o *Options) validEntry(entry zk.ACL) bool {
	switch entry.Scheme {
	case "world":
		return entry.ID == "anyone"
	case "digest":
		return strings.Count(strings.TrimRight(entry.ID, ":"), ":") == 1
	case "ip":
		_, ok := parseNetwork(entry.ID)
		return ok
	case "sasl":
		return o.SASL && saslName.MatchString(entry.ID)
	case "x509":
		return o.X509 && x509Name.MatchString(entry.ID)
	}
	return false
}

// resolveACL returns the list to store for a requested one: valid, without its
// duplicates, and with c's identities for each "auth" entry, paid for from budget.
func (o *Options) resolveACL(c Caller, requested []zk.ACL, budget *int) ([]zk.ACL, bool) {
	if slices.Equal(requested, openACL) {
		return openACL, true
	}
	var resolved []zk.ACL
	seen := map[zk.ACL]bool{}
	for _, entry := range requested {
		if seen[entry] {
			continue
		}
		seen[entry] = true
		before := len(resolved)
		if entry.Scheme == "auth" {
			resolved = appendIdentities(resolved, entry.Perms, c.Identities, budget)
		} else if o.validEntry(entry) {
			resolved = append(resolved, entry)
		}
		if len(resolved) == before || *budget < 0 {
			return nil, false
		}
	}
	return resolved, len(resolved) > 0
}

func appendIdentities(acl []zk.ACL, perms zk.Perm, identities []zk.Identity, budget *int) []zk.ACL {
	const overhead = 18 // of a digest entry on the wire
	for _, id := range identities {
		if id.Scheme != "ip" && id.Scheme != "super" {
			acl = append(acl, zk.ACL{Perms: perms, Scheme: id.Scheme, ID: id.ID})
			*budget -= overhead + len(id.ID)
		}
	}
	return acl
}

// hideDigests returns a copy of acl without its password hashes.
func hideDigests(acl []zk.ACL) []zk.ACL {
	acl = slices.Clone(acl)
	for i, entry := range acl {
		if entry.Scheme == "digest" {
			user, _, _ := strings.Cut(entry.ID, ":")
			acl[i].ID = user + ":x"
		}
	}
	return acl
}
