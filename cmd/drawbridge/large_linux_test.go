package main

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/host"
)

// growth returns by how many megabytes a process's resident memory rises, at its highest, while f runs.
func growth(b *testing.B, pid int, f func()) float64 {
	read := func(field string) float64 {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		kilobytes, _ := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
		return kilobytes * 1024 / 1e6
	}
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil { // which resets the peak
		b.Fatal(err)
	}
	before := read("VmRSS")
	f()
	return read("VmHWM") - before
}

// BenchmarkALargePlan has 4,000 rows of 20 kB pending. The polls and the pages are from a host that has just started.
func BenchmarkALargePlan(b *testing.B) {
	f := newFleet(b, 1, false, "limits: {cpu: 5m}\nlook_ahead: {time: 5m}\n")
	n := f.nodes[0]
	plan := func(size int) host.Report {
		code := fmt.Sprintf(`for i in range(4000): call_tool("mcp:m:send", {"to": f"buyer{i}", "body": f"{i:04} " * (%d // 5)})`, size)
		report := f.report(n, "", "POST /v1/runs", object{"code": code})
		for report.Status == host.Running {
			report = f.report(n, "", wait(report), nil)
		}
		if report.Action == nil || report.Action.RowCount != 4000 {
			b.Fatalf("%+v", report)
		}
		return report
	}
	small := plan(20)
	var large host.Report
	planning := growth(b, n.cmd.Process.Pid, func() { large = plan(20_000) })

	n.kill()
	f.launch(n)
	f.await(n)
	polling := growth(b, n.cmd.Process.Pid, func() {
		var polls sync.WaitGroup
		for range 64 {
			polls.Go(func() { f.report(n, host.AwaitingApproval, "GET /v1/runs/"+large.RunID, nil) })
		}
		polls.Wait()
	})

	v, pages := f.visitor(), n.url.Load().(string)+host.PagesPath
	v.text(v.PostForm(pages+"/sign-in", url.Values{"token": {f.tokens["lead"]}}))
	view := func(report host.Report) time.Duration {
		began := time.Now()
		contains(b, v.get(pages+"/actions/"+report.Action.ID), "4,000 × send on m")
		return time.Since(began)
	}
	var ofSmall, ofLarge time.Duration
	for b.Loop() {
		ofLarge += view(large)
		ofSmall += view(small)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(planning, "MB/planning")
	b.ReportMetric(polling, "MB/64-polls")
	b.ReportMetric(ofSmall.Seconds()/float64(b.N), "s/small-page")
	b.ReportMetric(float64(ofLarge)/float64(ofSmall), "page-ratio")
}
