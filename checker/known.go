package checker

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/history"
)

// markKnown comes before violations are grouped, so that a known one cannot hide a new one of the same rule.
func markKnown(violations []Violation, known []history.Known, faults []history.Fault) {
	for i := range violations {
		v := &violations[i]
		if entry := slices.IndexFunc(known, func(k history.Known) bool { return covers(k, v, faults) }); entry >= 0 {
			v.Known = &known[entry]
		}
	}
}

// covers need not look at the version, as a history lists only what is known of its own server.
func covers(k history.Known, v *Violation, faults []history.Fault) bool {
	return k.Rule == v.Rule && strings.Contains(v.Message, k.Message) &&
		(k.Path == "" || v.Path != "" && strings.HasPrefix(v.Path+"/", strings.TrimSuffix(k.Path, "/")+"/")) &&
		(k.Fault == "" || slices.ContainsFunc(faultsBehind(faults, v.At), func(f history.Fault) bool { return f.Kind == k.Fault }))
}

// faultsBehind returns the faults in force at a moment or, if there is none, the last that was.
func faultsBehind(faults []history.Fault, at time.Duration) (behind []history.Fault) {
	var latest time.Duration
	for _, f := range faults {
		until := min(cmp.Or(f.End, at), at)
		if f.Start > at || f.End != 0 && !f.TookEffect || until < latest {
			continue
		}
		if until > latest {
			behind, latest = nil, until
		}
		behind = append(behind, f)
	}
	return behind
}
