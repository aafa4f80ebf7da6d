//go:build unix

package checker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker/internal/register"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/history/jepsen"
)

const benchClients = 10

// busyRegister plays ten clients on one register: half reads, and half writes
// and swaps. A value is the version that it makes. If stale, one read near the end is.
func busyRegister(count int, stale bool, invoke, complete func(client int, op jepsen.Op)) {
	random := rand.New(rand.NewPCG(1, 1))
	var clients [benchClients]struct {
		op    jepsen.Op
		stage int
	}
	var now int64
	var held int32
	for started, done := 0, 0; done < count; {
		id := random.IntN(benchClients)
		switch c := &clients[id]; {
		case c.stage == 0 && started < count:
			now, started, c.stage = now+1, started+1, 1
			c.op = jepsen.Op{Call: now, Kind: []jepsen.Kind{jepsen.ReadOp, jepsen.ReadOp, jepsen.WriteOp, jepsen.SwapOp}[random.IntN(4)]}
			invoke(id, c.op)
		case c.stage == 1:
			if c.stage = 2; c.op.Kind != jepsen.ReadOp {
				c.op.From, held = held, held+1
			}
			if c.op.Value = held; stale && c.op.Kind == jepsen.ReadOp && done > count*9/10 {
				c.op.Value, stale = held-100, false
			}
		case c.stage == 2:
			now, done, c.stage = now+1, done+1, 0
			c.op.Return = now
			complete(id, c.op)
		}
	}
}

func plainRegister(count int, stale bool) (ops []jepsen.Op) {
	busyRegister(count, stale, func(int, jepsen.Op) {}, func(_ int, op jepsen.Op) { ops = append(ops, op) })
	return ops
}

func saveEDN(file *os.File, count int, stale bool) error {
	h := &jepsen.History{Registers: []jepsen.Register{{Ops: plainRegister(count, stale)}}}
	for value := range count {
		h.Values = append(h.Values, strconv.Itoa(value))
	}
	return jepsen.Write(file, h)
}

func saveNative(file *os.File, count int, stale bool) error {
	return recordSoak(history.RecorderOptions{File: file}, count, stale)
}

// cost is processor time, which other work on the machine disturbs less than it does the clock, and peak memory.
type cost struct{ seconds, mebibytes float64 }

func processorTime() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func measure(b *testing.B, work func()) (c cost) {
	debug.FreeOSMemory()
	done, peak := make(chan struct{}), make(chan uint64)
	go func() {
		samples, most := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}, uint64(0)
		for ticks, running := time.Tick(10*time.Millisecond), true; running; {
			select {
			case <-done:
				running = false
			case <-ticks:
			}
			metrics.Read(samples)
			most = max(most, samples[0].Value.Uint64()-samples[1].Value.Uint64())
		}
		peak <- most
	}()
	start := processorTime()
	for b.Loop() {
		work()
	}
	c.seconds = (processorTime() - start) / float64(b.N)
	close(done)
	c.mebibytes = float64(<-peak >> 20)
	b.ReportMetric(c.seconds, "cpu-s")
	b.ReportMetric(c.mebibytes, "MiB")
	return c
}

func (c cost) compare(b *testing.B, base cost, name string) {
	if base.seconds > 0 {
		b.ReportMetric(c.seconds/base.seconds, "time/"+name)
		b.ReportMetric(c.mebibytes/base.mebibytes, "memory/"+name)
	}
}

func measurePorcupine(b *testing.B, count int, stale bool) cost {
	ops := register.Operations(plainRegister(count, stale))
	return measure(b, func() { require.Equal(b, !stale, porcupine.CheckOperations(register.Model(0), ops)) })
}

func measureFile(b *testing.B, form string, count int, stale bool) cost {
	file, err := os.Create(filepath.Join(b.TempDir(), "history"))
	require.NoError(b, err)
	save := map[string]func(*os.File, int, bool) error{"native": saveNative, "edn": saveEDN}[form]
	require.NoError(b, errors.Join(save(file, count, stale), file.Close()))
	return measure(b, func() {
		var report Report
		if form == "native" {
			r, err := history.Open(file.Name())
			require.NoError(b, err)
			defer r.Close()
			stream := NewStream(r.Header(), Options{})
			require.NoError(b, r.Each(stream.Add))
			report = stream.Finish()
		} else {
			text, err := os.Open(file.Name())
			require.NoError(b, err)
			h, err := jepsen.Read(text, "0")
			require.NoError(b, errors.Join(err, text.Close()))
			report = JudgeRegisters(h)
		}
		require.Equal(b, map[bool]Verdict{false: Valid, true: Invalid}[stale], report.Verdict, "%+v", report)
	})
}

func BenchmarkMillionFromFile(b *testing.B) {
	var base cost
	b.Run("porcupine-rejects-50000", func(b *testing.B) { base = measurePorcupine(b, 50_000, true) })
	for _, form := range []string{"native", "edn"} {
		for _, stale := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/stale=%t", form, stale), func(b *testing.B) { measureFile(b, form, 1e6, stale).compare(b, base, "porcupine") })
		}
	}
}

func BenchmarkTenMillionFromFile(b *testing.B) {
	for _, form := range []string{"native", "edn"} {
		var base cost
		b.Run(form+"/million", func(b *testing.B) { base = measureFile(b, form, 1e6, false) })
		for _, stale := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/ten-million/stale=%t", form, stale), func(b *testing.B) { measureFile(b, form, 1e7, stale).compare(b, base, "million") })
		}
	}
}

func BenchmarkHundredThousandInMemory(b *testing.B) {
	var base cost
	b.Run("porcupine", func(b *testing.B) { base = measurePorcupine(b, 100_000, false) })
	b.Run("exact", func(b *testing.B) {
		ops := plainRegister(100_000, false)
		c := measure(b, func() { require.True(b, register.Exact(ops, 0).Linearizable) })
		b.ReportMetric(base.seconds/c.seconds, "speed/porcupine")
	})
}
