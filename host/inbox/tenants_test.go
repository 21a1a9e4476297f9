package inbox_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/httpserver"
	"github.com/drawbridge/drawbridge/host/inbox"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

// Every name that belongs to the other tenant has the word "zebra".
func TestOneTenantFindsNoNameOfAnother(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"skills/zebra-skill/SKILL.md": "---\nname: [\n---\n",
		"overlays/zebra.yaml":         "- tool: mcp:zebra-erp:zebra_gone\n  notes: zebra notes\n",
	} {
		if os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700) != nil || os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	f := startWith(t, `  zebra-bot: {roles: [operator], tenant: zebra, profile: zebra-batch}
  watcher: {roles: [reviewer]}`, strings.NewReplacer("DIR", dir, "URL", mock.New().Listen(t)).Replace(`  zebra-erp: {url: URL, trust_annotations: true, allow_addresses: [loopback]}
tenants: {zebra: {servers: [zebra-erp]}, acme: {servers: [crm]}, zenith: {}}
profiles: {zebra-batch: {cpu: 1m}}
secrets: {key_file: DIR/key}
knowledge: {overlays: [DIR/overlays], skills: [DIR/skills]}
policy:
  - {name: zebra refunds, tools: ["mcp:zebra-erp:send", "mcp:zebra-erp:zebra_missing"], then: approve}
  - {name: zebra only, when: 'caller.tenant == "zebra"', then: approve, tools: ["mcp:*:create"]}`))
	f.check(f.host.SetSecret(t.Context(), "zebra-key", "a value that is long enough"))
	theirs := f.run("zebra-bot", "zebra work", `call_tool("mcp:zebra-erp:echo", {"zebra": 1}); call_tool("mcp:zebra-erp:send", {"to": "zebra"})`)
	ours := f.pause("", plan(2))
	f.contains(f.client().signedInBy(f.link("", "/")).want(200, "Servers", "GET /servers", nil), "zebra_missing", "zebra-skill")

	check := func(request, body string) {
		t.Helper()
		if leak := regexp.MustCompile(`.{0,80}zebra.{0,80}`).FindString(body); leak != "" {
			t.Errorf("%s shows %s", request, leak)
		}
	}
	requestsFor := func(pattern string) (requests []string) {
		for _, action := range []*actions.Preview{ours, theirs.Action} {
			id := action.ID
			if strings.Contains(pattern, "/runs/") {
				id = action.RunID
			}
			fill := strings.NewReplacer("{id}", id, "{row}", "1", "{$}", "", "{id...}", "mcp:erp:send", "{path...}", "a", "/search", "/search?query=send")
			requests = append(requests, fill.Replace(pattern))
		}
		return requests
	}
	for _, who := range []string{"admin", "watcher"} {
		c := f.withToken(who)
		pages := []string{"GET /?view=history", "GET /limits?profile=none"}
		for pattern := range inbox.Private() {
			if strings.HasPrefix(pattern, "GET") {
				pages = append(pages, requestsFor(pattern)...)
			}
		}
		for _, request := range pages {
			_, body := c.do(request, nil) //nolint:bodyclose // do has
			check(request, body)
		}

		token, _, err := f.host.CreateToken(t.Context(), who, "", time.Hour)
		f.check(err)
		for _, route := range httpserver.New(f.host, httpserver.Options{}).Routes() {
			for _, path := range requestsFor(route.Path) {
				request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, f.url+path, nil)
				f.check(err)
				request.Header.Set("Authorization", "Bearer "+token)
				response, err := http.DefaultClient.Do(request)
				f.check(err)
				body, _ := io.ReadAll(response.Body)
				response.Body.Close()
				check(path, string(body))
				if path == "/metrics" && response.StatusCode != http.StatusForbidden {
					t.Errorf("%s gets %d for the metrics, which count every tenant's work", who, response.StatusCode)
				}
			}
		}
	}
}
