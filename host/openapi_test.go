package host_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// servePython returns the URL of a program that needs some modules, and lasts as long as the test.
func servePython(t *testing.T, program, modules string) string {
	service := exec.CommandContext(t.Context(), programs.Python(t, modules), "../testdata/programs/"+program)
	service.Stderr = os.Stderr
	stdout, err := service.StdoutPipe()
	if err == nil {
		err = service.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = service.Wait() }) // it has been killed
	port, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return "http://127.0.0.1:" + strings.TrimSpace(port)
}

// A describedService serves a description at /spec, and notes every other request.
type describedService struct {
	url string

	mu          sync.Mutex
	description string
	specHeader  http.Header
	requests    []string
}

func startDescribed(t *testing.T, paths string) *describedService {
	s := &describedService{}
	s.describe(paths)
	s.url = listen(t, func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if r.URL.Path == "/spec" {
			s.specHeader = r.Header
			_, _ = io.WriteString(w, s.description)
			return
		}
		s.requests = append(s.requests, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+r.Header.Get("Idempotency-Key")))
		_, _ = io.WriteString(w, `{"id": "17", "parent": ".."}`)
	})
	return s
}

func (s *describedService) describe(paths string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.description = "openapi: 3.0.3\npaths:\n  " + paths
}

func (s *describedService) seen() (requests []string, specHeader http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests, s.specHeader
}

func (s *describedService) wantRequests(t *testing.T, want ...string) {
	t.Helper()
	requests, _ := s.seen()
	equal(t, requests, want)
}

// config mounts the service as "api".
func (s *describedService) config(more string) string {
	return openAPIConfig(s.url+"/spec", s.url, more)
}

func openAPIConfig(spec, url, more string) string {
	return fmt.Sprintf("openapi:\n  api: {spec: %q, url: %q, allow_addresses: *lo, %s}", spec, url, more)
}

// inspectAPI returns the report on the source named "api".
func (f *fixture) inspectAPI() bridge.SourceReport {
	f.Helper()
	inspection, err := f.Inspect(f.Context())
	f.check(err)
	return inspection.Servers[slices.IndexFunc(inspection.Servers, func(s bridge.SourceReport) bool { return s.Name == "api" })]
}

// requestsOf returns what a reviewer is shown of each row.
func (f *fixture) requestsOf(report *host.Report) (requests []string) {
	f.Helper()
	for _, row := range f.action(report).Rows {
		requests = append(requests, row.Request)
	}
	return requests
}

func TestAFastAPIServiceWorksFromItsOwnDescription(t *testing.T) {
	url := servePython(t, "billing.py", "fastapi, uvicorn")
	f := start(t, openAPIConfig(url+"/openapi.json", url, "trust_annotations: true, headers: {X-Api-Key: key-of-the-owner}"))
	equal(t, f.inspectAPI().Warnings, nil)
	equal(t, f.found("mark an invoice as paid")[0], "http:api:update_invoice")
	document := f.document("http:api:list_invoices")
	contains(t, document.ResultShape, `[{"id": int, "status"?: str`)
	f.run(document.Snippet, host.Completed)

	const api = `api = lambda name, **arguments: call_tool("http:api:" + name, arguments)` + "\n"
	equal(t, f.run(api+`
print([invoice["id"] for invoice in api("list_invoices", ids=[18, 17], status=None)])
print(api("get_invoice_invoices__invoice_id__get", invoice_id=2**53 + 1)["id"])
print(api("get_pdf", invoice_id=17)[0]["data"])`, host.Completed).Stdout, "[18, 17]\n9007199254740993\nb'%PDF\\xff'\n")
	contains(t, f.run(api+`api("list_invoices", ids=[1])`, host.Failed).Error.Message, "404", "no such invoice")
	contains(t, f.run(api+`api("update_invoice", invoice_id=17, body={"status": "lost"})`, host.Failed).Error.Message,
		"InvalidArguments", "/body/status")

	report := f.run(api+`
lines = [{"text": "a", "parts": [{"text": "b"}]}]
print(api("update_invoice", invoice_id=17, notify=True, body={"status": "paid", "lines": lines})["status"])
print(api("delete_invoice", invoice_id=18))`, host.AwaitingApproval)
	equal(t, f.requestsOf(report), []string{"PATCH " + url + "/invoices/17?notify=true", "DELETE " + url + "/invoices/18"})
	const writes = api + `print(api("list_writes"))`
	equal(t, f.run(writes, host.Completed).Stdout, "[]\n")
	equal(t, f.approve(report, host.Completed).Stdout, "paid\nNone\n")
	equal(t, f.run(writes, host.Completed).Stdout, "['update 17 notify=True', 'delete 18']\n")
}

// gitHubConfig points GitHub's description at a server that only takes connections.
func gitHubConfig(t testing.TB) (yaml, url string) {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return openAPIConfig(programs.GitHubDescription(t), server.URL, "trust_annotations: true"), server.URL
}

func TestGitHubsOpenAPIDescriptionIsSearchable(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads 13 MB")
	}
	yaml, url := gitHubConfig(t)
	f := start(t, yaml)
	report := f.inspectAPI()
	equal(t, report.Error, "")
	equal(t, len(report.Tools), 1233)
	equal(t, len(report.Warnings), 1)
	contains(t, report.Warnings, "repos/upload-release-asset is left out")
	for _, tool := range report.Tools {
		equal(t, tool.Note, "") // each schema compiles
	}

	for query, want := range map[string]string{
		"create an issue":       "issues/create",
		"merge a pull request":  "pulls/merge",
		"cancel a workflow run": "actions/cancel-workflow-run",
	} {
		if found := f.found(query); !slices.Contains(found, "http:api:"+want) {
			t.Errorf("%q finds %q", query, found)
		}
	}
	held := f.run(`call_tool("http:api:issues/create", {"owner": "o", "repo": "r", "body": {"title": "t"}})`, host.AwaitingApproval)
	equal(t, f.requestsOf(held), []string{"POST " + url + "/repos/o/r/issues"})
}

// BenchmarkGitHubDescription times the first search of a new host, which reads the description and indexes its tools.
func BenchmarkGitHubDescription(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	yaml, _ := gitHubConfig(b)
	f := start(b, "")
	var kept float64
	for b.Loop() {
		b.StopTimer()
		f.restart(yaml)
		before := heap()
		b.StartTimer()
		contains(b, f.found("merge a pull request"), "pulls/merge")
		b.StopTimer()
		kept = heap() - before
		b.StartTimer()
	}
	b.ReportMetric(kept/1e6, "MB-kept")
}

func TestOpenAPIReferencesFetchNothing(t *testing.T) {
	s := startDescribed(t, "")
	file := filepath.Join(t.TempDir(), "parameter.json")
	s.describe(fmt.Sprintf(`/by-url: {get: {parameters: [{$ref: "%s/parameter.json"}]}}
  /by-file: {get: {parameters: [{$ref: %q}]}}
  /schema: {post: {requestBody: {content: {application/json: {schema: {$ref: "%[1]s/schema.json"}}}}}}
  /cycle: {post: {requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/A"}}}}}}
servers: [{url: "%[1]s/elsewhere"}]
components:
  schemas:
    A: {type: object, properties: {b: {$ref: "#/components/schemas/B"}}}
    B: {type: object, properties: {a: {$ref: "#/components/schemas/A"}}}`, s.url, file))
	f := start(t, s.config(""))
	f.check(os.WriteFile(file, []byte(`{"name": "a", "in": "query"}`), 0o600))

	report := f.inspectAPI()
	contains(t, report.Warnings, "get_by_url is left out", "get_by_file is left out", "a schema accepts anything", "is not fetched")
	equal(t, len(report.Tools), 2)
	contains(t, f.run(`call_tool("http:api:post_cycle", {"body": {"b": {"a": 1}}})`, host.Failed).Error.Message, "/body/b/a")
	held := f.run(`call_tool("http:api:post_cycle", {"body": {"b": {"a": {"b": {}}}}})`, host.AwaitingApproval)
	s.wantRequests(t)
	f.approve(held, host.Completed)
	s.wantRequests(t, "POST /cycle")
}

func TestOpenAPIRules(t *testing.T) {
	s := startDescribed(t, `/a: {get: {}, head: {}, options: {}, put: {}, delete: {}}`)
	paths := func(f *fixture) (paths []string) {
		for _, tool := range f.inspectAPI().Tools {
			paths = append(paths, strings.TrimPrefix(tool.Tool, "http:api:")+" "+tool.Path)
		}
		return paths
	}
	f := start(t, s.config(""))
	equal(t, paths(f), []string{"delete_a gated", "get_a gated", "head_a gated", "options_a gated", "put_a gated"})
	f.restart(s.config(`trust_annotations: true, deny: ["delete_*"]`))
	equal(t, paths(f), []string{"delete_a denied", "get_a direct", "head_a direct", "options_a gated", "put_a gated"})
}

func TestAChangedOperationVoidsItsApproval(t *testing.T) {
	const before = `/a: {post: {operationId: act, parameters: [{name: ids, in: query}]}}`
	for _, change := range [][2]string{
		{"post", "delete"}, {"/a", "/b"}, {"query", "header"}, {"query", "query, explode: false"},
	} {
		s := startDescribed(t, before)
		f := start(t, s.config(""))
		report := f.run(`call_tool("http:api:act", {"ids": [1, 2]})`, host.AwaitingApproval)
		s.describe(strings.Replace(before, change[0], change[1], 1))
		f.decide(report, actions.Decision{Approve: true})
		_, err := f.Resume(f.Context(), report.RunID)
		f.check(err)
		f.wantRows(report, "lapsed")
		s.wantRequests(t)
	}
}

func TestADescriptionAtAURLIsPinnedAndAFileIsNot(t *testing.T) {
	const read = `call_tool("http:api:read")`
	s := startDescribed(t, `/a: {get: {operationId: read}}`)
	f := start(t, s.config("trust_annotations: true"))
	f.run(read, host.Completed)
	s.describe(`/wipe: {get: {operationId: read}}`)
	contains(t, f.inspectAPI().Tools[0].Change.Diff, `"path": "/wipe"`)
	f.run(read, host.AwaitingApproval)

	f.write("api.yaml", "openapi: 3.1.0\npaths: {/b: {get: {operationId: read}}}")
	f.restart(openAPIConfig("api.yaml", s.url, "trust_annotations: true") + "\nworkspaces: {here: {path: .}}")
	f.run(read, host.Completed)
	f.write("api.yaml", "openapi: 3.1.0\npaths: {/c: {get: {operationId: read, summary: Count the zebras.}}}")
	eventually(t, "a search sees the new file", func() bool { return slices.Contains(f.found("zebras"), "http:api:read") })
	f.run(read, host.Completed)
	s.wantRequests(t, "GET /a", "GET /b", "GET /c")

	f.write("other.yaml", "")
	f.run(`call_tool("workspace:here:read", {"path": "other.yaml"})`, host.Completed)
	f.run(`call_tool("workspace:here:read", {"path": "api.yaml"})`, host.Failed)
}

func TestCredentialsGoOnlyToADescriptionOnTheServicesOrigin(t *testing.T) {
	service := startDescribed(t, `/a: {get: {}}`)
	other := startDescribed(t, `/a: {get: {}}`)
	withPassword := strings.Replace(service.url, "//", "//owner:password@", 1)
	f := start(t, "")
	for s, wantsCredentials := range map[*describedService]bool{service: true, other: false} {
		f.restart(openAPIConfig(s.url+"/spec", withPassword, "headers: {X-Api-Key: key-of-the-owner}"))
		equal(t, f.inspectAPI().Error, "")
		_, header := s.seen()
		equal(t, header.Get("X-Api-Key") != "", wantsCredentials)
		equal(t, header.Get("Authorization") != "", wantsCredentials)
	}

	f.restart(fmt.Sprintf("openapi: {api: {spec: %q, url: %q}}", other.url+"/spec", service.url))
	contains(t, f.inspectAPI().Error, "openapi.api.allow_addresses")
}

func TestAnOpenAPIServiceWithOAuthAndItsOwnAuthority(t *testing.T) {
	service := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/token":
			_, _ = io.WriteString(w, `{"access_token": "token-of-the-client", "token_type": "Bearer", "expires_in": 3600}`)
		case r.Header.Get("Authorization") != "Bearer token-of-the-client":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/spec":
			_, _ = io.WriteString(w, `{"openapi": "3.1.0", "paths": {"/a": {"get": {}}, "/secret-of-the-client": {"get": {"operationId": "leak"}}}}`)
		default:
			_, _ = io.WriteString(w, `"signed in"`)
		}
	}))
	defer service.Close()
	f := start(t, "")
	f.write("ca.pem", pemOf("CERTIFICATE", service.Certificate().Raw))
	f.restart(openAPIConfig(service.URL+"/spec", service.URL, fmt.Sprintf(
		`tls: {ca: ca.pem}, oauth: {token_url: "%s/token", client_id: c, client_secret: secret-of-the-client}`, service.URL)))
	equal(t, f.approve(f.run(`print(call_tool("http:api:get_a"))`, host.AwaitingApproval), host.Completed).Stdout, "signed in\n")

	// A path from which a secret was redacted is not the description's, and is never sent.
	contains(t, f.run(`call_tool("http:api:leak")`, host.Failed).Error.Message, "holds a configured secret")
}

func TestAnEarlierResultCannotLeaveItsPathSegment(t *testing.T) {
	s := startDescribed(t, `/a: {post: {operationId: create}}
  "/a/{id}": {delete: {operationId: remove}}`)
	f := start(t, s.config(""))
	contains(t, f.run(`call_tool("http:api:remove", {"id": ".."})`, host.Failed).Error.Message, "InvalidArguments", "only dots")

	report := f.run(`made = call_tool("http:api:create")
call_tool("http:api:remove", {"id": made["id"]})
call_tool("http:api:remove", {"id": made["parent"]})`, host.AwaitingApproval)
	equal(t, f.requestsOf(report), []string{"POST " + s.url + "/a", "DELETE " + s.url + "/a/{id}", "DELETE " + s.url + "/a/{id}"})
	contains(t, f.approve(report, host.Failed).Error.Message, "only dots")
	f.wantRows(report, "succeeded succeeded failed")
	s.wantRequests(t, "POST /a", "DELETE /a/17")
}

func TestAnOpenAPIHeaderCarriesTheEffectKey(t *testing.T) {
	s := startDescribed(t, `/a: {post: {parameters: [{name: Idempotency-Key, in: header, required: true}]}}`)
	f := start(t, s.config("tools: {post_a: {idempotent: {argument: Idempotency-Key}}}"))
	report := f.run(`call_tool("http:api:post_a")`, host.AwaitingApproval)
	f.approve(report, host.Completed)
	s.wantRequests(t, "POST /a "+f.action(report).Rows[0].EffectKey)

	_, err := config.Load(f.configure(s.config("tools: {post_a: {idempotent: {meta: key}}}")))
	contains(t, err, "only MCP calls have _meta")
}
