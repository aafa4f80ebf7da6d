package zoocfg

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/internal/zoocfg/member"
)

const memberPrefix = member.Prefix

// Member is one server.N line.
type Member = member.Member

func (r *reader) members() []Member {
	var members []Member
	ids, addresses := map[int]string{}, map[string]string{}
	for _, key := range r.withPrefix(memberPrefix) {
		m, err := member.Parse(strings.TrimPrefix(key, memberPrefix), r.text(key))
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
	if len(members) > member.Most {
		r.fail(memberPrefix+"N", "an ensemble can have at most %d members", member.Most)
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}
