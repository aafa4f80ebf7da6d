package zoocfg

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	memberPrefix = "server."
	memberForm   = "host:quorumPort:electionPort[:participant|:observer][;[clientHost:]clientPort]"
)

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
func (e Endpoint) Address() string { return address(e.Host, e.QuorumPort) }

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
	line := fmt.Sprintf("%s%d=%s:%s", memberPrefix, m.ID, strings.Join(endpoints, "|"), m.Role())
	if m.ClientAddress != "" {
		line += ";" + m.ClientAddress
	}
	return line
}

func (r *reader) members() []Member {
	var members []Member
	ids, addresses := map[int]string{}, map[string]string{}
	for _, key := range r.withPrefix(memberPrefix) {
		m, err := parseMember(strings.TrimPrefix(key, memberPrefix), r.text(key))
		if err != nil {
			r.fail(key, "%v", err)
			continue
		}
		if other, taken := ids[m.ID]; taken {
			r.warn("%s is ignored: %s has the same id", key, other)
			continue
		}
		at := m.Endpoints[0].Address()
		if other, taken := addresses[at]; taken {
			r.warn("%s has the same address as %s, %s, where only one of them can run", key, other, at)
		}
		ids[m.ID], addresses[at] = key, key
		members = append(members, m)
	}
	// Ignoring these would start a standalone server where an ensemble was meant.
	for _, key := range r.withPrefix("") {
		if !strings.HasPrefix(key, memberPrefix) && strings.HasPrefix(strings.ToLower(key), memberPrefix) {
			r.fail(key, "keys are case-sensitive: write %s", strings.ToLower(key))
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

var (
	endpointPattern = regexp.MustCompile(`^(\[[^\]]+\]|[^:\[\]\s]+):(\d+):(\d+)(?i::(participant|observer))?$`)
	clientPattern   = regexp.MustCompile(`^(?:(\[[^\]]+\]|[^:\[\]\s]+):)?(\d+)$`)
	errMemberForm   = errors.New("must be " + memberForm + ", with ports from 1 to 65535")
)

func parseMember(id, value string) (m Member, err error) {
	if m.ID, err = parseID(id); err != nil {
		return m, err
	}
	parts := strings.Split(value, ";")
	if len(parts) > 3 {
		return m, errMemberForm
	}
	for text := range strings.SplitSeq(parts[0], "|") {
		match := endpointPattern.FindStringSubmatch(strings.TrimSpace(text))
		if match == nil || parsePort(match[2]) == 0 || parsePort(match[3]) == 0 {
			return m, errMemberForm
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
			return m, errMemberForm
		}
		*addresses[i] = address(cmp.Or(match[1], net.IPv4zero.String()), parsePort(match[2]))
	}
	return m, nil
}

func parseID(text string) (int, error) {
	id, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || id == -1 {
		return 0, fmt.Errorf("a server's id must be a whole number of 64 bits other than -1, not %.40q", text)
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

// configText is the data of /zookeeper/config.
func configText(members []Member, version uint64) string {
	var text strings.Builder
	for _, m := range members {
		fmt.Fprintln(&text, m)
	}
	fmt.Fprintf(&text, "version=%x", version)
	return text.String()
}
