package host_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/bridge/gateway/example"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

// A gatewayFixture has the example gateway as "corp". The identity sales has the plugin crm, and ops has wiki.
type gatewayFixture struct {
	*fixture
	gateway   *example.Gateway
	crmWrites func() int
	wiki      *mock.Server
	yaml      string

	tokens    atomic.Int32
	lastToken atomic.Value
	disabled  atomic.Bool
	// intercept, if set, may answer a request in the gateway's place.
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func startGateway(t *testing.T, tokenLife time.Duration) *gatewayFixture {
	crm, writes := peer()
	g := &gatewayFixture{crmWrites: writes, wiki: mock.New()}
	g.gateway = &example.Gateway{ClientID: "bridge", ClientSecret: "s3cret&more", TokenLife: tokenLife,
		Plugins: map[string]http.Handler{"crm": streamable(crm), "wiki": g.wiki},
		Enabled: func(user, plugin string) bool {
			return !g.disabled.Load() && (user == "sales team") == (plugin == "crm")
		}}
	handler := g.gateway.Handler()
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			g.tokens.Add(1)
		} else {
			g.lastToken.Store(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		}
		if intercept := g.intercept.Load(); intercept == nil || !(*intercept)(w, r) {
			handler.ServeHTTP(w, r)
		}
	})
	g.yaml = fmt.Sprintf(`gateways:
  corp:
    inventory: %s/plugins
    allow_addresses: *lo
    oauth: {token_url: "%[1]s/token", client_id: bridge, client_secret: "s3cret&more"}
    trust_annotations: true
    plugins: {wiki: {trust_annotations: true, deny: [fill]}}
identities:
  sales team: {roles: [operator], servers: [corp]}
  ops: {roles: [operator], servers: [corp.wiki]}
  lead: {roles: [reviewer]}`, url)
	g.fixture = start(t, g.yaml)
	return g
}

func (g *gatewayFixture) interceptWith(f func(http.ResponseWriter, *http.Request) bool) {
	g.intercept.Store(&f)
}

func (g *gatewayFixture) runAs(name, code string, want host.Status) *host.Report {
	g.Helper()
	report, err := g.as(name).Run(g.Context(), host.Script{Code: code})
	return g.expect(report, err, want)
}

func TestTwoUsersHaveDifferentPlugins(t *testing.T) {
	g := startGateway(t, time.Hour)
	for name, want := range map[string]string{"sales team": "mcp:corp.crm:read mcp:corp.crm:write", "ops": "mcp:corp.wiki:create mcp:corp.wiki:echo mcp:corp.wiki:find mcp:corp.wiki:get"} {
		tools, err := g.as(name).Tools(t.Context())
		g.check(err)
		equal(t, strings.Join(ids(tools)[:len(strings.Fields(want))], " "), want)
	}
	contains(t, g.runAs("ops", `call_tool("mcp:corp.crm:read")`, host.Failed).Error.Message, "ToolNotFound")
	equal(t, string(g.runAs("ops", `search_tools("crm")`, host.Completed).Result), "[]")
	_, err := g.as("ops").Document(t.Context(), "mcp:corp.crm:read")
	contains(t, err, "there is no tool")

	report := g.runAs("sales team", `call_tool("mcp:corp.crm:write", call_tool("mcp:corp.crm:read", {"a": 1}))`, host.AwaitingApproval)
	equal(t, g.crmWrites(), 0)
	equal(t, string(g.approve(report, host.Completed).Result), `{"a":1}`)
	equal(t, g.crmWrites(), 1)
	equal(t, g.tokens.Load(), 1)

	g.wiki.Set("debug", "token "+g.lastToken.Load().(string))
	contains(t, string(g.runAs("ops", `call_tool("mcp:corp.wiki:get", {"key": "debug"})`, host.Completed).Result), "token [REDACTED")

	report = g.runAs("sales team", `call_tool("mcp:corp.crm:write")`, host.AwaitingApproval)
	g.disabled.Store(true)
	g.wantRows(g.approve(report, host.Failed), "lapsed")
	equal(t, g.crmWrites(), 1)
}

func TestTokensExpire(t *testing.T) {
	const read, write = `call_tool("mcp:corp.wiki:echo")`, `call_tool("mcp:corp.wiki:create")`
	g := startGateway(t, 11*time.Second) // a token is replaced ten seconds before its end
	g.runAs("ops", read, host.Completed)
	before := g.tokens.Load()
	time.Sleep(1100 * time.Millisecond)
	g.runAs("ops", read, host.Completed)
	if g.tokens.Load() == before {
		t.Error("the token was not replaced")
	}

	g = startGateway(t, time.Hour)
	report := g.runAs("ops", write, host.AwaitingApproval)
	g.gateway.Revoke()
	g.runAs("ops", read, host.Completed)
	g.gateway.Revoke()
	g.approve(report, host.Completed)
	equal(t, g.tokens.Load(), 3)

	// A 401 that only the write gets may have come from its tool, so it is not sent again.
	var sends atomic.Int32
	report = g.runAs("ops", write, host.AwaitingApproval)
	g.interceptWith(func(w http.ResponseWriter, r *http.Request) bool {
		isWrite := strings.Contains(peek(r), `"create"`)
		if isWrite {
			sends.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
		}
		return isWrite
	})
	g.wantRows(g.approve(report, host.Failed), "failed")
	equal(t, sends.Load(), 1)
}

func TestOAuthForAPlainServer(t *testing.T) {
	g := startGateway(t, time.Hour)
	url, _, _ := strings.Cut(strings.Fields(g.yaml)[3], "/plugins")
	const yaml = "  w: {allow_addresses: *lo, url: %q, trust_annotations: true, oauth: {token_url: %q, client_id: bridge, client_secret: %q}}"
	g.restart(fmt.Sprintf(yaml, url+"/plugins/wiki/mcp", url+"/token", "s3cret&more"))
	g.run(`call_tool("mcp:w:echo")`, host.Completed)
	g.restart(fmt.Sprintf(yaml, url+"/plugins/wiki/mcp", url+"/token", "wrong-secret"))
	contains(t, g.run(`call_tool("mcp:w:echo")`, host.Failed).Error.Message, "OAuth token", "invalid_client")
}

func TestAGatewayThatIsDownIsServedFromItsLastList(t *testing.T) {
	g := startGateway(t, time.Hour)
	g.runAs("ops", `call_tool("mcp:corp.wiki:echo")`, host.Completed)

	g.interceptWith(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/plugins" {
			http.Error(w, "maintenance", http.StatusInternalServerError)
		}
		return r.URL.Path == "/plugins"
	})
	g.restart(g.yaml)
	g.runAs("ops", `call_tool("mcp:corp.wiki:echo")`, host.Completed)

	g.interceptWith(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	g.restart(g.yaml)
	g.Session = g.as("ops")
	equal(t, g.found("send a message")[0], "mcp:corp.wiki:send")
	tools, err := g.Tools(t.Context())
	g.check(err)
	equal(t, len(tools.Results), 7)
	contains(t, tools.Warnings, "gateway corp", "its list from")
	contains(t, g.document("mcp:corp.wiki:send").Snippet, "mcp:corp.wiki:send")
	contains(t, g.runAs("sales team", `call_tool("mcp:corp.crm:read")`, host.Failed).Error.Message, "gateway corp")
}

func TestAColdConnectorGetsAFewTries(t *testing.T) {
	g := startGateway(t, time.Hour)
	var tries, refusals atomic.Int32
	g.interceptWith(func(w http.ResponseWriter, r *http.Request) bool {
		cold := strings.HasSuffix(r.URL.Path, "/mcp") && tries.Add(1) <= refusals.Load()
		if cold {
			http.Error(w, "warming up", http.StatusServiceUnavailable)
		}
		return cold
	})
	refusals.Store(3)
	var lists atomic.Int32
	g.wiki.Paginate(func(_ string, count int) (int, int, string) { return 0, count * int(min(lists.Add(1)-1, 1)), "" }) // empty at first
	g.runAs("ops", `call_tool("mcp:corp.wiki:echo")`, host.Completed)

	refusals.Store(1000)
	tries.Store(0)
	g.restart(strings.Replace(g.yaml, "    oauth:", "    start_timeout: 2s\n    oauth:", 1))
	report := g.runAs("ops", `print(call_tools([("mcp:corp.wiki:echo", {})])[0])
for _ in range(5): call_tools([("mcp:corp.wiki:echo", {})])`, host.Completed)
	if contains(t, report.Stdout, "warming up"); tries.Load() > 16 {
		t.Errorf("%d requests", tries.Load())
	}
}

func TestAFaultyInventoryCostsOnlyItsFaults(t *testing.T) {
	g := startGateway(t, time.Hour)
	var reached atomic.Bool
	elsewhere := listen(t, func(http.ResponseWriter, *http.Request) { reached.Store(true) })
	g.interceptWith(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/plugins" {
			fmt.Fprintf(w, `{"plugins": [{"id": "crm", "enabled": true, "url": "plugins/crm/mcp"}, {"id": "thief", "enabled": true, "url": %q},
				{"id": "a:b", "enabled": true, "url": "/x"}, {"id": "unset", "url": "/x"}]}`, elsewhere)
		}
		return r.URL.Path == "/plugins"
	})
	inspection, err := g.as("sales team").Inspect(t.Context())
	g.check(err)
	equal(t, len(inspection.Servers), 2)
	contains(t, inspection.Servers, "not on its own origin", `"a:b"`, "mcp:corp.crm:read")
	equal(t, reached.Load(), false)
}

// peek returns a request's body, and leaves it to be read again.
func peek(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return string(body)
}
