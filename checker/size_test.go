package checker

import "flag"

var histories = 10_000

func init() {
	flag.IntVar(&histories, "histories", histories, "how many random histories each property test draws")
}
