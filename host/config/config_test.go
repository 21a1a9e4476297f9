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

	"golang.org/x/text/encoding/unicode"

	"github.com/drawbridge/drawbridge/testdata/programs"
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
		server + "    tools: {t: {class: readonly}}":                                       `:4: servers.a.tools.t.class: unknown class "readonly"; did you mean "read_only"?`,
		server + "    trust_annotation: true":                                              `:4: servers.a: unknown key "trust_annotation"; did you mean "trust_annotations"?`,
		server + "    trust_annotations: maybe":                                            `"maybe" is not true or false`,
		server + "    allow:":                                                              ":4: servers.a.allow: has no value",
		server + "    deny: edit_*":                                                        "must be a list",
		server + "    deny: []\n    deny: [a]":                                             `line 5: mapping key "deny" already defined`,
		server + "    tls: {ca: a.pem}":                                                    "go with url",
		"servers: {a: {url: u, cwd: elsewhere}}":                                           "go with command",
		"servers: {a: {url: u, tls: {key: k}}}":                                            "key goes with cert",
		server + "    url: http://a":                                                       ":2: servers.a: give either command or url",
		server + "    tools: {t: {idempotent: {}}}":                                        "name one place",
		server + "    tools: {t: {idempotent: }}":                                          "has no value",
		server + "    tools: {t: {queryable: {tool: q}}}":                                  "tool and happened are required",
		server + "    args: [${T}]":                                                        "put quotes around",
		server + "---\nlimits: {}":                                                         "second document",
		"servers:\n\ta: {}":                                                                "not tabs",
		`servers: {"a:b": {command: x}}`:                                                   `cannot hold ":"`,
		"servers: {a: {url: u, headers: {Idempotency-Key: k}}}":                            "twice",
		"limits: {cpu: 10}":                                                                "with its unit",
		"limits: {cpu: 0s}":                                                                "above zero",
		"limits: {tool_calls: 1.5}":                                                        "whole number",
		`limits: {memory: "1,5GiB"}`:                                                       "not a size",
		"limits: {memory: 8GiB}":                                                           "at most 4.0 GiB",
		"identities: {a: {roles: [opertor]}}":                                              `did you mean "operator"?`,
		"identities: {a: {roles: [admin], servers: [x]}}":                                  `unknown server "x"`,
		"identities: {a: {roles: [admin], manager: a}}":                                    "leads back to a",
		"state: mysql://db/x":                                                              "or a postgres:// URL",
		server + "cli: {a: {tools: {}}}":                                                   "cli has a source of this name too",
		"gateways: {g: {inventory: u}}\nhttp: {g.x: {}}":                                   "could be that of a plugin",
		"cli: {a: {tools: {t: {command: ls -l, description: d}}}}":                         "must be a list",
		"http: {a: {tools: {t: {url: u}}}}":                                                "description is required",
		"http: {a: {tools: {t: {input_schema: &s {a: *s}}}}}":                              "must be a JSON Schema",
		"servers: {a: {url: u, oauth: {client_secret: s}}}":                                "client_secret goes with client_id",
		"servers: {a: {url: u, oauth: {token_url: u, shared: true}}}":                      "token_url alone means client credentials",
		"servers: {a: {url: u, oauth: {token_url: u, client_id: c, exchange: true}}}":      "needs serve.oidc",
		"servers: {a: {url: u, oauth: {authorization_url: u}}}":                            "needs token_url and client_id",
		"gateways: {a: {inventory: u, oauth: {shared: true}}}":                             "for servers and openapi alone",
		"servers: {a: {url: u, oauth: {token_url: u}}}":                                    "token_url, client_id and client_secret",
		"servers: {a: {url: u, transport: see}}":                                           `did you mean "sse"`,
		"state:\u00a0x\nlimits: {}":                                                        "no-break spaces",
		"policy:\n- {name: a, then: deny}\n- {name: b, then: deny, when: 'tool.nam == 1'}": ":3: policy item 2: when: column",
		"policy: [{name: a, then: alow}]":                                                  `did you mean "allow"`,
		"policy: [{name: a, then: approve, approvers: [led]}]":                             `unknown identity "led"`,
		"policy: [{name: a, then: deny, tools: [refund]}]":                                 "not a tool's full name",
		"servers: {a: {url: u, allow_addresses: [localhost]}}":                             "is not loopback, private",
		"secrets: {key_file: .drawbridge/key}":                                             "outside the state folder",
		"servers: {a: {command: Caf\xe9}}":                                                 "save it as UTF-8",
		"secrets: {redact: ['a*']}":                                                        "matches empty text",
		"serve: {url: 'https://a/b'}":                                                      "no path",
		"tenants: {acme: {}}\nidentities: {a: {roles: [admin], tenant: acne}}":             `did you mean "acme"`,
		"just text": "keys and values",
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
		r, err := c.Resolve(nil)
		b := r.Servers["b"]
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
	if _, err := c.Resolve(nil); err == nil || !strings.Contains(err.Error(), "c.yaml:3: servers.remote.url: the environment variable T is not set") {
		t.Errorf("unset: %v", err)
	}
	resolve := func(host, secret string) Resolved {
		t.Setenv("T", host)
		t.Setenv("KEY", secret)
		t.Setenv("DRAWBRIDGE_SECRET_MY_CRM", secret+"!")
		r, err := c.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	r := resolve("staging", "${first}")
	local, remote := r.Servers["local"], r.Servers["remote"]
	const want = "[--at=staging pa$word ${T}] map[A:staging API_KEY:${first}] https://staging/mcp map[Authorization:Bearer ${first}! X-Team:staging]"
	if got := strings.TrimSpace(fmt.Sprintln(local.Args, local.Env, remote.URL, remote.Headers)); got != want {
		t.Errorf("got %s", got)
	}
	if !slices.Contains(r.Secrets, "${first}") || !slices.Contains(r.Secrets, "${first}!") {
		t.Errorf("secrets: %q", r.Secrets)
	}
	for at, destination := range r.Destinations {
		if resolve("staging", "rotated").Destinations[at] != destination || resolve("production", "${first}").Destinations[at] == destination {
			t.Errorf("%s: the destination must follow the host, and not the secret", at)
		}
	}
}

func TestASecretURLIsStillADestination(t *testing.T) {
	c, destinations := load(t, `servers: {a: {url: "${secret:url}"}}`), map[string]bool{}
	for _, address := range []string{"https://staging/mcp?token=1", "https://staging/mcp?token=2", "https://production/mcp?token=1"} {
		t.Setenv("DRAWBRIDGE_SECRET_URL", address)
		r, _ := c.Resolve(nil)
		destinations[r.Destinations["servers.a"]] = true
	}
	if len(destinations) != 2 {
		t.Errorf("%d destinations, want one for each host", len(destinations))
	}
}

func TestALinkToTheFolderIsTheSameDestination(t *testing.T) {
	path, link := file(t, "c.yaml", "servers: {a: {command: x}}"), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		programs.Missing(t, "%v", err)
	}
	destination := func(path string) string {
		c, _ := Load(path)
		r, _ := c.Resolve(nil)
		return r.Destinations["servers.a"]
	}
	if direct := destination(path); direct == "" || destination(filepath.Join(link, "c.yaml")) != direct {
		t.Error("the link is another destination")
	}
}

func TestASchemaKeepsItsOrderAndDigits(t *testing.T) {
	c := load(t, `cli: {a: {tools: {t: {command: [x], description: d, input_schema:
  {properties: {z: &n {maximum: 123456789012345678901234567890}, a: *n, 5: {default: 2030-01-31, enum: [~, True, 0x10, "1"]}}}}}}}`)
	const want = `{"properties":{"z":{"maximum":123456789012345678901234567890},"a":{"maximum":123456789012345678901234567890},` +
		`"5":{"default":"2030-01-31","enum":[null,true,16,"1"]}}}`
	if got := string(c.CLI["a"].Tools["t"].InputSchema); got != want {
		t.Errorf("got %s", got)
	}
}

func TestFaultsInOverlays(t *testing.T) {
	for text, want := range map[string]string{
		"- tool: mcp:a:b\n  note: x": `o.yaml:2: item 1: unknown key "note"; did you mean "notes"?`,
		"- id: a\n- id: a":           "o.yaml:2: an earlier document",
		"- notes: x":                 "o.yaml:1: give either tool",
		"- tool: send":               "not a tool's full name",
		"tool: mcp:a:b":              `start each item with "- "`,
	} {
		if _, err := (Config{Knowledge: Knowledge{Overlays: []string{file(t, "o.yaml", text)}}}).ReadKnowledge(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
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
			t.Run(filepath.Base(page), func(t *testing.T) {
				if !strings.HasPrefix(example[1], "- ") {
					load(t, example[1])
				} else if _, err := (Config{Knowledge: Knowledge{Overlays: []string{file(t, "o.yaml", example[1])}}}).ReadKnowledge(); err != nil {
					t.Error(err)
				}
			})
		}
	}
	if found == 0 {
		t.Error("the docs have no example")
	}
}
