package zoocfg

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/zk"
)

// IDFile is the file in dataDir that holds a server's id.
const IDFile = "myid"

// firstVersion is what ZooKeeper calls a membership that can change and has not yet: the start of epoch 1.
const firstVersion = 1 << 32

// placeKeys are the keys that place reads, apart from the members and TLS.
var placeKeys = []string{
	"dataDir", "dataLogDir", "dynamicConfigFile", "standaloneEnabled", "peerType", "multiAddress.enabled",
	"clientPort", "clientPortAddress", "secureClientPort", "secureClientPortAddress", "sslQuorum",
}

// place reads who this server is, where it keeps its data and where it listens.
func (r *reader) place(c *Config, environmentID string) {
	if c.Node.DataDir = r.path("dataDir"); c.Node.DataDir == "" {
		r.fail("dataDir", "is required")
	}
	if r.faulty["dataDir"] {
		return
	}
	c.Node.LogDir = cmp.Or(r.path("dataLogDir"), c.Node.DataDir)
	r.bool("multiAddress.enabled", true)

	version := r.mergeDynamicFile()
	members := r.members()
	standalone := r.bool("standaloneEnabled", true)
	if !standalone {
		c.Node.FewestVoters = 1
	}
	var self Member
	switch {
	case len(members) == 1 && standalone:
		self = members[0]
	case len(members) > 0:
		c.Members = members
		if c.Node.Reconfig {
			version = cmp.Or(version, firstVersion)
		}
		c.Node.Store.Config = member.List{Members: members, Version: zk.Zxid(version)}.String()
		r.identify(c, environmentID)
		self, _ = c.Self()
	}
	if kind := r.choice("peerType", self.Role(), "participant", "observer"); kind != self.Role() {
		r.warn("peerType is ignored: the role in this server's server.N line, %s, decides", self.Role())
	}

	c.ClientAddress = r.listenAddress("clientPort", self.ClientAddress)
	c.SecureAddress = r.listenAddress("secureClientPort", self.SecureAddress)
	switch {
	case c.ClientAddress != "" || c.SecureAddress != "" || len(r.errs) > 0:
	case r.text("clientPort") == "0":
		c.ClientAddress = member.Address(r.text("clientPortAddress"), 0) // any free port, which the log names
	case len(c.Members) > 1:
		r.warn("clientPort is not set, so this server takes part in the ensemble and serves no clients")
	default:
		r.fail("clientPort", "is required, unless secureClientPort is set or this server's server.N line ends in ;PORT")
	}
	if c.SecureAddress != "" {
		c.ClientTLS = r.tls("ssl.")
	}
	if r.bool("sslQuorum", false) {
		c.QuorumTLS = r.tls(quorumPrefix)
	}
}

// mergeDynamicFile adds the members of dynamicConfigFile, and returns the version in its name.
func (r *reader) mergeDynamicFile() (version uint64) {
	const key = dynamicFileKey
	path := r.path(key)
	if path == "" {
		return 0
	}
	if lines := r.withPrefix(memberPrefix); len(lines) > 0 {
		r.fail(lines[0], "belongs in the dynamicConfigFile, %s", path)
	}
	dynamic, repeats, err := parseFile(path)
	r.notes = append(r.notes, repeats...)
	if err != nil {
		r.fail(key, "%v", err)
		return 0
	}
	// Reading a broken membership as none would start a second, standalone service.
	if len(dynamic) == 0 {
		r.fail(key, "lists no servers")
	}
	for _, name := range slices.Sorted(maps.Keys(dynamic)) {
		switch {
		case strings.HasPrefix(name, memberPrefix):
			r.keys[name] = dynamic[name]
		case strings.HasPrefix(name, "group."), strings.HasPrefix(name, "weight."):
			r.refuse(name, "hierarchical quorums")
		default:
			r.fail(key, "may hold only server.N lines, and has %s", name)
		}
	}
	version, _ = strconv.ParseUint(strings.TrimPrefix(filepath.Ext(path), "."), 16, 63) // zero without a suffix
	return version
}

func (r *reader) identify(c *Config, environmentID string) {
	c.Node.Voters = nil
	for _, m := range c.Members {
		if m.Observer {
			c.Node.Observers = append(c.Node.Observers, m.ID)
		} else {
			c.Node.Voters = append(c.Node.Voters, m.ID)
		}
	}
	if len(c.Node.Voters) == 0 {
		r.fail(memberPrefix+"N", "every server is an observer, and at least one must vote")
	}

	source := filepath.Join(c.Node.DataDir, IDFile)
	id, err := readID(source)
	c.IDIsStored = err == nil
	switch {
	case errors.Is(err, fs.ErrNotExist) && environmentID != "":
		source = myIDVariable
		id, err = member.ParseID(environmentID)
	case errors.Is(err, fs.ErrNotExist):
		err = errors.New("is missing: write in it the N of this server's server.N line, or set " + myIDVariable)
	case err == nil && environmentID != "" && environmentID != strconv.Itoa(id):
		r.warn("%s is ignored: %s says %d", myIDVariable, source, id)
	}
	c.Node.ID = id
	if _, listed := c.Self(); err != nil {
		r.fail(source, "%v", err)
	} else if !listed && len(r.errs) == 0 {
		r.fail(source, "says %d, but there is no server.%[1]d line", id)
	}
}

func readID(path string) (int, error) {
	text, err := readFile(path)
	if err == nil {
		text, err = decode(text)
	}
	if err != nil {
		return 0, err
	}
	line, _, _ := strings.Cut(strings.TrimSpace(string(text)), "\n")
	return member.ParseID(line)
}

// listenAddress joins a port's two keys, which must agree with the server's own line.
func (r *reader) listenAddress(portKey, listed string) string {
	host, port := r.text(portKey+"Address"), r.port(portKey, 0)
	if port == 0 {
		if host != "" && r.text(portKey) == "" {
			r.fail(portKey+"Address", "needs %s as well", portKey)
		}
		return listed
	}
	given := member.Address(host, port)
	if listed == "" {
		return given
	}
	listedHost, _, _ := net.SplitHostPort(listed) // made by address
	switch {
	case member.Address(listedHost, port) != listed, !isWildcard(host) && !isWildcard(listedHost) && given != listed:
		r.fail(portKey, "%s disagrees with %s in this server's server.N line", given, listed)
	case isWildcard(host):
		return listed
	}
	return given
}

func isWildcard(host string) bool {
	return host == "" || net.ParseIP(strings.Trim(host, "[]")).IsUnspecified()
}
