package checker

import (
	"cmp"
	"slices"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/timing"
)

// rank puts first causes first, and groups under each what follows from it.
// Lost data leads however late it came to light, since it explains nearly
// anything else that clients saw. Otherwise the earliest violation does.
func rank(violations []Violation) []Violation {
	precedence := func(v Violation) int {
		switch v.Rule {
		case lostWrite:
			return 0
		case lostRead:
			return 1
		case timing.EarlyReaping: // the replay trips over the missing node sooner, but cannot say why
			return 2
		}
		return 3
	}
	sorted := slices.Clone(violations)
	slices.SortStableFunc(sorted, func(a, b Violation) int {
		return cmp.Or(precedence(a)-precedence(b), cmp.Compare(a.At, b.At))
	})
	causes := []Violation{}
	for _, v := range sorted {
		i := slices.IndexFunc(causes, func(cause Violation) bool { return explains(cause, v) })
		if i < 0 {
			causes = append(causes, v)
			continue
		}
		cause := &causes[i]
		same := slices.IndexFunc(cause.Consequences, func(c Violation) bool { return c.Rule == v.Rule })
		switch {
		case cause.Rule == v.Rule && cause.Known == v.Known:
			cause.Count += v.Count
		case same >= 0:
			cause.Consequences[same].Count += v.Count
		default:
			cause.Consequences = append(cause.Consequences, v)
		}
	}
	// What fails the run goes before what is known.
	known := func(v Violation) bool { return v.Known != nil }
	return append(slices.DeleteFunc(slices.Clone(causes), known), slices.DeleteFunc(causes, func(v Violation) bool { return !known(v) })...)
}

func explains(cause, v Violation) bool {
	switch {
	case cause.Rule == v.Rule:
		return cause.Known == v.Known
	case cause.Check == limitsCheck || v.Check == limitsCheck:
		return false
	case cause.Check == serversCheck || v.Check == serversCheck:
		return false // what clients saw stands by itself
	case cause.Rule == lostWrite || cause.Rule == lostRead || cause.Rule == zxidReused:
		return true
	}
	return cause.Path != "" && model.TopOf(cause.Path) == model.TopOf(v.Path)
}
