package host_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

const twoProfiles = `identities:
  agent: {roles: [operator]}
  small: {roles: [operator], profile: small}
  lead: {roles: [reviewer]}
`

func evidenceOn(f *fixture, name string, query host.LimitsQuery) host.LimitEvidence {
	f.Helper()
	report, err := f.Limits(f.Context(), query)
	f.check(err)
	return report.Limits[slices.IndexFunc(report.Limits, func(l host.LimitEvidence) bool { return l.Name == name })]
}

// Each script runs once with room to spare, and once under the value that was asked about.
func TestTheWhatIfNamesTheRunsThatReallyStop(t *testing.T) {
	for _, c := range []struct {
		limit, value, code string
		sizes              []int
	}{
		{"tool_calls", "5", `for _ in range(%d): echo({})`, []int{0, 4, 5, 6, 30}},
		{"memory", "40MiB", `x = bytearray(%d << 20)`, []int{1, 10, 18, 20, 22, 24, 26, 60}},
		{"files", "10000", `open("f", "w").write("x" * %d)`, []int{10, 9488, 9489, 50000}},
		{"journal", "20000", `for _ in range(4): fill({"size": %d})`, []int{10, 4000, 6000}},
		{"result", "5000", `fill({"size": %d - 2})[:1]`, []int{10, 5000, 5001}},
		{"call_timeout", "1500ms", `slow({"ms": %d})`, []int{0, 1600}},
		{"wall", "2s", `import time; time.sleep(%d / 10)`, []int{0, 21}},
		{"cpu", "100ms", `for _ in range(%d): pass`, []int{0, 10, 4_000_000}},
	} {
		t.Run(c.limit, func(t *testing.T) {
			f := start(t, twoProfiles+fmt.Sprintf("profiles: {small: {%s: %s}}", c.limit, c.value))
			var stopped, reallyStopped []string
			for _, size := range c.sizes {
				free := f.run(fmt.Sprintf(c.code, size), host.Completed)
				bound, err := f.as("small").Run(t.Context(), host.Script{Code: prelude + fmt.Sprintf(c.code, size)})
				if f.check(err); bound.Status != host.Completed {
					contains(t, bound.Error.Message, c.limit+" limit")
					stopped, reallyStopped = append(stopped, free.RunID), append(reallyStopped, bound.RunID)
				}
			}
			if len(stopped) == 0 || len(stopped) == len(c.sizes) {
				t.Fatalf("%d of the runs stopped, which shows nothing", len(stopped))
			}
			try, err := config.NamedLimits(map[string]string{c.limit: c.value})
			f.check(err)
			sorted := func(ids []string) []string { return slices.Sorted(slices.Values(ids)) }
			equal(t, sorted(evidenceOn(f, c.limit, host.LimitsQuery{Try: try}).WhatIf.Affected.IDs), sorted(stopped))
			equal(t, sorted(evidenceOn(f, c.limit, host.LimitsQuery{Profile: "small"}).Hit.IDs), sorted(reallyStopped))
		})
	}
}

func TestTheWhatIfNamesTheRunsWhoseOutputIsReallyCut(t *testing.T) {
	f := start(t, twoProfiles+"profiles: {small: {output: 1000}}")
	var cut []string
	for _, code := range []string{`print("x" * 999)`, `print("x" * 1000)`, `"x" * 998`, `"x" * 999`} {
		free := f.run(code, host.Completed)
		bound, err := f.as("small").Run(t.Context(), host.Script{Code: code})
		f.expect(bound, err, host.Completed)
		if strings.Contains(bound.Stdout+string(bound.Result), "left out") {
			cut = append(cut, free.RunID)
		}
	}
	affected := evidenceOn(f, "output", host.LimitsQuery{Try: config.Limits{Output: 1000}}).WhatIf.Affected.IDs
	equal(t, len(cut), 2)
	equal(t, slices.Sorted(slices.Values(affected)), slices.Sorted(slices.Values(cut)))
}

func TestSuggestionsAndRunsThatWereCutShort(t *testing.T) {
	f := start(t, "limits: {tool_calls: 200}")
	for i := range 24 {
		if f.run(fmt.Sprintf(`call_tools([("mcp:m:echo", {})] * %d) and None`, 3*i+1), host.Completed); i == 5 {
			equal(t, evidenceOn(f, "tool_calls", host.LimitsQuery{}).Suggested.Text, "")
		}
	}
	f.run(`while True: echo({})`, host.Failed)
	calls := evidenceOn(f, "tool_calls", host.LimitsQuery{Try: config.Limits{ToolCalls: 50}})
	equal(t, []string{calls.Median.Text, calls.Suggested.Text, calls.WhatIf.Sentence}, []string{"37", "200", "At 50, these 8 of 25 runs would have stopped."})
	equal(t, evidenceOn(f, "tool_calls", host.LimitsQuery{Try: config.Limits{ToolCalls: 500}}).WhatIf.Sentence,
		"At 500, none of 25 runs would have stopped. It cannot be told for 1 run that a lower value cut short.")
	equal(t, evidenceOn(f, "calls_per_minute", host.LimitsQuery{}).Max.Value, 852+200)
}

func TestAProfileCanRaiseALimit(t *testing.T) {
	f := start(t, twoProfiles+"limits: {result: 1KiB, pending_actions: 1}\nprofiles: {small: {result: 8MiB, pending_actions: 2}}")
	const code = `send({"to": str(len(fill({"size": 5_000_000})))})`
	contains(t, f.run(code, host.Failed).Error.Message, "result limit")
	f.Session = f.as("small")
	f.run(code, host.AwaitingApproval)
	f.run(code, host.AwaitingApproval)
	equal(t, f.run(code, host.Failed).Error.Limit, "pending_actions")
}
