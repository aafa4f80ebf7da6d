package testenv

import "runtime/metrics"

// Allocated is how many bytes the process allocates while work runs. It does not
// stop the world, so a fuzzer can afford it, and may count small objects a megabyte or so late.
func Allocated(work func()) int {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	work()
	metrics.Read(sample)
	return int(sample[0].Value.Uint64() - before)
}
