package scenario

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/zabotage/zabotage/nemesis"
)

// maxLength keeps sums of lengths, and clocks skewed by them, far from overflow.
const maxLength = 10 * 365 * 24 * time.Hour

var numberAndUnit = regexp.MustCompile(`^([+-]?(?:\d{1,18}(?:\.\d{1,9})?|\.\d{1,9})) *(\pL*)$`)

// parseRange reads "5s", "3s..8s", "3..8s" or "10..20 ticks".
func (s *Scenario) parseRange(text string) (nemesis.Range, error) {
	low, high, isRange := strings.Cut(text, "..")
	if low, high = strings.TrimSpace(low), strings.TrimSpace(high); !isRange {
		high = low
	}
	if l, h := numberAndUnit.FindStringSubmatch(low), numberAndUnit.FindStringSubmatch(high); l != nil && h != nil && l[2] == "" {
		low += h[2]
	}
	var r nemesis.Range
	var err error
	if r.Min, err = s.parseLength(low); err != nil {
		return r, err
	}
	if r.Max, err = s.parseLength(high); err == nil && r.Max < r.Min {
		err = fmt.Errorf("%q runs backwards: write %s..%s", text, high, low)
	}
	return r, err
}

func (s *Scenario) parseLength(text string) (time.Duration, error) {
	length, err := time.ParseDuration(text)
	if parts := numberAndUnit.FindStringSubmatch(text); err != nil && parts != nil {
		if parts[2] == "" {
			return 0, fmt.Errorf("%s needs a unit, such as %[1]ss, %[1]sms or %[1]s ticks", text)
		}
		if unit := s.unit(parts[2]); unit != 0 {
			length, err = times(parts[1], unit), nil
		}
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("%.60q is not a length of time: write 500ms, 5s, 2m, 10 ticks or 2 syncLimit, and a range as 3s..8s", text)
	case length.Abs() > maxLength:
		return 0, fmt.Errorf("%s is more than ten years, the limit", text)
	}
	return length, nil
}

// times multiplies exactly, so that a scenario means the same on every processor.
func times(decimal string, unit time.Duration) time.Duration {
	product, _ := new(big.Rat).SetString(decimal)
	product.Mul(product, big.NewRat(int64(unit), 1))
	if nanoseconds := new(big.Int).Quo(product.Num(), product.Denom()); nanoseconds.IsInt64() {
		return time.Duration(nanoseconds.Int64())
	}
	return maxLength + 1
}

func (s *Scenario) unit(word string) time.Duration {
	switch strings.ToLower(word) {
	case "ms":
		return time.Millisecond
	case "s", "sec", "second", "seconds":
		return time.Second
	case "m", "min", "minute", "minutes":
		return time.Minute
	case "h", "hour", "hours":
		return time.Hour
	case "tick", "ticks":
		return s.Tick()
	case "synclimit", "synclimits":
		return s.Ensemble().SyncLimit
	case "initlimit", "initlimits":
		return s.InitLimit()
	}
	return 0
}
