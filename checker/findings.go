package checker

// noOp stands where no request is meant.
const noOp = -1

// findings collects violations. Of each rule it keeps the first few and counts
// the rest, since one bug can break a rule a million times.
type findings struct {
	list  []Violation
	count map[string]int
	last  map[string]int
}

const keptPerRule = 8

func (f *findings) add(rule string, describe func() Violation) {
	if f.count == nil {
		f.count, f.last = map[string]int{}, map[string]int{}
	}
	if f.count[rule]++; f.count[rule] > keptPerRule {
		f.list[f.last[rule]].Count++
		return
	}
	v := describe()
	v.Rule, v.Count = rule, max(v.Count, 1)
	f.last[rule] = len(f.list)
	f.list = append(f.list, v)
}

func (f *findings) addNow(v Violation) { f.add(v.Rule, func() Violation { return v }) }
