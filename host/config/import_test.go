package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.yaml.in/yaml/v3"
)

// wantImport compares a file's servers with some YAML, in which PROJECT is the folder that the name starts at.
func wantImport(t *testing.T, name, text, servers string, notes ...string) Imported {
	t.Helper()
	path := file(t, name, text)
	project := strings.TrimSuffix(path, string(os.PathSeparator)+filepath.FromSlash(name))
	got, err := Import(path)
	if err != nil {
		t.Fatal(err)
	}
	written, err := yaml.Marshal(Config{Servers: got.Servers})
	if err != nil {
		t.Fatal(err)
	}
	want := load(t, "servers:"+strings.ReplaceAll(servers, "PROJECT", project)).Servers
	if diff := cmp.Diff(want, load(t, string(written)).Servers, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(notes, got.Notes); diff != "" {
		t.Errorf("notes (-want +got):\n%s", diff)
	}
	return got
}

func TestImportFromVSCode(t *testing.T) {
	wantImport(t, ".vscode/mcp.json", "\ufeff"+`{"inputs": [], "servers": { /* a comment */
		"a": {"command": "npx", "args": ["${workspaceFolder}", 8], "env": {"K": "${input:key}", "H": "${env:HOME}"},},
		"b": {"type": "sse", "url": "http://crm.example.com//mcp"}, // another
		"c": {"type": "stdio", "command": "./run", "cwd": "tools"},
		"off": {"command": "x", "disabled": true}}}`, `
  a: {command: npx, args: ['PROJECT', "8"], env: {K: "${secret:key}", H: "${HOME}"}, cwd: 'PROJECT'}
  b: {url: "http://crm.example.com//mcp", transport: sse}
  c: {command: 'PROJECT/tools/run', cwd: 'PROJECT/tools'}`,
		"a: the editor asked for a value; give it with: drawbridge secrets set key", "off was left out: it is disabled")
}

func TestImportFromClaudeCode(t *testing.T) {
	got := wantImport(t, ".claude.json", `{"history": "`+strings.Repeat("long ", 300_000)+`",
		"mcpServers": {"api": {"type": "http", "url": "${API_BASE:-http://localhost:3001}/mcp"}},
		"projects": {
			"/src/shop": {"mcpServers": {"api": {"command": "x"}, "db": {"command": "y"}, "old": {"command": "z"}},
				"disabledMcpServers": ["old"]},
			"/src/none": {"mcpServers": {}}}}`, `
  api: {url: "${API_BASE:-http://localhost:3001}/mcp", allow_addresses: [loopback]}
  api-shop: {command: x, cwd: /src/shop}
  db: {command: "y", cwd: /src/shop}`,
		"api is named api-shop here", "old was left out: it is disabled")

	for value, want := range map[string]string{"": "http://localhost:3001/mcp", "https://a": "https://a/mcp"} {
		t.Setenv("API_BASE", value)
		r, err := Config{Servers: got.Servers}.Resolve(nil)
		if err != nil || r.Servers["api"].URL != want {
			t.Errorf("with %q, the url is %q, %v", value, r.Servers["api"].URL, err)
		}
	}
}

func TestImportFromGemini(t *testing.T) {
	wantImport(t, "settings.json", `{"mcp": {"excluded": ["old"]}, "mcpServers": {
		"a": {"command": "x", "env": {"API_KEY": "$MY_KEY", "AT": "$HOME/a ${B}"}, "excludeTools": ["drop"]},
		"b": {"httpUrl": "https://b.example.com/v1", "includeTools": ["find"], "trust": true},
		"c": {"url": "https://c.example.com/events", "includeTools": []},
		"old": {"command": "x"}}}`, `
  a: {command: x, env: {API_KEY: "${MY_KEY}", AT: "${HOME}/a ${B}"}, deny: [drop]}
  b: {url: "https://b.example.com/v1", allow: [find]}
  c: {url: "https://c.example.com/events", transport: sse, deny: ["*"]}`,
		`b: "trust" has no counterpart, and was left out`, "old was left out: it is disabled")
}

func TestImportFromCodex(t *testing.T) {
	wantImport(t, "config.toml", `model = "any"
[mcp_servers.a]
command = "x"
args = ["${LITERAL}"]
env_vars = ["REGION"]
disabled_tools = ["drop"]
startup_timeout_sec = 1.5
[mcp_servers.a.env]
PORT = 8080
[mcp_servers.b]
url = "https://b.example.com/mcp"
bearer_token_env_var = "B_TOKEN"
http_headers = { X-Team = "a" }
env_http_headers = { X-User = "USER" }
enabled_tools = ["find"]
[mcp_servers.old]
command = "x"
enabled = false`, `
  a: {command: x, args: ["$${LITERAL}"], env: {PORT: "8080", REGION: "${REGION:-}"}, deny: [drop], start_timeout: 1.5s}
  b:
    url: https://b.example.com/mcp
    headers: {Authorization: "Bearer ${B_TOKEN}", X-Team: a, X-User: "${USER}"}
    allow: [find]`,
		"old was left out: it is disabled")
}

func TestOneOddEntryDoesNotStopAnImport(t *testing.T) {
	wantImport(t, "m.json", `{"mcpServers": {
		"//": "a comment", "text": {"command": "x", "args": "y"}, "empty": {}, "socket": {"url": "ws://a"},
		"asks": {"command": "${command:pick}"}, "a:b": {"command": " x "}}}`, `
  a-b: {command: x}`,
		"// was left out: it is not keys and values", "text was left out: args has the wrong type (string)",
		"empty was left out: give either command or url",
		"socket was left out: its url must start with http:// or https://",
		"asks was left out: the variable ${command…} has no counterpart", "a:b is named a-b here")
}

func TestImportTakesOutCredentials(t *testing.T) {
	generated := strings.Repeat("a1B2", 8)
	got := wantImport(t, "m.json", `{"mcpServers": {
		"d": {"url": "https://d.example.com/`+generated+`/mcp", "headers": {"Authorization": "Basic value-9"}},
		"a": {"command": "x", "env": {"API_TOKEN": "value-1", "MAX_TOKENS": "100000", "PASSWORD": "tiny",
			"DATABASE": "postgres://app:value-2@db/x"}},
		"b": {"url": "https://b.example.com/mcp?team=ops&api_key=value-3",
			"headers": {"Authorization": "Bearer value-4"}},
		"c": {"command": "x", "env": {"AUTH": "Bearer value-5"}, "args": ["--header", "Authorization:${AUTH}",
			"--api-key", "value-6", "--token=value-7", "-e", "SECRET=value-8", "--port", "100000"]}}}`, `
  a:
    command: x
    env: {API_TOKEN: "${secret:a.API_TOKEN}", MAX_TOKENS: "100000", PASSWORD: tiny,
      DATABASE: "postgres://app:${secret:a.DATABASE}@db/x"}
  b:
    url: https://b.example.com/mcp?team=ops&api_key=${secret:b.url}
    headers: {Authorization: "Bearer ${secret:b.Authorization}"}
  d: {url: "https://d.example.com/${secret:d.url}/mcp", headers: {Authorization: "Basic ${secret:d.Authorization}"}}
  c:
    command: x
    env: {AUTH: "Bearer ${secret:c.AUTH}"}
    args: [--header, "Authorization:$${AUTH}", --api-key, "${secret:c.api-key}", "--token=${secret:c.token}",
      -e, "SECRET=${secret:c.SECRET}", --port, "100000"]`,
		"a: a value in PASSWORD is too short for the secret store, and stays in the config")
	want := map[string]string{
		"a.API_TOKEN": "value-1", "a.DATABASE": "value-2", "b.url": "value-3", "b.Authorization": "value-4",
		"c.AUTH": "value-5", "c.api-key": "value-6", "c.token": "value-7", "c.SECRET": "value-8",
		"d.url": generated, "d.Authorization": "value-9",
	}
	if diff := cmp.Diff(want, got.Secrets); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAFileThatCannotBeImportedSaysWhy(t *testing.T) {
	for _, tt := range []struct{ name, text, want string }{
		{"m.json", "{\"mcpServers\": {\n\"a\": {\"command\": \"Caf\xe9\"}}}", "m.json: line 2 is not UTF-8"},
		{"m.toml", "[mcp_servers.a]\ncommand = \"Caf\xe9\"", "m.toml: line 2 is not UTF-8"},
		{"m.json", "{\n\"mcpServers\": {\"a\" 1}}", "m.json: line 2"},
		{"m.toml", "[mcp_servers.a]\ncommand = x", "m.toml: line 2"},
		{"m.json", `{"mcpServers": {"a": {"args": "x"}}}`, "a was left out: args has the wrong type"},
		{"m.json", `{"mcpServers": {}}`, "no enabled server"},
		{"m.json", `[]`, "no enabled server"},
	} {
		if _, err := Import(file(t, tt.name, tt.text)); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: %v", tt.text, err)
		}
	}
}
