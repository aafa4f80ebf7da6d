// Package streams is what lies between a node and its connections: framing, output queues and their limits,
// greetings, and when to dial. It is pure, so that the host and the simulator run the same code.
//
// A driver calls Begin after the node's Advance, reports what its transports did, and calls Settle after the node's Flush.
package streams

import (
	"log/slog"
	"net/netip"
	"time"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/zabd/server"
)

const (
	// HandshakeTimeout is how long a client has for its first frame.
	HandshakeTimeout = 10 * time.Second
	// LingerTimeout is how long a closed connection has to read its last bytes.
	LingerTimeout = 5 * time.Second
	// The most that one turn reads from a stream, which bounds what a paused client can still deliver.
	clientReadBytes = 64 << 10
	// PeerReadBytes is the same for a link.
	PeerReadBytes = 1 << 20
)

// Client is the Peer of a client's stream: the one number that is no server's id.
const Client = -1

// Transport is a driver's end of one connection. Its methods neither block nor call the Board.
type Transport interface {
	// Write takes as much as there is room for.
	Write(p []byte) (int, error)
	// Want says which of Receive and Writable the Board is waiting for. At first that is Receive alone.
	Want(read, write bool) error
	// DropAfter has the driver call Drop after a while, or for zero not at all.
	DropAfter(d time.Duration)
	Close()
}

type state uint8

const (
	greeting state = iota // a client whose first frame has not come
	live                  // known to the node
	closing               // forgotten by the node, and to be closed once out is written
)

// Stream is a client connection or a peer link. An idle one holds no buffer.
type Stream struct {
	Transport Transport
	Remote    netip.AddrPort
	Peer      int
	// Subject is that of a client's verified certificate, if it showed one.
	Subject *string

	// id numbers the streams in the order of their coming.
	id server.ConnID
	in codec.Framer
	// out[written:] is still to be written.
	out     []byte
	written int

	state                      state
	paused, touched, lingering bool
	// full means that the last write fell short, so the next waits until the transport is writable.
	full bool
	// owesDrained means that the node waits to hear when out is empty.
	owesDrained bool
}

func (s *Stream) isPeer() bool { return s.Peer != Client }

func (s *Stream) backlog() int { return len(s.out) - s.written }

// ReadLimit is how many bytes Receive may be given in this turn.
func (s *Stream) ReadLimit() int {
	switch {
	case s.state == closing || s.paused:
		return 0
	case s.isPeer():
		return PeerReadBytes
	}
	return clientReadBytes
}

// Options are a Board's limits, and what it borrows.
type Options struct {
	// MaxFrame bounds a client's frame, and OutputBytes the memory that holds what clients have yet to read.
	MaxFrame, OutputBytes int
	Log                   *slog.Logger
	// Complain logs what a stranger can cause.
	Complain func(message string, args ...any)
	// Word, if set, answers a connection whose first four bytes are a command.
	Word func(word string) (answer []byte, ok bool)
}

// Board holds a node's streams, and is the part of its server.Driver that sends.
type Board struct {
	Options
	// Node must be set before the first turn.
	Node *server.Node

	all map[server.ConnID]*Stream
	// peers holds the links that the node knows.
	peers  map[int]*Stream
	lastID server.ConnID
	// Peers have their own spares, or every client's buffer would in time grow to a peer's size.
	clientSpares, peerSpares codec.Spares
	outputBytes              int
	// touched streams need a write, a close or a new interest at the end of the turn.
	touchedPeers, touchedClients []*Stream
	// news is what the end of one turn has to tell the node in the next.
	news []func()
}

// NewBoard returns a board without streams.
func NewBoard(options Options) *Board {
	return &Board{Options: options, all: map[server.ConnID]*Stream{}, peers: map[int]*Stream{}}
}

// Counts returns how many streams are open and how many are links, and the memory that clients' output holds.
func (b *Board) Counts() (open, links, outputBytes int) {
	return len(b.all), len(b.peers), b.outputBytes
}

// Begin starts a turn.
func (b *Board) Begin() {
	for _, tell := range b.news {
		tell()
	}
	clear(b.news)
	b.news = b.news[:0]
}

// HasNews reports whether another turn is due at once.
func (b *Board) HasNews() bool { return len(b.news) > 0 }

// Adopt takes a client's new connection, or a link whose ends have exchanged a Hello.
func (b *Board) Adopt(s *Stream) {
	b.lastID++
	s.id, b.all[b.lastID] = b.lastID, s
	if s.isPeer() {
		b.linkUp(s)
	} else {
		s.Transport.DropAfter(HandshakeTimeout)
	}
}

// Receive takes the next bytes of a stream, and does not keep them.
func (b *Board) Receive(s *Stream, data []byte) {
	if s.isPeer() {
		b.receiveFromPeer(s, data)
	} else {
		b.receiveFromClient(s, data)
	}
}

// Drop ends a stream without writing its queue, and tells the node.
func (b *Board) Drop(s *Stream) {
	known := s.state == live
	b.abandon(s)
	switch {
	case known && s.isPeer():
		b.Log.Info("peer link lost", "peer", s.Peer)
		b.Node.PeerDown(s.Peer)
	case known:
		b.Node.ClientClosed(s.id)
	}
}

// finish closes a stream once its queue is written. The node is not told.
func (b *Board) finish(s *Stream) {
	if b.all[s.id] == nil {
		return
	}
	if s.state == live {
		delete(b.peers, s.Peer)
	}
	s.state = closing
	b.touch(s)
}

// abandon closes a stream without writing its queue. The node is not told.
func (b *Board) abandon(s *Stream) {
	b.finish(s)
	b.emptyQueue(s)
}

func (b *Board) destroy(s *Stream) {
	delete(b.all, s.id)
	b.emptyQueue(s)
	s.Transport.Close()
}
