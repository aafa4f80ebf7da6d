package member

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

const versionKey = "version"

// List is a membership.
type List struct {
	// Members are in order of id.
	Members []Member
	Version zk.Zxid
}

// ParseList reads what String wrote, or lines as a request gives them.
func ParseList(text string) (List, error) {
	var l List
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch id, isMember := strings.CutPrefix(key, Prefix); {
		case key == "" && value == "", strings.HasPrefix(key, "#"):
		case key == versionKey:
			version, err := strconv.ParseUint(value, 16, 63)
			if err != nil {
				return List{}, fmt.Errorf("the version is not hexadecimal: %w", err)
			}
			l.Version = zk.Zxid(version)
		case isMember:
			m, err := Parse(id, value)
			if err != nil {
				return List{}, fmt.Errorf("%.40q: %w", key, err)
			}
			if err := l.put(m); err != nil {
				return List{}, err
			}
		default:
			return List{}, fmt.Errorf("%.40q is not a server.N line", key)
		}
	}
	return l, nil
}

// String is the data of /zookeeper/config.
func (l List) String() string { return fmt.Sprintf("%s%s=%x", l.Lines(), versionKey, int64(l.Version)) }

// Lines is the content of a dynamic file, whose name holds the version.
func (l List) Lines() string {
	var text strings.Builder
	for _, m := range l.Members {
		fmt.Fprintln(&text, m)
	}
	return text.String()
}

func (l List) search(id int) (int, bool) {
	return slices.BinarySearchFunc(l.Members, id, func(m Member, id int) int { return cmp.Compare(m.ID, id) })
}

// Find looks a member up by its id.
func (l List) Find(id int) (Member, bool) {
	if i, found := l.search(id); found {
		return l.Members[i], true
	}
	return Member{}, false
}

// Voters lists the ids of those that are not observers.
func (l List) Voters() (ids []int) {
	for _, m := range l.Members {
		if !m.Observer {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// Most is the size of the largest list.
const Most = 1024

func (l *List) put(m Member) error {
	switch i, found := l.search(m.ID); {
	case found:
		l.Members[i] = m
	case len(l.Members) == Most:
		return fmt.Errorf("an ensemble can have at most %d members", Most)
	default:
		l.Members = slices.Insert(l.Members, i, m)
	}
	return nil
}

// Change returns the members that a request asks for. As in ZooKeeper, a whole list overrides the rest of it.
func (l List) Change(r zk.Reconfig) (List, error) {
	if r.Members != "" {
		return ParseList(strings.ReplaceAll(r.Members, ",", "\n"))
	}
	next := List{Members: slices.Clone(l.Members)}
	for _, text := range split(r.Leaving, ",") {
		id, err := ParseID(text)
		if err != nil {
			return List{}, err
		}
		if i, found := next.search(id); found {
			next.Members = slices.Delete(next.Members, i, i+1)
		}
	}
	for _, text := range split(r.Joining, ",") {
		if err := next.join(text); err != nil {
			return List{}, fmt.Errorf("%.80q: %w", text, err)
		}
	}
	return next, nil
}

func (l *List) join(line string) error {
	parts := split(line, "=")
	if len(parts) != 2 {
		return errForm
	}
	m, err := Parse(parts[0][strings.LastIndex(parts[0], ".")+1:], parts[1])
	if err != nil {
		return err
	}
	if m.ClientAddress == "" && m.SecureAddress == "" {
		return fmt.Errorf("a joining server needs a client port: %s", form)
	}
	own := m.exclusiveAddresses()
	for _, other := range l.Members {
		for _, address := range other.exclusiveAddresses() {
			if other.ID != m.ID && slices.Contains(own, address) {
				return fmt.Errorf("server %d already has %s", other.ID, address)
			}
		}
	}
	return l.put(m)
}

// exclusiveAddresses leaves out wildcards and loopback, which every machine has for itself.
func (m Member) exclusiveAddresses() []string {
	addresses := []string{m.ClientAddress, m.SecureAddress}
	for _, e := range m.Endpoints {
		addresses = append(addresses, e.Address(), Address(e.Host, e.ElectionPort))
	}
	return slices.DeleteFunc(addresses, func(address string) bool {
		numeric, _ := netip.ParseAddrPort(address) // invalid for a name
		return address == "" || strings.HasPrefix(address, "localhost:") || numeric.Addr().IsLoopback() || numeric.Addr().IsUnspecified()
	})
}

// split trims the parts, and drops those that are empty.
func split(text, separator string) (parts []string) {
	for part := range strings.SplitSeq(text, separator) {
		if part = strings.TrimSpace(part); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}
