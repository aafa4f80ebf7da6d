package disk_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

// outcome is what a boot finds.
type outcome struct {
	text              string
	last              zk.Zxid
	accepted, current zk.Epoch
}

func boot(t *testing.T, o disk.Options) (*disk.Disk, outcome) {
	d, state, h := open(t, o)
	require.Equal(t, h.last, state.Last)
	return d, outcome{h.text, h.last, state.AcceptedEpoch, state.CurrentEpoch}
}

// story makes random calls on a Disk, and knows at each moment what a crash may leave.
type story struct {
	t       *testing.T
	random  *rand.Rand
	options disk.Options
	disk    *disk.Disk
	// allowed begins with what is known to be durable, and ends with what was last asked for.
	allowed []outcome
	// log is the state after each entry since the last snapshot, that one included.
	log   []outcome
	epoch zk.Epoch
	// begun writes the snapshot that was begun, at some later step.
	begun func()
}

func (s *story) now() outcome { return s.allowed[len(s.allowed)-1] }

// durably makes a call that takes the disk from what it holds to next, in one step.
func (s *story) durably(next outcome, call func() error) {
	s.allowed = append(s.allowed, next)
	require.NoError(s.t, call())
	s.allowed = []outcome{next}
}

func (s *story) at(i int) outcome {
	o := s.now()
	o.text, o.last = s.log[i].text, s.log[i].last
	return o
}

func (s *story) appendEntries() {
	first := s.now().last + 1
	if first.Epoch() < s.epoch {
		first = zk.MakeZxid(s.epoch, 1+s.random.Uint32N(3))
	}
	list := entries(first, first+zk.Zxid(s.random.IntN(4))-1)
	for _, entry := range list {
		next := s.now()
		next.text, next.last = next.text+string(entry.Payload), entry.Zxid
		s.allowed, s.log = append(s.allowed, next), append(s.log, next)
	}
	require.NoError(s.t, s.disk.Append(list, first))
}

func (s *story) step() {
	next, i := s.now(), s.random.IntN(len(s.log))
	switch choice := s.random.IntN(20); {
	case choice < 9:
		s.appendEntries()
	case choice < 12:
		s.durably(next, s.disk.Sync)
	case choice < 13:
		next.accepted++
		s.durably(next, func() error { return s.disk.SetAcceptedEpoch(next.accepted) })
	case choice < 14:
		next.current++
		s.durably(next, func() error { return s.disk.SetCurrentEpoch(next.current) })
	case choice < 16:
		next, s.log = s.at(i), s.log[:i+1]
		s.epoch++
		s.durably(next, func() error { return s.disk.Truncate(next.last) })
	case choice < 17:
		next.last = zk.MakeZxid(zk.Epoch(s.random.Uint32N(uint32(s.epoch)+1)), 7) // often lower than what it replaces
		next.text, s.epoch = fmt.Sprint("installed", s.epoch), s.epoch+1
		s.log = []outcome{next}
		s.durably(next, func() error { return s.disk.Install(next.last, strings.NewReader(next.text)) })
	case s.begun != nil:
		s.begun()
		s.begun = nil
	default:
		s.beginSnapshot(i)
	}
}

func (s *story) beginSnapshot(i int) {
	state := s.log[i]
	s.log = s.log[i:]
	s.durably(s.now(), func() error {
		snapshot, err := s.disk.BeginSnapshot(state.last)
		s.begun = func() { require.NoError(s.t, snapshot.Write(strings.NewReader(state.text))) }
		return err
	})
}

// crashes returns what the disk might hold if the process, or the power, stopped now.
func crashes(files *memfs.FS, random *rand.Rand) []*memfs.FS {
	all := []*memfs.FS{files.Clone()}
	for _, loss := range []memfs.Fate{memfs.Drop, memfs.Tear, memfs.Tear} {
		crashed := files.Clone()
		crashed.LosePower(loss, random.Uint64())
		all = append(all, crashed)
	}
	return all
}

// checkBoot boots a crashed disk, cutting the power during the boot and after it too.
func (s *story) checkBoot(files *memfs.FS, where string) {
	o, during := s.options, []*memfs.FS{}
	o.FS = files.WithHooks(memfs.Hooks{After: func(call memfs.Call) {
		if call.Op.Mutates() && s.random.IntN(8) == 0 {
			during = append(during, crashes(files, s.random)[2])
		}
	}})
	d, found := boot(s.t, o)
	require.Contains(s.t, s.allowed, found, where)
	for _, again := range slices.Clone(during) {
		o.FS = again
		_, second := boot(s.t, o)
		require.Contains(s.t, s.allowed, second, "%s, and again during the boot", where)
	}

	o.FS = crashes(files, s.random)[1]
	_, second := boot(s.t, o)
	require.Equal(s.t, found, second, "%s: what a boot reports is durable", where)

	write(s.t, d, found.last+1, found.last+1)
	o.FS = crashes(files, s.random)[2]
	_, third := boot(s.t, o)
	require.Equal(s.t, found.text+text(found.last+1, found.last+1), third.text, "%s: the log carries on", where)
}

func TestCrashAfterEveryCall(t *testing.T) {
	for seed := range uint64(12) {
		files, calls := memfs.New(), 0
		s := &story{t: t, random: rand.New(rand.NewPCG(seed, 0)), allowed: []outcome{{}}, log: []outcome{{}}, epoch: 1}
		s.options = options(files.WithHooks(memfs.Hooks{After: func(call memfs.Call) {
			if calls++; call.Op.Mutates() {
				for i, crashed := range crashes(files, s.random) {
					s.checkBoot(crashed, fmt.Sprintf("seed %d, crash %d after call %d, %v", seed, i, calls, call))
				}
			}
		}}))
		s.options.SegmentBytes, s.options.RetainSnapshots = int64(seed%3)*200, int(seed%4)
		if seed%2 == 0 {
			s.options.LogDir = s.options.DataDir
		}
		s.disk, _ = boot(t, s.options)
		for range 60 {
			s.step()
			for _, crashed := range crashes(files, s.random) {
				s.checkBoot(crashed, fmt.Sprintf("seed %d, between steps", seed))
			}
		}
		s.durably(s.now(), s.disk.Close)
		s.checkBoot(crashes(files, s.random)[1], "after Close")
	}
}

func TestAFailedCallIsReportedAndFinal(t *testing.T) {
	errFull := errors.New("no space left on device")
	for failAt := 1; ; failAt++ {
		files, calls, armed := memfs.New(), 0, false
		o := options(files.WithHooks(memfs.Hooks{Before: func(memfs.Call) error {
			if armed {
				if calls++; calls == failAt {
					return errFull
				}
			}
			return nil
		}}))
		d, _, _ := open(t, o)
		write(t, d, 1, 2)
		armed = true
		errs := []error{
			d.Append(entries(3, 5), 2), d.Sync(), d.SetCurrentEpoch(1), d.Truncate(4),
			d.Install(9, strings.NewReader(text(1, 9))), d.Append(entries(10, 10), 9), d.Close(),
		}
		first := slices.IndexFunc(errs, func(err error) bool { return err != nil })
		if calls < failAt {
			require.Equal(t, -1, first)
			require.Greater(t, failAt, 20)
			return
		}
		require.NotEqual(t, -1, first, "the failure of call %d went unreported", failAt)
		for _, err := range errs[first:] {
			require.ErrorIs(t, err, errFull)
		}
		_, state, h := open(t, options(files))
		require.GreaterOrEqual(t, state.Last, zk.Zxid(2))
		require.Equal(t, text(1, state.Last), h.text)
	}
}

func TestCrashesOfAPaddedLog(t *testing.T) {
	files, random := memfs.New(), rand.New(rand.NewPCG(1, 0))
	payload := strings.Repeat("x", 9000)
	var synced zk.Zxid
	o := options(files.WithHooks(memfs.Hooks{After: func(call memfs.Call) {
		for i, crashed := range crashes(files, random) {
			_, state, h := open(t, options(crashed))
			require.GreaterOrEqual(t, state.Last, synced, call)
			require.Len(t, h.text, len(payload)*int(state.Last))
			require.False(t, i == 0 && state.TornTail, "padding is not a torn tail")
		}
	}}))
	o.SegmentBytes = 100_000
	d, _, _ := open(t, o)
	for ; synced < 21; synced++ {
		require.NoError(t, d.Append([]zk.Proposal{{Zxid: synced + 1, Payload: []byte(payload)}}, synced))
		require.NoError(t, d.Sync())
	}
	last := find(t, o, "log.")[1]
	padded := len(readFile(t, files, last))
	require.NoError(t, d.Close())
	require.Less(t, len(readFile(t, files, last)), padded)
}
