// Package member reads and writes the server.N lines of zoo.cfg, /zookeeper/config and a reconfig request.
package member

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	// Prefix begins the key of a member's line.
	Prefix = "server."
	form   = "host:quorumPort:electionPort[:participant|:observer][;[clientHost:]clientPort]"
)

// ErrID reports a server's id that is not one.
var ErrID = errors.New("a server's id must be a whole number of 64 bits other than -1")

// Member is one server.N line.
type Member struct {
	ID       int
	Observer bool
	// Endpoints has one entry, or several for a server on several networks.
	Endpoints []Endpoint
	// ClientAddress and SecureAddress are empty unless the line gives them.
	ClientAddress, SecureAddress string
}

// Endpoint is where a server's peers reach it. zabd does not use the election port.
type Endpoint struct {
	Host                     string
	QuorumPort, ElectionPort int
}

// Address is the host and the quorum port.
func (e Endpoint) Address() string { return Address(e.Host, e.QuorumPort) }

// Role is the member's role as ZooKeeper spells it.
func (m Member) Role() string {
	if m.Observer {
		return "observer"
	}
	return "participant"
}

// String is the member's line in /zookeeper/config.
func (m Member) String() string {
	endpoints := make([]string, len(m.Endpoints))
	for i, e := range m.Endpoints {
		endpoints[i] = fmt.Sprintf("%s:%d", e.Address(), e.ElectionPort)
	}
	line := fmt.Sprintf("%s%d=%s:%s", Prefix, m.ID, strings.Join(endpoints, "|"), m.Role())
	return strings.TrimRight(line+";"+m.ClientAddress+";"+m.SecureAddress, ";")
}

// Equal reports whether two lines say the same.
func (m Member) Equal(other Member) bool { return m.String() == other.String() }

// Address joins a host and a port.
func Address(host string, port int) string {
	if host = strings.Trim(host, "[]"); strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(port)
}

var (
	endpointPattern = regexp.MustCompile(`^(\[[^\[\]\s]+\]|[^:\[\]\s]+):(\d+):(\d+)(?i::(participant|observer))?$`)
	clientPattern   = regexp.MustCompile(`^(?:(\[[^\[\]\s]+\]|[^:\[\]\s]+):)?(\d+)$`)
	errForm         = errors.New("must be " + form + ", with ports from 1 to 65535")
)

// Parse reads the N and the value of a server.N line.
func Parse(id, value string) (m Member, err error) {
	if m.ID, err = ParseID(id); err != nil {
		return m, err
	}
	parts := strings.Split(value, ";")
	if len(parts) > 3 {
		return m, errForm
	}
	for text := range strings.SplitSeq(parts[0], "|") {
		match := endpointPattern.FindStringSubmatch(strings.TrimSpace(text))
		if match == nil || parsePort(match[2]) == 0 || parsePort(match[3]) == 0 {
			return m, errForm
		}
		m.Endpoints = append(m.Endpoints, Endpoint{strings.Trim(match[1], "[]"), parsePort(match[2]), parsePort(match[3])})
		m.Observer = m.Observer || strings.EqualFold(match[4], "observer")
	}
	addresses := []*string{&m.ClientAddress, &m.SecureAddress}
	for i, text := range parts[1:] {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		match := clientPattern.FindStringSubmatch(text)
		if match == nil || parsePort(match[2]) == 0 {
			return m, errForm
		}
		*addresses[i] = Address(cmp.Or(match[1], "0.0.0.0"), parsePort(match[2]))
	}
	return m, nil
}

// ParseID reads a server's id.
func ParseID(text string) (int, error) {
	id, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || id == -1 {
		return 0, fmt.Errorf("%w, not %.40q", ErrID, text)
	}
	return id, nil
}

// parsePort returns zero for what is not a port.
func parsePort(digits string) int {
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}
