package main

import (
	"slices"
	"sort"

	"github.com/zabotage/zabotage/zk"
)

// txn is a transaction, told from any other with its zxid by its content.
type txn struct {
	zxid zk.Zxid
	// after is the one before it in the history of the leader that proposed it.
	after  *txn
	author *office
	// rank is its place among all proposals, and proposed its time.
	rank     int
	proposed float64
	// tree is what it gives on a tree that nothing has damaged, or zero if there was none.
	tree uint64
}

// includes reports whether a history that ends in t has another transaction.
func (t *txn) includes(other *txn) bool {
	for t != nil && t != other {
		if other != nil && t.author != nil && t.author == other.author {
			return t.rank > other.rank
		}
		if t.author != nil {
			t = t.author.base
		} else {
			t = t.after
		}
	}
	return t == other
}

// office is a leader's time in office.
type office struct {
	sighting
	// took is the tree that it began with. Its log then ended in base, and its history came to end in end.
	took      *state
	base, end *txn
	// under is where its node had last served.
	under *office
}

// state is a node's tree after one sighting.
type state struct {
	sighting
	// from is the state that it was made from, which for a snapshot may be another node's.
	from *state
	// tip is its last transaction, and serving the leader under which it takes clients.
	tip     *txn
	serving *office
	// astray is set where a tree leaves every leader's history, and marred where it comes out of a snapshot changed.
	astray, marred bool
	// spoilt is whether either lies behind it, unless its tree has since been the right one.
	spoilt bool
	// loaded is the last snapshot behind it.
	loaded *state
}

// applied reports whether a transaction went into this tree.
func (s *state) applied(t *txn) bool {
	for ; s != nil; s = s.from {
		if s.tip == t {
			return true
		}
	}
	return false
}

// knowledge is what the simulator saw of one run.
type knowledge struct {
	// states are each node's, and offices all, in order of time.
	states  map[int][]*state
	offices []*office

	txns map[[2]uint64]*txn
	sent []*state
	// proposals are in order, and logEnds has the log with which each node last took office.
	proposals []*txn
	logEnds   map[int]zk.Zxid
	// results has the first state that each transaction made of each tree.
	results map[[3]uint64]*state
}

func learn(sightings []sighting) *knowledge {
	k := &knowledge{states: map[int][]*state{}, txns: map[[2]uint64]*txn{}, results: map[[3]uint64]*state{}, logEnds: map[int]zk.Zxid{}}
	for i, seen := range sightings {
		before := k.stateOf(seen.node, seen.at)
		s := &state{sighting: seen, from: before, tip: before.tip, serving: before.serving, spoilt: before.spoilt, loaded: before.loaded}
		s.tree = before.tree
		switch seen.verb {
		case "proposes":
			o := before.serving
			o.end = &txn{zxid: seen.zxid, after: o.end, author: o, rank: i, proposed: seen.at}
			k.txns[[2]uint64{uint64(seen.zxid), seen.detail}] = o.end
			k.proposals = append(k.proposals, o.end)
			continue
		case "inherits":
			k.logEnds[seen.node] = seen.zxid
			continue
		case "sends":
			k.sent = append(k.sent, before)
			continue
		case "applies":
			k.apply(s, seen.tree)
		case "reloads", "receives":
			k.load(s, seen.tree)
		case "serves":
			k.serve(s)
		case "rests":
			s.serving = nil
		case "dies":
			s = &state{sighting: seen}
		}
		k.states[s.node] = append(k.states[s.node], s)
	}
	return k
}

// upTo are a node's states up to a moment.
func (k *knowledge) upTo(node int, at float64) []*state {
	own := k.states[node]
	return own[:sort.Search(len(own), func(i int) bool { return own[i].at > at })]
}

// stateOf is the last of those.
func (k *knowledge) stateOf(node int, at float64) *state {
	if own := k.upTo(node, at); len(own) > 0 {
		return own[len(own)-1]
	}
	return &state{}
}

func latest[T any](all []*T, test func(*T) bool) *T {
	for _, one := range slices.Backward(all) {
		if test(one) {
			return one
		}
	}
	return nil
}

func (k *knowledge) apply(s *state, tree uint64) {
	s.tip, s.tree = k.txns[[2]uint64{uint64(s.zxid), s.detail}], tree
	if s.tip == nil { // its leader was dying as it sent it
		s.tip = &txn{zxid: s.zxid, after: s.from.tip}
		k.txns[[2]uint64{uint64(s.zxid), s.detail}] = s.tip
	}
	s.astray = s.tip.after != s.from.tip
	// Where equal trees take one transaction differently, a snapshot changed something that no checksum covers.
	key := [3]uint64{s.from.tree, uint64(s.zxid), s.detail}
	if first := k.results[key]; first == nil {
		k.results[key] = s
	} else if first.tree != tree {
		for _, suspect := range []*state{first, s} {
			if suspect.loaded != nil {
				suspect.loaded.marred, suspect.spoilt = true, true
			}
		}
	}
	if s.spoilt = s.spoilt || s.astray; !s.spoilt && (s.tip.tree == 0 || s.loaded == nil) {
		s.tip.tree = tree
	}
}

func (k *knowledge) load(s *state, tree uint64) {
	ends := func(source *state) bool { return source.tip != nil && source.tip.zxid == s.zxid }
	source := latest(k.sent, ends)
	if s.verb == "reloads" {
		source = latest(k.states[s.node], func(own *state) bool { return ends(own) && (own.verb == "applies" || own.verb == "receives") })
	}
	if s.from, s.tip, s.tree, s.loaded, s.spoilt = source, nil, tree, s, false; source != nil {
		s.tip, s.marred = source.tip, source.tree != tree
		s.spoilt = source.spoilt || s.marred
	}
}

func (k *knowledge) serve(s *state) {
	if leader := int(s.detail); leader != s.node {
		s.serving = latest(k.offices, func(o *office) bool { return o.node == leader && o.zxid == s.zxid })
		s.astray = s.serving != nil && !s.serving.end.includes(s.tip)
		s.spoilt = s.spoilt || s.astray
		return
	}
	base := s.tip
	if end := k.logEnds[s.node]; base != nil && base.zxid < end {
		base = latest(k.proposals, func(t *txn) bool { return t.zxid == end })
	}
	s.serving = &office{sighting: s.sighting, took: s, base: base, end: base}
	if last := latest(k.states[s.node], func(own *state) bool { return own.serving != nil }); last != nil {
		s.serving.under = last.serving
	}
	k.offices = append(k.offices, s.serving)
}
