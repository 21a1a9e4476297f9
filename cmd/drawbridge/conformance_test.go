package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/testdata/programs"
)

// serverScenarios are run against `drawbridge serve --http`.
var serverScenarios = []string{"server-initialize", "ping", "tools-list", "dns-rebinding-protection"}

// clientScenarios have the script that makes `drawbridge run` play its part in each.
var clientScenarios = map[string]string{
	"initialize":                    `search_tools("anything")`,
	"tools_call":                    `assert "8" in call_tool("mcp:peer:add_numbers", {"a": 5, "b": 3})`,
	"sse-retry":                     `call_tool("mcp:peer:test_reconnection")`,
	"auth/client-credentials-basic": `call_tool("mcp:peer:test-tool")`,
}

// inapplicable says why each other scenario is not run, by a pattern of its name.
var inapplicable = map[string]string{
	"tools-call-*":           "it calls a tool of the suite's own design, and Drawbridge has only its five",
	"json-schema-2020-12":    "it looks for a tool of the suite's own design",
	"server-sse-*":           "it needs a session and streams, and each request stands alone and is answered in JSON",
	"elicitation-*-defaults": "the server lacks the suite's own tool, and the client offers no elicitation",
	"elicitation-*-enums":    "it calls a tool of the suite's own design",
	"logging-set-level":      "the logging capability is not offered",
	"completion-complete":    "the completions capability is not offered",
	"resources-*":            "the resources capability is not offered",
	"prompts-*":              "the prompts capability is not offered",
	"auth/*": "the only grant is client credentials with a secret, at a token URL that the owner names: " +
		"there is no discovery, registration, browser, signed assertion or token exchange",
}

func conformance(t *testing.T, args ...string) string {
	t.Helper()
	suite := filepath.Join(programs.Peers(t), "node_modules/@modelcontextprotocol/conformance/dist/index.js")
	cmd := exec.Command(programs.Node(t, 22), append([]string{suite}, args...)...)
	cmd.Dir = t.TempDir()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

var allPassed = regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed, 0 warnings`)

func wantPassed(t *testing.T, output string) {
	t.Helper()
	if !allPassed.MatchString(output) {
		t.Error(output)
	}
}

func TestConformanceScenariosAreAllAccountedFor(t *testing.T) {
	listed := regexp.MustCompile(`(?m)^  - (\S+)`).FindAllStringSubmatch(conformance(t, "list"), -1)
	if len(listed) == 0 {
		t.Fatal("the suite lists no scenario")
	}
	for _, match := range listed {
		name := match[1]
		isKnown := slices.Contains(serverScenarios, name) || clientScenarios[name] != ""
		for pattern := range inapplicable {
			matches, _ := path.Match(pattern, name)
			isKnown = isKnown || matches
		}
		if !isKnown {
			t.Errorf("%s is neither run nor listed as inapplicable", name)
		}
	}
}

func TestConformanceAsAServer(t *testing.T) {
	s := newSite(t, "")
	token := s.token("agent")
	target, err := url.Parse(s.listen().url)
	s.check(err)
	// The suite cannot send a token. The proxy adds one, and leaves Host and Origin as they came.
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}})
	defer proxy.Close()
	for _, scenario := range serverScenarios {
		t.Run(scenario, func(t *testing.T) {
			wantPassed(t, conformance(t, "server", "--url", proxy.URL+"/mcp", "--scenario", scenario))
		})
	}
}

func TestConformanceAsAClient(t *testing.T) {
	newSite(t, "").script(0, "1") // so that no scenario waits for the interpreter
	for scenario := range clientScenarios {
		t.Run(scenario, func(t *testing.T) {
			wantPassed(t, conformance(t, "client", "--command", "conformance-client", "--scenario", scenario))
		})
	}
}

// conformanceClient is the program that the suite starts, with its server's URL. It does what an owner would: it
// writes a config in the present folder, and runs a script.
func conformanceClient() {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	address := os.Args[1]
	server := map[string]any{"url": address, "allow_addresses": []string{"loopback"}}
	var given struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	if json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given) == nil && given.Secret != "" {
		tokenURL, err := tokenURLOf(address)
		must(err)
		server["oauth"] = map[string]string{"token_url": tokenURL, "client_id": given.ID, "client_secret": given.Secret}
	}
	config, err := json.Marshal(map[string]any{
		"state":   "state",
		"servers": map[string]any{"peer": server},
		"policy":  []any{map[string]any{"name": "all", "tools": []string{"*"}, "then": "allow"}},
	})
	must(err)
	must(os.WriteFile("drawbridge.yaml", config, 0o600))
	must(os.WriteFile("script.py", []byte(clientScenarios[os.Getenv("MCP_CONFORMANCE_SCENARIO")]), 0o600))
	run := exec.Command("drawbridge", "run", "script.py")
	run.Stdout, run.Stderr = os.Stdout, os.Stderr
	must(run.Run())
}

// tokenURLOf looks up what an owner would find in a server's documentation.
func tokenURLOf(address string) (string, error) {
	var metadata struct {
		Issuers  []string `json:"authorization_servers"`
		TokenURL string   `json:"token_endpoint"`
	}
	read := func(url string) error {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return json.NewDecoder(response.Body).Decode(&metadata)
	}
	err := read(strings.TrimSuffix(address, "/mcp") + "/.well-known/oauth-protected-resource/mcp")
	if err != nil || len(metadata.Issuers) == 0 {
		return "", fmt.Errorf("the server names no issuer: %w", err)
	}
	err = read(metadata.Issuers[0] + "/.well-known/oauth-authorization-server")
	return metadata.TokenURL, err
}
