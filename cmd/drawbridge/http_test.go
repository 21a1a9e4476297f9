//go:build unix

package main

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// A service is `drawbridge serve --http`, which logs to the site's file "log".
type service struct {
	*site
	cmd    *exec.Cmd
	url    string
	client *http.Client
}

func (s *site) listen(env ...string) *service {
	s.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.check(err)
	defer log.Close()
	v := &service{site: s, cmd: s.command("serve", "--http", "127.0.0.1:0", "--log-level", "trace", "--log-format", "json"), client: http.DefaultClient}
	v.cmd.Stderr, v.cmd.Env = log, append(v.cmd.Environ(), env...)
	s.check(v.cmd.Start())
	s.Cleanup(func() { _ = v.stop() })
	eventually(s, "it listens", func() bool {
		if match := regexp.MustCompile(`"address":"(.*?)"`).FindStringSubmatch(s.read("log")); match != nil {
			v.url = "http://" + match[1]
		} else if strings.Contains(s.read("log"), "drawbridge:") {
			s.Fatal(s.read("log"))
		}
		return v.url != ""
	})
	return v
}

func (v *service) stop() error {
	_ = v.cmd.Process.Signal(syscall.SIGTERM)
	return v.cmd.Wait()
}

func (s *site) token(identity string) string {
	return strings.TrimSpace(string(s.run(0, "tokens", "create", identity)))
}

func (v *service) send(token, method, path string, body any) string {
	data, _ := json.Marshal(body)
	request, _ := http.NewRequest(method, v.url+path, bytes.NewReader(data))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := v.client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

type object = map[string]any

const roles = `identities: {viewer: {roles: [viewer]}, operator: {roles: [operator]}, admin: {roles: [admin]}, reviewer: {roles: [reviewer]}}`

func TestEveryRoleAndClassAtEveryDoor(t *testing.T) {
	s := newSite(t, roles+`
servers:
  m: {command: mock, env: {MOCK_MODE: plain}, tools: {echo: {class: read_only}, get: {class: validation}, fill: {class: restricted_admin}}}`)
	v := s.listen()
	tools, classes := []string{"echo", "get", "create", "fill"}, []string{"read_only", "validation", "controlled_write", "restricted_admin"}
	for role, outcomes := range map[string]string{
		"viewer":   "completed denied denied denied",
		"operator": "completed completed awaiting_approval denied",
		"admin":    "completed completed awaiting_approval awaiting_approval",
		"reviewer": "barred barred barred barred",
	} {
		token := s.token(role)
		for i, outcome := range strings.Fields(outcomes) {
			code := fmt.Sprintf("call_tool('mcp:m:%s')", tools[i])
			want := map[string]string{
				"denied": fmt.Sprintf("AccessDenied: %s, with roles [%[1]s], may not call mcp:m:%s, whose class is %s", role, tools[i], classes[i]),
				"barred": "reviewer, with roles [reviewer], may not",
			}[outcome]
			if want == "" {
				want = `"` + outcome + `"`
			}
			s.write("script.py", code)
			for door, got := range map[string]string{
				"MCP": v.send(token, "POST", "/mcp", object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": "execute_python", "arguments": object{"code": code}}}),
				"API": v.send(token, "POST", "/v1/runs", object{"code": code}),
				"CLI": string(s.run(-1, "--as", role, "run", "script.py", "--json")),
			} {
				if !strings.Contains(got, want) {
					t.Errorf("%s calling %s by %s: %.400s\nwant %s", role, classes[i], door, got, want)
				}
			}
		}
	}
}

func TestOfficialClientsRunAGatedScriptOverHTTP(t *testing.T) {
	for name, program := range map[string]func(*testing.T) []string{
		"TypeScript": func(t *testing.T) []string { return []string{"node", filepath.Join(programs.Peers(t), "client.js")} },
		"Python": func(t *testing.T) []string {
			script, _ := filepath.Abs("../../testdata/programs/client.py")
			return []string{programs.Python(t, "mcp"), script}
		},
	} {
		t.Run(name, func(t *testing.T) {
			argv, s := program(t), newSite(t, roles+"\nservers: {m: {command: mock, env: {MOCK_MODE: plain, MOCK_LEDGER: ledger}}}")
			v := s.listen()
			c := s.startClient(exec.Command(argv[0], argv[1], v.url+"/mcp", s.token("operator")))
			paused := c.report(host.AwaitingApproval, "execute_python", object{"code": `call_tool("mcp:m:send", {"to": "a"})["id"]`})
			contains(t, v.send(s.token("reviewer"), "POST", "/v1/actions/"+paused.Action.ID+"/approve", object{"digest": paused.Action.Digest}), "decided")
			done := c.report(host.Completed, "get_run", object{"run_id": paused.RunID, "wait_seconds": 30})
			if len(c.Tools) != 5 || string(done.Result) != "1" || strings.Count(s.read("ledger"), "send") != 1 {
				t.Errorf("%v, %s, %q", c.Tools, done.Result, s.read("ledger"))
			}
		})
	}
}

func TestTLSAndAGracefulStopWithSpans(t *testing.T) {
	var mu sync.Mutex
	traces, names := map[string]bool{}, ""
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var batch collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		_ = proto.Unmarshal(body, &batch)
		mu.Lock()
		defer mu.Unlock()
		for _, span := range batch.ResourceSpans[0].ScopeSpans[0].Spans {
			traces[string(span.TraceId)], names = true, names+fmt.Sprintf("%s/%v ", span.Name, len(span.ParentSpanId) > 0)
		}
	}))
	defer sink.Close()
	borrowed := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer borrowed.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(borrowed.TLS.Certificates[0].PrivateKey)
	s := newSite(t, roles+"\nserve: {tls: {cert: cert.pem, key: key.pem}}\nservers: {m: {command: mock, env: {MOCK_MODE: plain}, trust_annotations: true}}")
	s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: borrowed.Certificate().Raw})))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	v := s.listen("OTEL_EXPORTER_OTLP_ENDPOINT=" + sink.URL)
	v.url, v.client = strings.Replace(v.url, "http", "https", 1), borrowed.Client()

	token, answer := s.token("operator"), make(chan string)
	go func() {
		answer <- v.send(token, "POST", "/v1/runs", object{"code": "import time\ncall_tool('mcp:m:echo', {'a': 1})\ntime.sleep(300)"})
	}()
	eventually(t, "the call is logged", func() bool { return strings.Contains(s.read("log"), `"level":"request","msg":"call"`) })
	s.check(v.stop())
	contains(t, <-answer, `"status":"running"`)
	contains(t, s.read("log"), `"level":"lifecycle","msg":"run"`, `"arguments":"{\"a\":1}"`, `"route":"POST /v1/runs"`)
	mu.Lock()
	defer mu.Unlock()
	if len(traces) != 1 || names != "call/true run/false " {
		t.Errorf("%d traces, with the spans %s", len(traces), names)
	}
}
