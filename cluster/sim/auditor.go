package sim

import (
	"fmt"
	"io"
	"time"

	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

// auditor reads what a disk would hold after a loss of power, as the next boot would. That costs
// as much as the log is long, so it has a budget, counted in bytes read and earned in virtual time.
type auditor struct {
	credit   int64
	earnedAt time.Duration
	routines int
}

const (
	mostCredit, creditPerSecond = 3 << 20, 64 << 10
	// What a look, a file's name and an entry cost, beside their bytes.
	lookCost, nameCost, entryCost = 8 << 10, 1 << 10, 32
	// routineEvery is a prime, so that it falls on each kind of routine look in turn.
	routineEvery = 23
)

func costOfLook(names int) int64 { return lookCost + nameCost*int64(names) }

// urgency keeps most of the budget for the steps of an election, which are rare.
type urgency bool

const urgent, routine urgency = true, false

// stored is a disk's epochs, and the end of its log.
type stored struct {
	accepted, current zk.Epoch
	last              zk.Zxid
}

func (s stored) String() string {
	return fmt.Sprintf("acceptedEpoch %d, currentEpoch %d and a log up to %v", s.accepted, s.current, s.last)
}

func (a *auditor) affords(now time.Duration, need urgency) bool {
	if a.routines++; need == routine && a.routines%routineEvery != 0 {
		return false
	}
	a.credit, a.earnedAt = min(a.credit+(now-a.earnedAt).Milliseconds()*creditPerSecond/1000, mostCredit), now
	return a.credit > mostCredit*3/4 || need == urgent && a.credit > 0
}

func (a *auditor) look(m *machine, need urgency) (found stored, looked bool, err error) {
	if m.config.NoSync || !a.affords(m.cluster.now(), need) {
		return found, false, nil
	}
	durable, names := m.drive.fs.Durable()
	a.credit -= costOfLook(names)
	_, state, err := disk.Open(m.diskOptions(durable), (*meter)(a))
	return stored{state.AcceptedEpoch, state.CurrentEpoch, state.Last}, true, err
}

// meter is an auditor as a disk.Recovery that only counts.
type meter auditor

func (m *meter) Restore(_ zk.Zxid, snapshot io.Reader) error {
	bytes, err := io.Copy(io.Discard, snapshot)
	m.credit -= bytes
	return err
}

func (m *meter) Replay(p zk.Proposal) error {
	m.credit -= entryCost + int64(len(p.Payload))
	return nil
}

func (m *meter) Committed(zk.Zxid) error { return nil }
