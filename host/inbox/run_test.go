package inbox_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

func TestARunsPageClaimsNoAbsenceThatItDoesNotKnow(t *testing.T) {
	f := start(t, "")
	lead := f.withToken("lead")
	pageOf := func(runID string) string { return words(lead.want(200, "Timeline", "GET /runs/"+runID, nil)) }
	const noCalls, noOutput = "made no calls", "script printed nothing"

	f.contains(pageOf(f.run("agent", "", "1").RunID), noCalls, noOutput)
	searched := f.run("agent", "", "import sys; print(1, file=sys.stderr); search_tools('a')")
	f.lacks(pageOf(searched.RunID), noCalls, noOutput)

	pending := pageOf(f.pause("", `call_tool("mcp:crm:send", {"to": "a"})`).RunID)
	f.contains(pending, "The calls that wait for a decision", "had printed nothing when it paused")
	f.lacks(pending, noCalls)

	release := make(chan struct{})
	defer close(release)
	untilCalled, called := context.WithCancel(t.Context())
	f.upstream.OnCall(func(mock.Call) bool {
		called()
		<-release
		return true
	})
	busy, err := f.as("agent").Run(untilCalled, host.Script{Code: `print("begun"); call_tool("mcp:crm:echo")`})
	f.check(err)
	running := pageOf(busy.RunID)
	f.contains(running, "What the script prints is shown when it ends", "A call is listed once it has finished")
	f.lacks(running, noCalls, noOutput)
}

func TestTheLineAtWhichARunFailedIsMarked(t *testing.T) {
	f := start(t, "limits: {tool_calls: 2, pending_actions: 1}")
	lead := f.withToken("lead")
	f.pause("", plan(1))
	_, err := f.as("agent").Run(t.Context(), host.Script{Thread: "t", Code: "def fail():\n    1 / 0"})
	f.check(err)

	marked := regexp.MustCompile(`<li id="line-(\d+)" class="marked"`)
	for _, c := range []struct {
		line   int
		script host.Script
	}{
		{2, host.Script{Code: "def f():\n    return 1 / 0\nf()"}},
		{2, host.Script{Code: "x = 1\ny = (]"}},
		{3, host.Script{Code: "import traceback\ntry: 1 / 0\nexcept Exception: raise OSError(traceback.format_exc())"}},
		{3, host.Script{Code: "try: 1 / 0\nexcept Exception as e: first = e\nraise ExceptionGroup('all', [first])"}},
		{3, host.Script{Code: "\n\nfail()", Thread: "t"}},
		{2, host.Script{Code: "x = 1\nwhile True: pass", Limits: config.Limits{CPU: 100 * time.Millisecond}}},
		{2, host.Script{Code: "import time\ntime.sleep(1e6)"}},
		{2, host.Script{Code: "while True:\n    call_tool('mcp:crm:echo')"}},
		{2, host.Script{Code: "x = 1\ncall_tool('mcp:crm:create')"}},
	} {
		run, err := f.as("agent").Run(t.Context(), c.script)
		f.check(err)
		page := lead.want(200, "It failed", "GET /runs/"+run.RunID, nil)
		if found := marked.FindAllStringSubmatch(page, -1); len(found) != 1 || found[0][1] != fmt.Sprint(c.line) {
			t.Errorf("%q has the marks %q, want line %d: %+v", c.script.Code, found, c.line, run.Error)
		}
	}
}

func TestARunsChartsAreShown(t *testing.T) {
	var chart bytes.Buffer
	f := start(t, "")
	f.check(png.Encode(&chart, image.NewGray(image.Rect(0, 0, 640, 200))))
	// The plain interpreter has no matplotlib, so the script hands over a chart as that would.
	run := f.run("agent", "", fmt.Sprintf(`from drawbridge import _charts
_charts.take = lambda: [["<b>sales.png", bytes.fromhex("%x")]]
raise ValueError("after the chart")`, chart.Bytes()))

	b := f.browser()
	b.do(chromedp.Navigate(f.link("lead", "/runs/"+run.RunID)))
	f.contains(b.see("<b>sales.png"), "It failed at line 3")
	b.waitFor(`String(document.querySelector("figure img").naturalWidth)`, "640")
	b.look("run-failed", "/runs/"+run.RunID)
	f.withToken("lead").want(404, "no such chart", "GET /runs/"+run.RunID+"/images/1", nil)
}

func TestOnlyThoseWithASayCancelARun(t *testing.T) {
	f := startWith(t, "  boss: {roles: [admin], tenant: acme}",
		`policy: [{name: large, tools: ["mcp:crm:create"], then: approve, approvers: [peer]}]`)
	const button, ruled = "Cancel the run", `call_tool("mcp:crm:create", {})`
	lead, peer := f.withToken("lead"), f.withToken("peer")
	token, _, err := f.host.CreateToken(t.Context(), "lead", "", time.Hour)
	f.check(err)

	// The policy gives one run to peer, and so does the other's chain of managers.
	for _, runID := range []string{f.pause("", ruled).RunID, f.run("junior", "", plan(1)).RunID} {
		f.lacks(lead.want(200, "awaiting approval", "GET /runs/"+runID, nil), button)
		lead.want(403, "lead may not cancel", "POST /runs/"+runID, url.Values{})
		if _, err := f.as("lead").Cancel(t.Context(), runID); !errors.Is(err, host.ErrDenied) {
			t.Errorf("the library gives %v", err)
		}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, f.url+"/v1/runs/"+runID+"/cancel", nil)
		f.check(err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		f.check(err)
		response.Body.Close()
		if response.StatusCode != http.StatusForbidden {
			t.Errorf("the API gives %s", response.Status)
		}

		peer.want(200, button, "GET /runs/"+runID, nil)
		peer.want(200, "The run is cancelled", "POST /runs/"+runID, url.Values{})
	}
	for _, who := range []string{"agent", "boss", ""} {
		_, err := f.as(who).Cancel(t.Context(), f.pause("", ruled).RunID)
		f.check(err)
	}
}
