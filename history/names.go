package history

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

// names reverses the naming that package zk gives to one kind of number.
type names[T ~int32] struct {
	what    string
	unnamed string // what comes before a number that has no name
	numbers map[string]T
}

var (
	opNames    = reverse("operation", "op", zk.Op.String)
	codeNames  = reverse("error", "error ", zk.Code.Error)
	eventNames = reverse("event", "event", zk.EventType.String)
)

func reverse[T ~int32](what, unnamed string, name func(T) string) names[T] {
	n := names[T]{what, unnamed, map[string]T{}}
	for number := T(-128); number < 128; number++ {
		n.numbers[name(number)] = number
	}
	return n
}

func (n names[T]) parse(name string) (T, error) {
	if number, ok := n.numbers[name]; ok {
		return number, nil
	}
	digits, ok := strings.CutPrefix(name, n.unnamed)
	number, err := strconv.ParseInt(digits, 10, 32)
	if !ok || err != nil {
		return 0, fmt.Errorf("unknown %s %.40q", n.what, name)
	}
	return T(number), nil
}
