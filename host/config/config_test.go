package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func file(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) Config {
	t.Helper()
	c, err := Load(file(t, "c.yaml", text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	const server = "servers:\n  a:\n    command: x\n"
	for text, want := range map[string]string{
		"\nservres: {}": `:2: unknown key "servres"; did you mean "servers"?`,
		server + "    tools: {t: {class: readonly}}":            `:4: servers.a.tools.t.class: unknown class "readonly"; did you mean "read_only"?`,
		server + "    trust_annotation: true":                   `:4: servers.a: unknown key "trust_annotation"; did you mean "trust_annotations"?`,
		server + "    trust_annotations: maybe":                 `"maybe" is not true or false`,
		server + "    allow:":                                   ":4: servers.a.allow: has no value",
		server + "    deny: edit_*":                             "must be a list",
		server + "    deny: []\n    deny: [a]":                  `line 5: mapping key "deny" already defined`,
		server + "    url: http://a":                            ":2: servers.a: give either command or url",
		server + "    tools: {t: {idempotent: {}}}":             "name one place",
		server + "    tools: {t: {idempotent: }}":               "has no value",
		server + "    tools: {t: {queryable: {tool: q}}}":       "tool and happened are required",
		server + "    args: [${T}]":                             "put quotes around",
		server + "---\nlimits: {}":                              "second document",
		"servers:\n\ta: {}":                                     "not tabs",
		`servers: {"a:b": {command: x}}`:                        `cannot hold ":"`,
		"servers: {a: {url: u, headers: {Idempotency-Key: k}}}": "twice",
		"limits: {cpu: 10}":                                     "with its unit",
		"limits: {cpu: 0s}":                                     "above zero",
		"limits: {tool_calls: 1.5}":                             "whole number",
		`limits: {memory: "1,5GiB"}`:                            "not a size",
		"limits: {memory: 8GiB}":                                "at most 4.0 GiB",
		"identities: {a: {roles: [opertor]}}":                   `did you mean "operator"?`,
		"identities: {a: {roles: [admin], servers: [x]}}":       `unknown server "x"`,
		"identities: {a: {roles: [admin], manager: a}}":         "leads back to a",
		"state: postgres://db/x":                                "SQLite only",
		"just text":                                             "keys and values",
	} {
		if _, err := Load(file(t, "c.yaml", text)); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const text = "servers:\n  a: &shared {command: x, args: [--port, 8080], deny: [é]}\n  b: {<<: *shared, cwd: sub}\nlimits: {cpu: 2s, memory: 64 MB}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), utf16, "---\n" + text + "---\n"} {
		c := load(t, saved)
		b, err := c.Resolve("b")
		got := fmt.Sprint(b.Args, b.Deny, c.Limits.CPU, int(c.Limits.Memory), c.Limits.Wall, err)
		if got != "[--port 8080] [é] 2s 64000000 10m0s <nil>" || b.Dir != filepath.Join(c.Dir, "sub") || c.State != filepath.Join(c.Dir, ".drawbridge") {
			t.Errorf("%q: %s in %s", saved, got, b.Dir)
		}
	}
}

const variables = `servers:
  local: {command: x, args: ["--at=${T}", pa$word, "$${T}"], env: {A: "${T}", API_KEY: "${KEY}"}}
  remote: {url: "https://${T}/mcp", headers: {X-Team: "${T}", Authorization: "Bearer ${secret:my-crm}"}}`

func TestVariables(t *testing.T) {
	c := load(t, variables)
	if _, err := c.Resolve("remote"); err == nil || !strings.Contains(err.Error(), "c.yaml:3: servers.remote.url: the environment variable T is not set") {
		t.Errorf("unset: %v", err)
	}
	resolve := func(host, secret string) (local, remote Resolved) {
		t.Setenv("T", host)
		t.Setenv("KEY", secret)
		t.Setenv("DRAWBRIDGE_SECRET_MY_CRM", secret)
		local, err1 := c.Resolve("local")
		remote, err2 := c.Resolve("remote")
		if err := errors.Join(err1, err2); err != nil {
			t.Fatal(err)
		}
		return local, remote
	}
	local, remote := resolve("staging", "${first}")
	const want = "[--at=staging pa$word ${T}] map[A:staging API_KEY:${first}] https://staging/mcp map[Authorization:Bearer ${first} X-Team:staging]"
	if got := strings.TrimSpace(fmt.Sprintln(local.Args, local.Env, remote.URL, remote.Headers)); got != want {
		t.Errorf("got %s", got)
	}
	if !slices.Contains(local.Secrets, "${first}") || !slices.Contains(remote.Secrets, "${first}") {
		t.Errorf("secrets: %q and %q", local.Secrets, remote.Secrets)
	}
	if l, r := resolve("staging", "rotated"); l.Destination != local.Destination || r.Destination != remote.Destination {
		t.Error("rotating a secret changes the destination")
	}
	if l, r := resolve("production", "${first}"); l.Destination == local.Destination || r.Destination == remote.Destination {
		t.Error("another host is the same destination")
	}
}

func TestASecretURLIsStillADestination(t *testing.T) {
	c, destinations := load(t, `servers: {a: {url: "${secret:url}"}}`), map[string]bool{}
	for _, address := range []string{"https://staging/mcp?token=1", "https://staging/mcp?token=2", "https://production/mcp?token=1"} {
		t.Setenv("DRAWBRIDGE_SECRET_URL", address)
		r, _ := c.Resolve("a")
		destinations[r.Destination] = true
	}
	if len(destinations) != 2 {
		t.Errorf("%d destinations, want one for each host", len(destinations))
	}
}

func TestImport(t *testing.T) {
	path := file(t, ".vscode/mcp.json", "\ufeff"+`{"inputs": [], "servers": { /* VS Code */
		"a": {"type": "stdio", "command": "npx", "args": ["${workspaceFolder}", 8], "env": {"K": "${input:key}", "H": "${env:HOME}"},},
		"b": {"type": "http", "url": "http://crm.example.com//mcp"}, // a comment
		"off": {"command": "x", "disabled": true}}}`)
	servers, notes, err := Import(path)
	want := map[string]Server{
		"a": {Command: "npx", Args: []string{filepath.Dir(filepath.Dir(path)), "8"}, Env: map[string]string{"K": "${secret:key}", "H": "${HOME}"}, Headers: map[string]string{}},
		"b": {URL: "http://crm.example.com//mcp", Env: map[string]string{}, Headers: map[string]string{}},
	}
	if diff := cmp.Diff(want, servers); diff != "" || len(notes) != 2 {
		t.Errorf("%v, notes %q\n%s", err, notes, diff)
	}
	for text, want := range map[string]string{
		"{\n\"mcpServers\": {\"a\" 1}}":                   "m.json: line 2",
		"{\"mcpServers\": {\n\"a:b\": {\"url\": \"u\"}}}": "m.json:2: servers.a:b",
		`{"mcpServers": {"a": {"args": "x"}}}`:            "m.json:1: servers.a",
		`{"mcpServers": {}}`:                              "no enabled server",
		`[]`:                                              "no enabled server",
	} {
		if _, _, err := Import(file(t, "m.json", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestLimitsAsJSON(t *testing.T) {
	limits, err := ParseLimits([]byte(`{"cpu":"2s","memory":"64MiB","tool_calls":5}`))
	if want := (Limits{CPU: 2 * time.Second, Memory: 64 << 20, ToolCalls: 5}); limits != want {
		t.Errorf("%+v, %v", limits, err)
	}
}

func TestEveryExampleInTheDocsLoads(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	found := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			found++
			t.Run(filepath.Base(page), func(t *testing.T) { load(t, example[1]) })
		}
	}
	if found == 0 {
		t.Error("the docs have no example")
	}
}
