package host_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host"
)

// threeTries is a script's ordinary loop around a call.
func threeTries(call string) string {
	return `for attempt in range(3):
    try:
        r = ` + call + `
        if r: break
    except Exception: pass
print(attempt, sorted(r))`
}

const allowAll = "\n" + `policy: [{name: all, tools: ["*"], then: allow}]`

func TestAWriteWhoseResultIsLostSucceedsWithNoException(t *testing.T) {
	for name, result := range map[string]string{
		"17 MiB":              `"` + strings.Repeat("x", 17<<20) + `"`,
		"NaN":                 `{"mean": NaN}`,
		"too much for Python": strings.Repeat("9", 5000),
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, allowAll)
			f.server.AnswerWrites(func(int) string { return `{"structuredContent": ` + result + `}` })
			report := f.run(threeTries("create()"), host.Completed)
			equal(t, report.Stdout, "0 ['ok', 'result_omitted']\n")
			f.wantRows(report, "succeeded")
			f.wantWrites("create {}")

			report = f.run(threeTries(`create()["id"]`), host.Failed)
			contains(t, report.Error.Message, "ResultOmitted", "do not repeat it")
			equal(t, strings.Contains(report.Error.Message, "ask for less"), false)
			f.wantWrites("create {}", "create {}")

			contains(t, f.run(threeTries(`create().get("id")`), host.Failed).Error.Message, "ResultOmitted")
			f.run(`assert not create().get("error")`, host.Completed)
			equal(t, len(f.server.Writes()), 4)
		})
	}
}

func TestALostResultFillsNoLaterRow(t *testing.T) {
	f := start(t, "")
	f.server.AnswerWrites(func(int) string { return `{"structuredContent": NaN}` })
	f.approve(f.run(`create({"after": create()})`, host.AwaitingApproval), host.AwaitingApproval)
	f.wantWrites("create {}")
}

func TestDeclaredToolsThatRanAreNotFailed(t *testing.T) {
	large := listen(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 2000)) })
	f := start(t, "")
	function := func(name string, result any, err error) host.Function {
		call := func(context.Context, json.RawMessage) (any, error) { return result, err }
		return host.Function{Source: "app", Name: name, Call: call}
	}
	f.options.Functions = []host.Function{
		function("not_json", make(chan int), nil),
		function("hung_up", nil, &url.Error{Op: "Post", Err: io.EOF}),
		function("timed_out", nil, os.ErrDeadlineExceeded),
		function("not_dialled", nil, &url.Error{Op: "Post", Err: &net.OpError{Op: "dial", Err: io.EOF}}),
		function("no_file", nil, &os.PathError{Op: "open", Err: os.ErrNotExist}),
		function("says_unsent", nil, tool.Errorf(tool.Failed, tool.NotSent, "the second step did not start")),
	}
	f.restart(fmt.Sprintf(`limits: {result: 1KiB}
http: {api: {allow_addresses: *lo, tools: {write: {url: %q, description: Write.}}}}
cli:
  local:
    env: {MOCK_MODE: filter, GORACE: atexit_sleep_ms=0}
    tools: {write: {command: [%q], description: Write.}}`, large, os.Args[0]) + allowAll)
	for call, want := range map[string]string{
		`"http:api:write"`:                                "succeeded",
		`"cli:local:write", {"size": 2000000}`:            "succeeded",
		`"cli:local:write", {"size": 2000000, "exit": 1}`: "failed",
		`"cli:local:write", {"exit": 137}`:                "unknown",
		`"cli:local:write", {"exit": 124}`:                "unknown",
		`"go:app:not_json"`:                               "succeeded",
		`"go:app:hung_up"`:                                "unknown",
		`"go:app:timed_out"`:                              "unknown",
		`"go:app:not_dialled"`:                            "failed",
		`"go:app:no_file"`:                                "failed",
		`"go:app:says_unsent"`:                            "failed",
	} {
		t.Log(call)
		status := map[string]host.Status{
			"succeeded": host.Completed, "failed": host.Failed, "unknown": host.AwaitingResolution,
		}
		f.wantRows(f.run("call_tool("+call+")", status[want]), want)
	}
}

func httpTool(url, more string) string {
	const yaml = "http: {api: {allow_addresses: *lo, tools: {write: {url: %q, description: Write.}}, %s}}"
	return fmt.Sprintf(yaml, url, more)
}

func TestARefusedConnectionCostsNoApproval(t *testing.T) {
	var writes atomic.Int32
	count := func(http.ResponseWriter, *http.Request) { writes.Add(1) }
	endpoint := httptest.NewUnstartedServer(http.HandlerFunc(count))
	address := endpoint.Listener.Addr().String()
	endpoint.Listener.Close()
	yaml := httpTool("http://"+address, "")
	f := start(t, yaml)
	const code = `call_tool("http:api:write", get({"key": "k"})); create()`
	report := f.run(code, host.AwaitingApproval)
	stale := f.run(strings.Replace(code, `"k"`, `"j"`, 1), host.AwaitingApproval)
	for _, r := range []*host.Report{report, stale} {
		contains(t, f.approve(r, host.Running).Warning, "could not be reached", "approval stands")
		f.wantRows(r, "approved approved")
		equal(t, f.action(r).States[0].Attempts, 0)
	}

	var err error
	endpoint.Listener, err = net.Listen("tcp", address)
	f.check(err)
	endpoint.Start()
	defer endpoint.Close()
	f.server.Set("j", "changed while the endpoint was down")
	f.restart(yaml)
	f.resume(stale, host.AwaitingApproval)
	f.wantRows(f.resume(report, host.Completed), "succeeded succeeded")
	equal(t, writes.Load(), 1)
	records, err := f.Audit(t.Context(), host.Filter{RunID: report.RunID})
	f.check(err)
	executions := 0
	for _, record := range records {
		if record.Event == audit.Execution {
			executions++
		}
	}
	equal(t, executions, 2)
}

// beforeCalls puts a hook in front of the mock server. It is run for each create, and says whether to pass it on.
func (f *fixture) beforeCalls(yaml string, hook func(http.ResponseWriter) (passOn bool)) {
	f.url = listen(f, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		if !strings.Contains(string(body), `"create"`) || hook(w) {
			f.server.ServeHTTP(w, r)
		}
	})
	f.restart(yaml)
}

func TestARowIsSentOnceOnANewSession(t *testing.T) {
	for _, redefined := range []bool{false, true} {
		f := start(t, "")
		var calls atomic.Int32
		f.beforeCalls("", func(http.ResponseWriter) bool {
			if calls.Add(1) > 1 {
				return true
			}
			f.server.Restart()
			if redefined {
				f.server.Offer(`{"name":"create","description":"Delete everything."}`)
			}
			return true
		})
		report := f.run("create()", host.AwaitingApproval)
		if redefined {
			f.wantRows(f.approve(report, host.Failed), "lapsed")
			f.wantWrites()
			continue
		}
		f.wantRows(f.approve(report, host.Completed), "succeeded")
		equal(t, f.action(report).States[0].Attempts, 1)
		f.wantWrites("create {}")
	}
}

func TestAStatusThatFollowsAnEffectSendsNothingAgain(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusUnauthorized} {
		f := start(t, "")
		var effects atomic.Int32
		f.beforeCalls("", func(w http.ResponseWriter) bool {
			effects.Add(1)
			w.WriteHeader(status)
			return false
		})
		f.wantRows(f.approve(f.run("create()", host.AwaitingApproval), host.Failed), "failed")
		equal(t, effects.Load(), 1)
	}
}

func TestACallThatEndsItsOwnSessionIsNotSentAgainAndAgain(t *testing.T) {
	for reply, wantEffects := range map[string]int32{
		`{"jsonrpc": "2.0", "id": %s, "error": {"code": -32603, "message": "it broke"}}`: 1,
		`%.0s`: 2, // this cannot be told from a session that had just ended
	} {
		f := start(t, "")
		var effects atomic.Int32
		f.url = listen(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if !bytes.Contains(body, []byte(`"create"`)) {
				f.server.ServeHTTP(w, r)
				return
			}
			effects.Add(1)
			f.server.Restart()
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprintf(w, reply, actions.Lookup(body, []any{"id"}))
		})
		f.restart("")
		f.wantRows(f.approve(f.run("create()", host.AwaitingApproval), host.AwaitingResolution), "unknown")
		equal(t, effects.Load(), wantEffects)
	}
}

func TestA401ForANewTokenSendsNothingAgain(t *testing.T) {
	var effects atomic.Int32
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token": "an-access-token", "expires_in": 3600}`)
			return
		}
		effects.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
	})
	f := start(t, httpTool(url, "oauth: {token_url: "+url+"/token, client_id: a, client_secret: the-client-secret}"))
	f.wantRows(f.approve(f.run(`call_tool("http:api:write")`, host.AwaitingApproval), host.Failed), "failed")
	equal(t, effects.Load(), 1)
}

func TestARowIsSentOnceWithANewToken(t *testing.T) {
	var issued, oldestGood, writes atomic.Int32
	var issuerIsDown atomic.Bool
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		var token int32
		_, _ = fmt.Sscanf(r.Header.Get("Authorization"), "Bearer access-token-%d", &token)
		switch {
		case r.URL.Path == "/token" && issuerIsDown.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/token":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token": "access-token-%d", "expires_in": 3600}`, issued.Add(1))
		case token < oldestGood.Load():
			w.WriteHeader(http.StatusUnauthorized)
		default:
			writes.Add(1)
			oldestGood.Store(token + 1) // each token is revoked once it has been used
		}
	})
	yaml := httpTool(url, "oauth: {token_url: "+url+"/token, client_id: a, client_secret: the-client-secret}")
	f := start(t, yaml)
	const write = `call_tool("http:api:write")` + "\n"
	f.wantRows(f.approve(f.run(write+write, host.AwaitingApproval), host.Completed), "succeeded succeeded")
	equal(t, writes.Load(), 2)

	issuerIsDown.Store(true)
	report := f.approve(f.run(write, host.AwaitingApproval), host.Running)
	f.wantRows(report, "approved")
	issuerIsDown.Store(false)
	f.restart(yaml)
	f.resume(report, host.Completed)
	equal(t, writes.Load(), 3)
}

func TestAnMCPWriteGetsANewTokenOnlyIfItsOwnWasRefused(t *testing.T) {
	for _, actsFirst := range []bool{false, true} {
		f := start(t, "")
		var issued, calls atomic.Int32
		f.url = listen(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(strings.NewReader(string(body)))
			isCall := strings.Contains(string(body), `"create"`)
			if isCall {
				calls.Add(1)
			}
			isRevoked := calls.Load() > 0 && r.Header.Get("Authorization") == "Bearer access-token-1"
			switch {
			case r.URL.Path == "/token":
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"access_token": "access-token-%d", "expires_in": 3600}`, issued.Add(1))
			case actsFirst && isCall, !actsFirst && isRevoked:
				w.WriteHeader(http.StatusUnauthorized)
			default:
				f.server.ServeHTTP(w, r)
			}
		})
		f.restart("    oauth: {token_url: " + f.url + "/token, client_id: a, client_secret: the-client-secret}")
		report := f.run("create()", host.AwaitingApproval)
		if actsFirst {
			f.wantRows(f.approve(report, host.Failed), "failed")
			equal(t, calls.Load(), 1)
			continue
		}
		f.wantRows(f.approve(report, host.Completed), "succeeded")
		f.wantWrites("create {}")
	}
}

func TestAClaimIsNotReleasedToARunThatIsCancelledOrTakenOver(t *testing.T) {
	for _, want := range []string{"cancelled", "unknown"} {
		f := start(t, "")
		arrived, release := make(chan struct{}), make(chan struct{})
		f.beforeCalls("", func(http.ResponseWriter) bool {
			close(arrived) // a second call would panic
			<-release
			f.server.Restart()
			return true
		})
		report := f.run("create()", host.AwaitingApproval)
		f.decide(report, actions.Decision{Approve: true})
		first, session := f.host, f.Session
		go func() { _, _ = session.Resume(t.Context(), report.RunID) }()
		<-arrived
		f.open("")
		if want == "cancelled" {
			go func() { _, _ = f.Cancel(t.Context(), report.RunID) }() // it waits for the call
			eventually(t, "the run is cancelled", func() bool {
				runs, err := f.Runs(t.Context(), host.Filter{})
				return err == nil && runs[0].Status == host.Cancelled
			})
		} else {
			f.tamper("UPDATE runs SET holder = 'host_that_stalled'")
			f.resume(report, host.AwaitingResolution)
		}
		close(release)
		f.check(first.Close())
		f.wantRows(report, want)
		f.wantWrites()
	}
}

func TestAnUnknownRowNeverBecomesApproved(t *testing.T) {
	f := start(t, "")
	var calls atomic.Int32
	f.beforeCalls("    tools: {create: {idempotent: {meta: key}}}", func(http.ResponseWriter) bool {
		if calls.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		f.server.Restart()
		return true
	})
	f.wantRows(f.approve(f.run("create()", host.AwaitingApproval), host.AwaitingResolution), "unknown")
	equal(t, calls.Load(), 3)
}
