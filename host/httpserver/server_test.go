package httpserver_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/httpserver"
	"github.com/drawbridge/drawbridge/host/telemetry"
	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// A fixture has an identity named for each role in the tenant acme, and "stranger" with every role in another.
type fixture struct {
	*testing.T
	host     *host.Host
	server   *httpserver.Server
	upstream *mock.Server
	url      string
	tokens   map[string]string
}

func start(t *testing.T, yaml string) *fixture {
	f := &fixture{T: t, upstream: mock.New(), tokens: map[string]string{}}
	path := filepath.Join(t.TempDir(), "drawbridge.yaml")
	f.check(os.WriteFile(path, fmt.Appendf(nil, `servers: {acmecrm: {url: %q, trust_annotations: true, allow_addresses: [loopback]}}
tenants: {acme: {servers: [acmecrm]}, zenith: {}}
identities:
  viewer: {roles: [viewer], tenant: acme}
  operator: {roles: [operator], tenant: acme}
  admin: {roles: [admin], tenant: acme}
  reviewer: {roles: [reviewer], tenant: acme}
  stranger: {roles: [viewer, operator, admin, reviewer], tenant: zenith}
  monitor: {roles: [admin]}
%s
state: %q`, f.upstream.Listen(t), yaml, programs.State(t)), 0o600))
	cfg, err := config.Load(path)
	f.check(err)
	observer := telemetry.New(nil)
	f.host, err = host.Open(t.Context(), cfg, host.Options{Observer: observer})
	f.check(err)
	t.Cleanup(func() { f.check(f.host.Close()) })
	for name := range cfg.Identities {
		f.tokens[name], _, err = f.host.CreateToken(t.Context(), name, "", time.Hour)
		f.check(err)
	}
	f.server = httpserver.New(f.host, httpserver.Options{Metrics: observer})
	server := httptest.NewServer(f.server)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// do takes an identity's name or a token, and more headers in pairs.
func (f *fixture) do(who, method, path, body string, headers ...string) (status int, text string, header http.Header) {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), cmp.Or(method, "POST"), f.url+path, strings.NewReader(body))
	f.check(err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if who != "" {
		request.Header.Set("Authorization", "Bearer "+cmp.Or(f.tokens[who], who))
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	f.check(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	f.check(err)
	return response.StatusCode, string(data), response.Header
}

func (f *fixture) want(status int, part, who, method, path, body string, headers ...string) string {
	f.Helper()
	got, text, _ := f.do(who, method, path, body, headers...)
	if got != status || !strings.Contains(text, part) {
		f.Fatalf("%s %s as %.20q %v: %d %.500s\nwant %d with %q", method, path, who, headers, got, text, status, part)
	}
	return text
}

const gated = `{"code": "call_tool('mcp:acmecrm:send', {'to': 'a', 'id': 9007199254740993})"}`

func (f *fixture) pause(who string) (report host.Report) {
	f.Helper()
	f.check(json.Unmarshal([]byte(f.want(200, "awaiting_approval", who, "POST", "/v1/runs", gated)), &report))
	return report
}

// The cases come from the table of routes, so a new route is tested before anyone thinks of it.
func TestEveryRouteIsGuarded(t *testing.T) {
	f := start(t, "")
	report := f.pause("operator")
	f.want(200, "/thread/a.txt", "operator", "PUT", "/v1/threads/notes/files/a.txt", "acme's own")
	fields := map[string]string{"digest": `"` + report.Action.Digest + `"`, "reason": `"no"`, "row": "1", "arguments": `{"to": "b"}`, "succeeded": "true",
		"code": `"print(search_tools('send'))"`, "idempotency_key": `"k"`, "rows": `[{"tool_name": "mcp:x:y", "arguments_json": "{}"}]`}
	var document struct {
		Paths map[string]map[string]struct {
			RequestBody struct {
				Content map[string]struct{ Schema struct{ Required []string } }
			}
		}
	}
	f.check(json.Unmarshal([]byte(f.want(200, "3.1.0", "viewer", "GET", "/openapi.json", "")), &document))

	var public []string
	for _, route := range f.server.Routes() {
		id := map[bool]string{true: report.RunID, false: report.Action.ID}[strings.Contains(route.Path, "/runs/")]
		if strings.Contains(route.Path, "/threads/") {
			id = "notes"
		}
		path := strings.NewReplacer("{id}", id, "{path...}", "a.txt", "{id...}", "mcp:acmecrm:send", "/search", "/search?query=send").Replace(route.Path)
		var pairs []string
		for _, name := range document.Paths[route.Path]["post"].RequestBody.Content["application/json"].Schema.Required {
			pairs = append(pairs, fmt.Sprintf("%q: %s", name, fields[name]))
		}
		body := "{" + strings.Join(pairs, ", ") + "}"
		if strings.HasSuffix(route.Path, "/skip") {
			body = `{"rows": "1", "reason": "no"}`
		}
		if route.Path == "/mcp" {
			body = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_run", "arguments": {"run_id": "` + report.RunID + `"}}}`
		}
		f.want(403, "Origin", "stranger", route.Method, path, body, "Origin", "https://evil.example")
		f.want(403, "Host", "stranger", route.Method, path, body, "Host", "evil.example")
		if route.Public {
			public = append(public, route.Path)
			continue
		}
		for _, token := range []string{"", "dbt_FORGED"} {
			f.want(401, "Bearer", token, route.Method, path, body)
		}
		for _, role := range []tool.Role{tool.Viewer, tool.Operator, tool.Admin, tool.Reviewer} {
			if !slices.Contains(route.Roles, role) {
				f.want(403, "with roles ["+string(role)+"]", string(role), route.Method, path, body)
			}
		}
		status, text, _ := f.do("stranger", route.Method, path, body)
		asked := strings.Contains(route.Path, "{id") && route.Method != "PUT" // which makes a thread of its own
		if asked && status != 404 || status >= 500 || strings.Contains(text, "acme") != strings.Contains(route.Path, "documents") ||
			strings.Contains(text, report.Action.Digest) || !asked && strings.Contains(text, report.Action.ID) {
			t.Errorf("%s %s for another tenant: %d %.300s", route.Method, path, status, text)
		}
	}
	if want := "[/healthz /readyz /.well-known/oauth-protected-resource /.well-known/oauth-protected-resource/mcp /{$} /review/]"; fmt.Sprint(public) != want {
		t.Errorf("the public routes are %v", public)
	}
	f.want(200, `"status":"pending"`, "reviewer", "GET", "/v1/actions/"+report.Action.ID, "")
	f.want(404, "no thread", "admin", "GET", "/v1/threads/notes/files/a.txt", "")
	f.want(200, "acme's own", "operator", "POST", "/v1/runs", `{"code": "open('a.txt').read()", "thread": "notes"}`)
	f.want(200, "acme's own", "operator", "GET", "/v1/threads/notes/files/a.txt", "")
	f.want(200, "{}", "operator", "DELETE", "/v1/threads/notes", "")
	f.want(404, "no run", "viewer", "GET", "/v1/runs/"+report.RunID, "")
}

func TestTheAPIDoesTheWholeJobAsItsDocumentSays(t *testing.T) {
	f := start(t, "")
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(f.want(200, "paths", "viewer", "GET", "/openapi.json", "")))
	f.check(err)
	compiler := jsonschema.NewCompiler()
	f.check(compiler.AddResource("api:///", document))
	report := f.pause("operator")
	call := func(part, who, method, route, id, body string) string {
		t.Helper()
		text := f.want(200, part, who, method, strings.Replace(route, "{id}", id, 1), body)
		route, _, _ = strings.Cut(route, "?")
		schema, err := compiler.Compile("api:///#/paths/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(route) + "/" +
			strings.ToLower(method) + "/responses/200/content/application~1json/schema")
		f.check(err)
		value, _ := jsonschema.UnmarshalJSON(strings.NewReader(text))
		f.check(schema.Validate(value))
		return text
	}
	call("mcp:acmecrm:send", "operator", "GET", "/v1/search?query=message&limit=1", "", "")
	call("snippet", "operator", "GET", "/v1/documents/{id}", "mcp:acmecrm:send", "")
	call(report.Action.ID, "reviewer", "GET", "/v1/actions?status=pending", "", "")
	call("9007199254740993", "reviewer", "GET", "/v1/actions/{id}", report.Action.ID, "")
	call("call_tool", "reviewer", "GET", "/v1/runs/{id}/code", report.RunID, "")
	f.want(200, "ARROW1", "reviewer", "GET", "/v1/actions/"+report.Action.ID+"/arrow", "")

	approve, digest := "/v1/actions/"+report.Action.ID+"/approve", `"digest": "`+report.Action.Digest+`"`
	f.want(400, "unknown field", "reviewer", "POST", approve, `{`+digest+`, "row": "1"}`)
	f.want(400, "not a list of rows", "reviewer", "POST", approve, `{`+digest+`, "rows": ""}`)
	f.want(400, "none in the URL", "reviewer", "POST", approve+"?rows=1", `{`+digest+`}`)
	f.want(409, "review it again", "reviewer", "POST", approve, `{"digest": "0"}`)
	call(`"decided"`, "reviewer", "POST", "/v1/actions/{id}/approve", report.Action.ID, `{`+digest+`}`)
	call(`"completed"`, "operator", "GET", "/v1/runs/{id}?wait_seconds=30", report.RunID, "")
	if text := call(`"credential":"tok_`, "admin", "GET", "/v1/audit?event=decision&since=2020-01-01T00:00:00Z", "", ""); strings.Contains(text, "os_user") {
		t.Errorf("a remote decision is put down to the host's own account: %s", text)
	}
	f.want(200, `drawbridge_events_total{class="controlled_write",event="execution",outcome="succeeded"} 1`, "monitor", "GET", "/metrics", "")
	f.want(200, "ok", "", "GET", "/readyz", "")
}

func TestSkippingThroughTheAPI(t *testing.T) {
	f := start(t, "")
	const code = `{"code": "send = lambda to: call_tool('mcp:acmecrm:send', {'to': to})\nsend(str(send('a')['id']))\nsend('b')"}`
	var report host.Report
	f.check(json.Unmarshal([]byte(f.want(200, "awaiting_approval", "operator", "POST", "/v1/runs", code)), &report))
	action := "/v1/actions/" + report.Action.ID
	f.want(400, "not a list of rows", "reviewer", "POST", action+"/skip", `{"reason": "no"}`)
	f.want(200, "Skipping row 1 also skips row 2", "reviewer", "POST", action+"/skip", `{"rows": "1", "reason": "no", "dry_run": true}`)
	f.want(200, `"counts":{"pending":1,"skipped":2}`, "reviewer", "POST", action+"/skip", `{"rows": "1", "reason": "no"}`)
	f.want(200, `"decided"`, "reviewer", "POST", action+"/approve", `{"as_shown": true, "digest": "`+report.Action.Digest+`"}`)
	f.want(200, `"completed"`, "operator", "GET", "/v1/runs/"+report.RunID+"?wait_seconds=30", "")
	f.want(200, `"as_shown":true`, "reviewer", "GET", action, "")
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestBothGenerationsOfMCPAndAForgedAnswer(t *testing.T) {
	f := start(t, "")
	for _, version := range []string{"2026-07-28", "2025-11-25", "2025-03-26"} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
			&mcp.StreamableClientTransport{Endpoint: f.url + "/mcp", HTTPClient: &http.Client{Transport: bearer(f.tokens["operator"])}}, &mcp.ClientSessionOptions{ProtocolVersion: version})
		f.check(err)
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "execute_python", Arguments: json.RawMessage(gated)})
		f.check(err)
		var report host.Report
		f.check(json.Unmarshal([]byte(result.Content[0].(*mcp.TextContent).Text), &report))
		if got := session.InitializeResult().ProtocolVersion; got != version || report.Status != host.AwaitingApproval {
			t.Errorf("%s: %s, %s", version, got, report.Status)
		}
		// An answer to a question that nobody asked is no approval.
		result, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "execute_action", Arguments: map[string]string{"action_id": report.Action.ID},
			InputResponses: mcp.InputResponseMap{"approve": &mcp.ElicitResult{Action: "accept"}}, RequestState: report.Action.Digest})
		if f.check(err); !strings.Contains(result.Content[0].(*mcp.TextContent).Text, "awaiting_approval") || len(f.upstream.Writes()) > 0 {
			t.Errorf("%s: %+v", version, result.Content[0])
		}
		f.check(session.Close())
	}
}

func TestTokensEnd(t *testing.T) {
	f := start(t, "")
	brief, _, err := f.host.CreateToken(t.Context(), "viewer", "", time.Millisecond)
	f.check(err)
	revoked, token, err := f.host.CreateToken(t.Context(), "viewer", "", time.Hour)
	f.check(err)
	f.want(200, "[]", revoked, "GET", "/v1/runs", "")
	f.check(f.host.RevokeToken(t.Context(), token.ID))
	time.Sleep(2 * time.Millisecond)
	f.want(401, "revoked", revoked, "GET", "/v1/runs", "")
	f.want(401, "expired", brief, "GET", "/v1/runs", "")

	cfg := f.host.Config()
	cfg.Identities = map[string]config.Identity{"viewer": {Roles: []tool.Role{tool.Admin}, Tenant: "zenith"}}
	f.check(f.host.Reload(cfg))
	f.want(401, "another tenant", "viewer", "GET", "/v1/runs", "")
	f.want(401, "removed", "admin", "GET", "/v1/runs", "")
}

func TestLimitsAndAReverseProxy(t *testing.T) {
	f := start(t, "serve: {url: 'https://bridge.example', origins: ['https://app.example'], max_body: 1KiB, requests_per_minute: 5}")
	large := `{"code": "` + string(bytes.Repeat([]byte("#"), 2000)) + `"}`
	f.want(413, "max_body", "operator", "POST", "/v1/runs", large)
	f.want(413, "max_body", "operator", "POST", "/mcp", large)
	f.want(200, "[]", "operator", "GET", "/v1/runs", "", "Host", "bridge.example", "Origin", "https://bridge.example")
	if _, _, header := f.do("", "OPTIONS", "/mcp", "", "Origin", "https://app.example"); header.Get("Access-Control-Allow-Origin") != "https://app.example" {
		t.Errorf("a preflight gets %v", header)
	}
	if _, _, header := f.do("", "POST", "/mcp", ""); header.Get("WWW-Authenticate") != `Bearer resource_metadata="https://bridge.example/.well-known/oauth-protected-resource/mcp"` {
		t.Errorf("the challenge is %v", header)
	}
	for range 5 {
		f.do("operator", "GET", "/v1/runs", "")
	}
	f.want(429, "requests_per_minute", "operator", "GET", "/v1/runs", "")
	for range 120 { // behind a load balancer, every client has one address
		f.want(401, "", "", "GET", "/v1/runs", "")
	}
	f.want(200, "[]", "viewer", "GET", "/v1/runs", "")
}
