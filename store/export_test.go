package store

// Size is how many entries the overlay holds.
func (p *Pending) Size() int {
	return len(p.nodes) + len(p.sessions) + len(p.created) + len(p.expiries)
}

// ACLUsers counts the nodes that share each list.
func (s *Store) ACLUsers() map[string]int {
	users := map[string]int{}
	for encoded, acl := range s.acls {
		users[encoded] = acl.users
	}
	return users
}
