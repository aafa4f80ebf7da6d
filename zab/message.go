package zab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

type kind uint8

// The numbers are part of the wire format.
const (
	kindStatus kind = iota + 1 // attempt is the sender's protocolVersion

	// From a learner.
	kindFollowerInfo // acceptedEpoch; data is its claim
	kindAckEpoch     // epoch and zxid are its history; it cannot undo up to commit
	kindAckChunk
	kindAckNewLeader
	kindAck     // durable up to zxid
	kindPong    // number is the round
	kindRequest // data
	kindLeave

	// From a leader.
	kindLeaderInfo // epoch
	kindDiff       // from zxid; data is the checksum there
	kindTrunc      // back to zxid; likewise
	kindSnap       // the state at zxid follows; data is Unverified and the lineage
	kindChunk      // data
	kindSnapEnd
	kindNewLeader // epoch
	kindUpToDate  // serve once zxid is applied
	kindPropose   // proposals that follow zxid, and commit
	kindCommit    // commit
	kindPing      // number is the round
	kindNotice    // data
	kindDismiss

	// Since protocol 2.
	kindMembers // zxid is a membership's version, and data its detail
	kindCount
)

var kindNames = [kindCount]string{
	"", "STATUS", "FOLLOWERINFO", "ACKEPOCH", "ACKCHUNK", "ACKNEWLEADER", "ACK", "PONG", "REQUEST", "LEAVE",
	"LEADERINFO", "DIFF", "TRUNC", "SNAP", "CHUNK", "SNAPEND", "NEWLEADER", "UPTODATE", "PROPOSE", "COMMIT",
	"PING", "NOTICE", "DISMISS", "MEMBERS",
}

const (
	// messageVersion numbers the envelope, which every protocol shares.
	messageVersion = 1
	// protocolVersion is the highest that this node speaks. Each link begins with a status
	// that names it, and the lower of the two holds. Protocol 2 adds words of data to
	// messages whose data protocol 1 ignores, and a word that is missing reads as zero.
	protocolVersion = 2
	wordBytes       = 8
	// proposalOverhead is a proposal's zxid and length on the wire.
	proposalOverhead = 12
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errMalformed = errors.New("malformed peer message")
)

// Message is what one node sends another. A Host only encodes, carries and decodes it.
type Message struct {
	kind                 kind
	role                 role
	attempt, number      uint64
	acceptedEpoch, epoch zk.Epoch
	zxid, commit         zk.Zxid
	proposals            []zk.Proposal
	data                 []byte
}

func (m *Message) String() string {
	return fmt.Sprintf("%s(epoch %d, zxid %v, commit %v, %d proposals)", kindNames[m.kind], m.epoch, m.zxid, m.commit, len(m.proposals))
}

// Encode appends the message, with its version and checksum.
func (m *Message) Encode(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, messageVersion, byte(m.kind), byte(m.role))
	dst = codec.AppendUints(dst, m.attempt, m.number, uint64(m.acceptedEpoch), uint64(m.epoch), uint64(m.zxid), uint64(m.commit))
	for _, proposal := range m.proposals {
		dst = binary.BigEndian.AppendUint64(dst, uint64(proposal.Zxid))
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(proposal.Payload)))
		dst = append(dst, proposal.Payload...)
	}
	dst = append(dst, m.data...)
	return binary.BigEndian.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

// Decode replaces the message with the one in encoded, which it borrows until Node.Receive has returned.
func (m *Message) Decode(encoded []byte) error {
	end := len(encoded) - crc32.Size
	if end < 3 || crc32.Checksum(encoded[:end], castagnoli) != binary.BigEndian.Uint32(encoded[end:]) {
		return errors.New("peer message fails its checksum")
	}
	if encoded[0] != messageVersion {
		return fmt.Errorf("peer message has version %d, and this server reads %d", encoded[0], messageVersion)
	}
	if encoded[1] == 0 || kind(encoded[1]) >= kindCount || role(encoded[2]) >= roleCount {
		return errMalformed
	}
	r := codec.Reader{Rest: encoded[3:end]}
	fields := [...]uint64{r.Uint(), r.Uint(), r.Uint(), r.Uint(), r.Uint(), r.Uint()}
	if r.Failed || max(fields[4], fields[5]) > math.MaxInt64 || max(fields[2], fields[3]) >= math.MaxInt32 {
		return errMalformed
	}
	*m = Message{
		kind: kind(encoded[1]), role: role(encoded[2]), attempt: fields[0], number: fields[1],
		acceptedEpoch: zk.Epoch(fields[2]), epoch: zk.Epoch(fields[3]), zxid: zk.Zxid(fields[4]), commit: zk.Zxid(fields[5]),
		proposals: m.proposals[:0],
	}
	if m.kind != kindPropose {
		m.data = r.Rest
		return nil
	}
	return m.decodeProposals(bytes.Clone(r.Rest))
}

func (m *Message) decodeProposals(rest []byte) error {
	for len(rest) > 0 {
		if len(rest) < proposalOverhead {
			return errMalformed
		}
		zxid, size := zk.Zxid(binary.BigEndian.Uint64(rest)), uint64(binary.BigEndian.Uint32(rest[8:]))
		rest = rest[proposalOverhead:]
		if size > uint64(len(rest)) {
			return errMalformed
		}
		m.proposals = append(m.proposals, zk.Proposal{Zxid: zxid, Payload: rest[:size:size]})
		rest = rest[size:]
	}
	return nil
}

func appendWords(dst []byte, values ...uint64) []byte {
	for _, value := range values {
		dst = binary.BigEndian.AppendUint64(dst, value)
	}
	return dst
}

func flag(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// words reads what appendWords wrote, and then zeros.
type words []byte

func (w *words) next() uint64 {
	if len(*w) < wordBytes {
		return 0
	}
	value := binary.BigEndian.Uint64(*w)
	*w = (*w)[wordBytes:]
	return value
}
