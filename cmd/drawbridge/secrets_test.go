//go:build unix

package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

const canary = "canary-7f3a9c51e2"

func (s *site) setSecret(name, value string) {
	s.Helper()
	cmd := s.command("secrets", "set", name)
	cmd.Stdin = strings.NewReader(value + "\r\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("%v: %s", err, out)
	}
}

func TestACanaryAppearsNowhere(t *testing.T) {
	s := newSite(t, `secrets: {key_file: keys/key, redact: ['ACCT-\d{6}']}
identities: {agent: {roles: [admin]}, lead: {roles: [reviewer]}}
servers:
  m: {command: mock, env: {MOCK_MODE: plain, KEY: "${secret:m}", ACCOUNT: ACCT-123456}, trust_annotations: true}
  broken: {command: mock, env: {MOCK_MODE: keyless, KEY: "${secret:m}"}}
  other: {command: mock, env: {MOCK_MODE: plain}, trust_annotations: true}`)
	contains(t, string(s.run(1, "check", "--json")), "drawbridge secrets set m")
	s.setSecret("m", canary)
	v, agent := s.listen(), s.token("agent")
	seen := v.send(agent, "POST", "/v1/runs", object{"code": `
key = {"key": "$KEY"}
print(call_tools([("mcp:m:get", key), ("mcp:m:get", key | {"fail": True}), ("mcp:broken:echo", {}), ("mcp:m:get", {"key": "$ACCOUNT"})]))
print("other has", call_tool("mcp:other:get", key)["value"], search_tools("careless"))
print(call_tools([("mcp:m:careless", key), ("mcp:m:careless", key | {"fail": True})]))
call_tool("mcp:m:send", {"to": "die"})`})
	var report host.Report
	s.check(json.Unmarshal([]byte(seen), &report))
	contains(t, report.Stdout, "{'value': '[REDACTED-BY-DRAWBRIDGE:secret]'}", "refused: [REDACTED", "API key [REDACTED", "DRAWBRIDGE:pattern]", "other has None", "Uses [REDACTED")
	s.run(0, "actions", "approve", report.Action.ID, "--digest", report.Action.Digest, "--keep-going")
	seen += v.send(agent, "GET", "/v1/runs/"+report.RunID+"?wait_seconds=30", nil)
	contains(t, seen, "awaiting_resolution", "starting with [REDACTED")
	contains(t, string(decoded[actions.Preview](s, 0, "actions", "show", report.Action.ID).Rows[0].Receipt.Result), "REDACTED")
	for _, args := range [][]string{{"check"}, {"tools"}, {"tools", "show", "mcp:m:careless"}, {"actions", "show", report.Action.ID}, {"audit", "export"}, {"secrets", "list"}, {"tokens", "list"}} {
		out, _ := s.command(args...).CombinedOutput()
		seen += string(out)
	}
	s.write("seen", seen+v.send(agent, "GET", "/metrics", nil))

	// The host is still up, so its write-ahead log is searched too.
	s.check(filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		for _, secret := range []string{canary, base64.RawStdEncoding.EncodeToString([]byte(canary)), agent} {
			if bytes.Contains(data, []byte(secret)) {
				t.Errorf("%s holds %s", path, secret)
			}
		}
		return err
	}))

	s.setSecret("m", "another value")
	eventually(t, "the host takes the new value", func() bool { return strings.Contains(s.read("log"), "reloaded") })
	s.check(os.Remove(filepath.Join(s.dir, "keys", "key")))
	contains(t, string(s.run(2, "tools", "--json")), "the key of the secret store cannot be read")
	s.run(0, "secrets", "remove", "m")
	s.run(1, "secrets", "remove", "m")
}

func TestSecretsFromVault(t *testing.T) {
	vault := programs.Path(t, "vault")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s := newSite(t, "")
	s.check(err)
	address := listener.Addr().String()
	listener.Close()
	t.Setenv("VAULT_TOKEN", "root-token")
	t.Setenv("VAULT_ADDR", "http://"+address)
	server := exec.CommandContext(t.Context(), vault, "server", "-dev", "-dev-no-store-token", "-dev-root-token-id=root-token", "-dev-listen-address="+address)
	s.check(server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	eventually(t, "Vault takes a secret", func() bool { return exec.Command(vault, "kv", "put", "secret/drawbridge", "crm="+canary).Run() == nil })
	s.check(exec.Command(vault, "secrets", "enable", "-path=old", "-version=1", "kv").Run())
	s.check(exec.Command(vault, "kv", "put", "old/drawbridge", "crm="+canary).Run())

	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `[%v, %q]`, r.Header.Get("X-Key") == canary && r.Header.Get("X-Vault-Token") == "", r.Header.Get("X-Key"))
	}))
	defer api.Close()
	configure := func(path, name string) {
		s.write("drawbridge.yaml", fmt.Sprintf(`secrets: {vault: {url: "${VAULT_ADDR}/v1/%s", token: "${VAULT_TOKEN}", allow_addresses: [loopback]}}
http: {crm: {allow_addresses: [loopback], headers: {X-Key: "${secret:%s}"}, tools: {t: {url: %q, description: d, class: read_only}}}}`, path, name, api.URL))
	}
	for _, path := range []string{"secret/data/drawbridge", "old/drawbridge"} {
		configure(path, "crm")
		contains(t, string(s.script(0, `str(call_tool("http:crm:t"))`).Result), "[True, '[REDACTED")
	}
	configure("secret/data/drawbridge", "absent")
	contains(t, string(s.run(1, "check", "--json")), "has no field absent")
	t.Setenv("VAULT_TOKEN", "wrong-token")
	contains(t, string(s.run(1, "check", "--json")), "403")
}

// The recipe's proxy is played by a loopback server, which answers every URL itself.
func TestTheRecipeInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../docs/operations.md")
	s := newSite(t, regexp.MustCompile("(?s)## A recipe.*?```yaml\n(.*?)```").FindStringSubmatch(string(page))[1])
	s.check(err)
	programs.Path(t, "mcp-server-fetch")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("drawbridge:"+canary)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
		}
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, "# news of ", r.Host)
	}))
	defer proxy.Close()
	t.Setenv("PROXY_HOST", proxy.Listener.Addr().String())
	t.Setenv("PATH", filepath.Join(programs.Peers(t), "node_modules", ".bin")+":"+os.Getenv("PATH"))
	s.write("notes/.keep", "")
	s.setSecret("proxy", canary)
	s.run(0, "check")

	v, agent := s.listen(), s.token("researcher")
	var report host.Report
	s.check(json.Unmarshal([]byte(v.send(agent, "POST", "/v1/runs", object{"code": `
page = call_tool("mcp:web:fetch", {"url": "http://docs.example.com/news"})
call_tool("mcp:files:write_file", {"path": "news.txt", "content": page})`})), &report))
	if report.Status != host.AwaitingApproval || report.Action.Rows[0].Tool != "mcp:files:write_file" {
		t.Fatalf("%+v %+v", report, report.Error)
	}
	contains(t, v.send(s.token("editor"), "POST", "/v1/actions/"+report.Action.ID+"/approve", object{"digest": report.Action.Digest}), "decided")
	contains(t, v.send(agent, "GET", "/v1/runs/"+report.RunID+"?wait_seconds=30", nil), "completed")
	contains(t, s.read("notes/news.txt"), "news of docs.example.com")
	contains(t, string(s.run(0, "check", "--as", "researcher", "--tool", "mcp:web:fetch", "--arguments", `{"url": "http://else.example.com/"}`)), "does not apply", "Gated")
	contains(t, string(s.run(0, "audit", "verify")), "The chain is whole")
}
