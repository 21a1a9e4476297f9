package sandbox

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/drawbridge/drawbridge/sandbox/internal/interpreter"
)

// BenchmarkWarmAgainstFresh runs print(1) both ways, interleaved, and reports
// medians. Fresh is the same interpreter, unmodified and already compiled.
// Warm runs come in bursts with no gap: "warm" is the median run of a burst, and
// "sustained" is a burst's time for each run until all recycling has finished.
func BenchmarkWarmAgainstFresh(b *testing.B) {
	ctx, s, opts := b.Context(), shared(b), Options{}
	if err := opts.fill(); err != nil {
		b.Fatal(err)
	}
	wasm, err := interpreter.Default(ctx, opts.CacheDir, opts.Progress)
	if err != nil {
		b.Fatal(err)
	}
	r := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(s.cache).WithDebugInfoEnabled(false))
	wasi_snapshot_preview1.MustInstantiate(ctx, r)
	plain, err := r.CompileModule(ctx, wasm)
	if err != nil {
		b.Fatal(err)
	}

	const burst = 20
	var fresh, warm, sustained []time.Duration
	for b.Loop() {
		var out bytes.Buffer
		start := time.Now()
		m, err := r.InstantiateModule(ctx, plain, wazero.NewModuleConfig().WithArgs("python", "-c", "print(1)").WithStdout(&out))
		if err != nil || out.String() != "1\n" {
			b.Fatal(out.String(), err)
		}
		fresh = append(fresh, time.Since(start))
		m.Close(ctx)

		burstStart := time.Now()
		for range burst {
			start := time.Now()
			result, _, err := run(b, "print(1)", testLimits)
			if err != nil || string(result.Stdout) != "1\n" {
				b.Fatal(result, err)
			}
			warm = append(warm, time.Since(start))
		}
		s.recycling.Wait()
		sustained = append(sustained, time.Since(burstStart)/burst)
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return times[len(times)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(fresh), "fresh-ms")
	b.ReportMetric(median(warm), "warm-ms")
	b.ReportMetric(median(sustained), "sustained-ms")
	b.ReportMetric(median(fresh)/median(warm), "times-faster")
	b.ReportMetric(median(fresh)/median(sustained), "times-faster-sustained")
}
