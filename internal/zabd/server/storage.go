package server

import (
	"fmt"

	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zab"
	"github.com/zabotage/zabotage/zk"
)

// storage turns the disk queue into jobs. While one job runs, the next gathers
// everything that arrives, so that one fsync serves it all.
type storage struct {
	disk *disk.Disk
	// next is gathering, and spare is a finished job whose buffers can be used again.
	next, spare *Job
	writing     bool
	// unsealed means that the log does not yet record its last fsync, and quiet that no job began since the last sweep.
	unsealed, quiet bool

	snapshotting bool
	// What was applied since the last snapshot began, and how much calls for another.
	loggedCount, dueCount int
	loggedBytes           int64
}

// Job is disk work, which runs outside the node's turns.
type Job struct {
	// Background is true for writing a snapshot, on which no client waits.
	Background bool

	disk      *disk.Disk
	steps     []step
	proposals []zk.Proposal
	// writes counts the entries of zab's queue that the steps cover.
	writes int
	// applied is how far the tree had come when the job began, and commit asks for a durable record of that.
	applied zk.Zxid
	commit  bool
	// view is to be saved. The log's job begins the snapshot, and a background job writes it.
	view     *frozen
	snapshot *disk.Snapshot
	err      error
}

// step is one call to the disk. Appends that follow each other are merged.
type step struct {
	kind  zab.WriteKind
	epoch zk.Epoch
	zxid  zk.Zxid
	count int     // of proposals to append
	view  *frozen // to install
	keep  bool    // the files that it replaces
}

// Run does the work, and keeps any error for JobDone.
func (j *Job) Run() {
	if j.Background {
		j.err = j.snapshot.Write(j.view.content())
		return
	}
	if j.err = j.writeLog(); j.err == nil && j.commit {
		j.err = j.disk.Commit(j.applied)
	}
}

func (j *Job) writeLog() (err error) {
	if j.writes == 0 && j.view == nil {
		return j.disk.Append(nil, j.applied) // see sealIfIdle
	}
	if j.view != nil {
		if j.snapshot, err = j.disk.BeginSnapshot(j.view.Zxid()); err != nil {
			return err
		}
	}
	proposals := j.proposals
	for _, s := range j.steps {
		switch s.kind {
		case zab.Append:
			err = j.disk.Append(proposals[:s.count], s.zxid)
			proposals = proposals[s.count:]
		case zab.Truncate:
			err = j.disk.Truncate(s.zxid)
		case zab.Install:
			err = j.install(s)
		case zab.SetAcceptedEpoch:
			err = j.disk.SetAcceptedEpoch(s.epoch)
		case zab.SetCurrentEpoch:
			err = j.disk.SetCurrentEpoch(s.epoch)
		}
		if err != nil {
			return err
		}
	}
	return j.disk.Sync()
}

func (j *Job) install(s step) error {
	if s.keep {
		if err := j.disk.Keep(); err != nil {
			return err
		}
	}
	return j.disk.Install(s.zxid, s.view.content())
}

// JobDone reports that a job has run.
func (n *Node) JobDone(job *Job) {
	s := &n.storage
	switch {
	case n.failed:
	case job.err != nil:
		// After a failed write or fsync nobody knows what the disk holds. Only a restart finds out.
		n.fail(fmt.Errorf("writing to the data directory: %w", job.err))
	case job.Background:
		s.snapshotting = false
		n.note(MarkSnapshotStored, zxidAttr("zxid", job.view.Zxid()))
	default:
		must.Hold(s.writing, "one job writes the log at a time")
		s.writing = false
		if job.snapshot != nil {
			n.note(MarkSnapshotStarted, zxidAttr("zxid", job.view.Zxid()))
			n.env.Driver.Start(&Job{Background: true, view: job.view, snapshot: job.snapshot})
		}
		writes := job.writes
		clear(job.proposals)
		clear(job.steps)
		s.spare = &Job{steps: job.steps[:0], proposals: job.proposals[:0]}
		n.zab.Stored(writes)
	}
}

func (s *storage) nextJob() *Job {
	if s.next == nil {
		if s.next, s.spare = s.spare, nil; s.next == nil {
			s.next = &Job{}
		}
		s.next.disk = s.disk
	}
	return s.next
}

func (n *Node) queueWrite(write zab.Write) {
	job := n.storage.nextJob()
	job.writes++
	job.proposals = append(job.proposals, write.Proposals...)
	if last := len(job.steps) - 1; write.Kind == zab.Append && last >= 0 && job.steps[last].kind == zab.Append {
		job.steps[last].count += len(write.Proposals)
		job.steps[last].zxid = write.Zxid
		return
	}
	added := step{kind: write.Kind, epoch: write.Epoch, zxid: write.Zxid, count: len(write.Proposals)}
	if write.Kind == zab.Install {
		added.view, added.keep = &frozen{n.tree.Freeze(), *write.Lineage}, write.Unverified
	}
	if write.Unverified {
		n.env.Log.Warn(string(MarkFilesKept), "advice", "remove the keep file in "+n.config.DataDir+" once you are sure that they are not needed")
		n.reach(MarkFilesKept)
	}
	job.steps = append(job.steps, added)
}

func (n *Node) startLogJob() {
	s := &n.storage
	if s.writing || n.failed {
		return
	}
	// The tree holds only what is durable, unless a snapshot from the leader waits to be installed.
	if n.serving() && !s.snapshotting && (s.loggedCount >= s.dueCount || s.loggedBytes >= n.config.SnapBytes) {
		s.snapshotting, s.loggedCount, s.loggedBytes = true, 0, 0
		n.logTree("saving a snapshot")
		s.nextJob().view = &frozen{n.tree.Freeze(), n.zab.Lineage()}
		n.planSnapshot()
	}
	if job := s.next; job != nil {
		s.next, s.writing, s.quiet, s.unsealed = nil, true, false, job.writes > 0 || job.view != nil
		job.applied = n.tree.Zxid()
		n.env.Driver.Start(job)
	}
}

// sealIfIdle has a log that is at rest record how far it is synced and committed. Until
// then, damage to its last batch would pass for a torn tail, and a leader could have it truncated.
func (s *storage) sealIfIdle() {
	if s.unsealed && s.quiet {
		s.nextJob() // a job with nothing in it does just that
	}
	s.quiet = true
}

// planSnapshot draws the next snapshot's moment, so that the servers do not all take theirs at once.
func (n *Node) planSnapshot() {
	half := max(1, n.config.SnapCount/2)
	n.storage.dueCount = half + int(n.random()%uint64(half))
}
