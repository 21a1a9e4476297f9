//go:build linux

package main

import (
	"flag"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// These tests assert counts, and only report times and memory.
var (
	pausedRuns   = flag.Int("paused", 150, "how many runs TestPausedRuns leaves waiting")
	soakRuns     = flag.Int("soak", 400, "how many runs TestSoak makes")
	overloadTime = flag.Duration("overload", 3*time.Second, "how long TestOverload goes on")
)

// pools allows for connections to the database and the server, which are opened as they are needed.
const pools = 20

type gauges struct{ goroutines, descriptors, residentMiB float64 }

func (f *fleet) gauges() gauges {
	_, text := f.ask(f.nodes[0], "admin", "GET /metrics", nil)
	read := func(name string) float64 {
		value, err := strconv.ParseFloat(append(regexp.MustCompile(`(?m)^`+name+` (.*)`).FindStringSubmatch(string(text)), "", "")[1], 64)
		f.check(err)
		return value
	}
	return gauges{read("go_goroutines"), read("process_open_fds"), float64(int(read("process_resident_memory_bytes")) >> 20)}
}

// atRest gives the least of a few readings, with no client connected.
func (f *fleet) atRest() gauges {
	least := f.gauges()
	for range 10 {
		f.client.CloseIdleConnections()
		time.Sleep(100 * time.Millisecond)
		now := f.gauges()
		least = gauges{min(least.goroutines, now.goroutines), min(least.descriptors, now.descriptors), min(least.residentMiB, now.residentMiB)}
	}
	return least
}

// many makes n runs, a few at a time, and returns how many a second that was.
func (f *fleet) many(n int, one func(i int)) float64 {
	var next atomic.Int64
	var working sync.WaitGroup
	began := time.Now()
	for range 4 {
		working.Go(func() {
			for i := int(next.Add(1)); i <= n && !f.Failed(); i = int(next.Add(1)) {
				one(i)
			}
		})
	}
	working.Wait()
	return float64(n) / time.Since(began).Seconds()
}

func (f *fleet) pause(i int) host.Report {
	return f.report(f.nodes[0], host.AwaitingApproval, "POST /v1/runs", object{"code": fmt.Sprintf(`call_tool("mcp:m:send", {"to": "%d", "seen": call_tool("mcp:m:echo", {"n": 1})})`, i)})
}

func (f *fleet) databaseBytes() (size int64) {
	f.check(programs.SQL(f.state, `SELECT pg_database_size(current_database())`, &size))
	return size
}

func quantile(times []time.Duration, q float64) time.Duration {
	if len(times) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(times))[int(q*float64(len(times)-1))].Round(100 * time.Microsecond)
}

func TestPausedRuns(t *testing.T) {
	f := newFleet(t, 1, true, "limits: {pending_actions: 1000000}")
	n := f.nodes[0]
	f.many(min(*pausedRuns/2, 1000), func(i int) { // so that every pool and cache is at its working size
		f.want(n, 200, "cancelled", "agent", "POST /v1/runs/"+f.pause(i).RunID+"/cancel", nil)
	})
	before, stored := f.atRest(), f.databaseBytes()
	rate := f.many(*pausedRuns, func(i int) { f.pause(i) })
	after := f.atRest()
	t.Logf("%d runs paused, %.0f a second, %d bytes stored for each; before %+v, after %+v", *pausedRuns, rate, (f.databaseBytes()-stored)/int64(*pausedRuns), before, after)
	if after.goroutines > before.goroutines+pools {
		t.Error("paused runs hold goroutines")
	}

	v := f.visitor()
	inbox := n.url.Load().(string) + host.PagesPath
	v.text(v.PostForm(inbox+"/sign-in", url.Values{"token": {f.tokens["lead"]}}))
	var times []time.Duration
	for range 11 {
		began := time.Now()
		contains(t, v.get(inbox+"/"), "1 × send on m")
		times = append(times, time.Since(began))
	}
	t.Logf("the inbox takes %s", quantile(times, 0.5))
}

func TestSoak(t *testing.T) {
	f := newFleet(t, 1, true, "")
	n := f.nodes[0]
	var readings []gauges
	for part := 1; part <= 4; part++ {
		rate := f.many(*soakRuns/4, func(i int) {
			switch i % 50 {
			case 0:
				paused := f.pause(i)
				f.approveAt(n, paused.Action)
				f.report(n, host.Completed, wait(paused), nil)
			case 1:
				f.report(n, host.Failed, "POST /v1/runs", object{"code": "print('x' * 100000); 1 / 0"})
			case 2:
				f.report(n, host.Completed, "POST /v1/runs", object{"code": "open('f', 'w').write('x')", "thread": fmt.Sprint("t", i/50%20)})
			default:
				f.report(n, host.Completed, "POST /v1/runs", object{"code": `call_tool("mcp:m:echo", {"n": 1})`})
			}
		})
		readings = append(readings, f.atRest())
		t.Logf("after %d runs, at %.0f a second: %+v, and %d MiB stored", part**soakRuns/4, rate, readings[part-1], f.databaseBytes()>>20)
	}
	if first, last := readings[0], readings[3]; last.goroutines > first.goroutines+pools || last.descriptors > first.descriptors+pools {
		t.Error("goroutines or descriptors leak")
	}
}

func TestOverload(t *testing.T) {
	f := newFleet(t, 1, true, "")
	n, script := f.nodes[0], object{"code": "sum(i * i for i in range(100000))"}
	capacity := f.many(40, func(int) { f.report(n, host.Completed, "POST /v1/runs", script) })
	var mu sync.Mutex
	times := map[string][]time.Duration{}
	timed := func(who string, script object) {
		began := time.Now()
		status, text := f.ask(n, who, "POST /v1/runs", script)
		if status != 200 && (status != 429 || who == "second" || !strings.Contains(string(text), "try again")) {
			t.Errorf("%s got %d %s", who, status, text)
		}
		mu.Lock()
		defer mu.Unlock()
		times[fmt.Sprint(who, " ", status)] = append(times[fmt.Sprint(who, " ", status)], time.Since(began))
	}
	var asking sync.WaitGroup
	began, peak := time.Now(), 0.0
	asking.Go(func() {
		for time.Since(began) < *overloadTime {
			timed("second", object{"code": "1"})
			peak = max(peak, f.gauges().residentMiB)
		}
	})
	for sent := 0; time.Since(began) < *overloadTime || sent < 300; sent++ {
		time.Sleep(time.Until(began.Add(time.Duration(float64(sent) / (10 * capacity) * float64(time.Second)))))
		asking.Go(func() { timed("agent", script) })
	}
	asking.Wait()
	t.Logf("it can serve %.0f a second, and was offered ten times that; its memory peaked at %.0f MiB", capacity, peak)
	for _, kind := range []string{"agent 200", "agent 429", "second 200"} {
		if t.Logf("%s: %d answers, median %s, 99th percentile %s", kind, len(times[kind]), quantile(times[kind], 0.5), quantile(times[kind], 0.99)); times[kind] == nil {
			t.Error("there were none")
		}
	}
	f.report(n, host.Completed, "POST /v1/runs", script)
}
