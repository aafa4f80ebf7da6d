package sim

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

// The kinds of peer message that the simulator reads, as the wire numbers them.
const (
	statusKind, followerInfoKind, ackEpochKind, ackNewLeaderKind = 1, 2, 3, 5
	ackKind, pongKind, requestKind, leaveKind                    = 6, 7, 8, 9
	leaderInfoKind, diffKind, truncKind, snapKind, chunkKind     = 10, 11, 12, 13, 14
	proposeKind, commitKind, pingKind, noticeKind, membersKind   = 18, 19, 20, 21, 23
	// The roles in a status. An elected node has won a vote, and does not serve yet.
	lookingRole, candidateRole, electedRole, followingRole = 2, 3, 4, 6
)

// message is the simulator's own reading of a frame between peers, so that it shares no mistake with the server's.
type message struct {
	version, kind, role                    byte
	attempt, number, acceptedEpoch, commit uint64
	epoch                                  zk.Epoch
	zxid                                   zk.Zxid
	// body is part of the frame.
	body []byte
}

func readMessage(frame []byte) message {
	content := frame[codec.LengthSize : len(frame)-crc32.Size]
	m, r := message{version: content[0], kind: content[1], role: content[2]}, codec.Reader{Rest: content[3:]}
	m.attempt, m.number, m.acceptedEpoch = r.Uint(), r.Uint(), r.Uint()
	m.epoch, m.zxid, m.commit = zk.Epoch(r.Uint()), zk.Zxid(r.Uint()), r.Uint()
	m.body = r.Rest
	return m
}

// frame has a true checksum, whatever was changed.
func (m *message) frame() []byte {
	frame, start := codec.BeginFrame(nil)
	frame = codec.AppendUints(append(frame, m.version, m.kind, m.role), m.attempt, m.number, m.acceptedEpoch, uint64(m.epoch), uint64(m.zxid), m.commit)
	frame = append(frame, m.body...)
	return codec.EndFrame(binary.BigEndian.AppendUint32(frame, crc32.Checksum(frame[codec.LengthSize:], castagnoli)), start)
}

// inFirstRelease takes from a message what the first release's protocol lacks. It is false if that release could not read it at all.
func (m *message) inFirstRelease() bool {
	const lastErrand, errandNumbers = 7, 5
	switch m.kind {
	case statusKind:
		m.attempt, m.body = 0, nil
	case followerInfoKind, diffKind, truncKind, snapKind:
		m.body = nil
	case requestKind, noticeKind:
		for r := (codec.Reader{Rest: m.body}); len(r.Rest) > 0; {
			if r.Uint() > lastErrand {
				return false
			}
			for range errandNumbers {
				r.Uint()
			}
			_, _ = r.Bytes(), r.Bytes()
		}
	}
	return m.kind < membersKind
}
