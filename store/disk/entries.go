package disk

import "github.com/zabotage/zabotage/zk"

// entries knows which zxids the log holds after the newest snapshot.
type entries struct {
	snapshot zk.Zxid
	runs     []run
}

// run is the consecutive zxids of one epoch.
type run struct{ first, last zk.Zxid }

func (e *entries) last() zk.Zxid {
	if len(e.runs) == 0 {
		return e.snapshot
	}
	return e.runs[len(e.runs)-1].last
}

func (e *entries) add(zxid zk.Zxid) {
	if len(e.runs) > 0 && zxid == e.last()+1 {
		e.runs[len(e.runs)-1].last = zxid
		return
	}
	e.runs = append(e.runs, run{zxid, zxid})
}

// lastThrough returns the last zxid that is not after limit.
func (e *entries) lastThrough(limit zk.Zxid) zk.Zxid {
	last := e.snapshot
	for _, r := range e.runs {
		if r.first <= limit {
			last = max(last, min(r.last, limit))
		}
	}
	return last
}

// truncate ends the log at a zxid from lastThrough.
func (e *entries) truncate(last zk.Zxid) {
	for len(e.runs) > 0 && e.runs[len(e.runs)-1].first > last {
		e.runs = e.runs[:len(e.runs)-1]
	}
	if len(e.runs) > 0 {
		e.runs[len(e.runs)-1].last = last
	}
}

// advance notes a newer snapshot.
func (e *entries) advance(snapshot zk.Zxid) {
	e.snapshot = snapshot
	for len(e.runs) > 0 && e.runs[0].last <= snapshot {
		e.runs = e.runs[1:]
	}
}
