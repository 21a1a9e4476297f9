package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// signInScenarios are those in which the client must sign in, or must give up doing so.
var signInScenarios = []string{
	"metadata-default", "metadata-var1", "metadata-var2", "metadata-var3", "basic-cimd", "pre-registration",
	"scope-from-www-authenticate", "scope-from-scopes-supported", "scope-omitted-when-undefined", "scope-step-up",
	"scope-retry-limit", "token-endpoint-auth-basic", "token-endpoint-auth-post", "token-endpoint-auth-none",
	"2025-03-26-oauth-metadata-backcompat", "2025-03-26-oauth-endpoint-fallback", "resource-mismatch",
	"offline-access-scope", "offline-access-not-supported",
}

func init() {
	for _, name := range signInScenarios {
		clientScenarios["auth/"+name] = `call_tool("mcp:peer:test-tool")`
	}
}

// inapplicable says why each other scenario is not run, by a pattern of its name.
var inapplicable = map[string]string{
	"tools-call-*":                "it calls a tool of the suite's own design, and Drawbridge has only its five",
	"json-schema-2020-12":         "it looks for a tool of the suite's own design",
	"server-sse-*":                "it needs a session and streams, and each request stands alone and is answered in JSON",
	"elicitation-*-defaults":      "the server lacks the suite's own tool, and the client offers no elicitation",
	"elicitation-*-enums":         "it calls a tool of the suite's own design",
	"logging-set-level":           "the logging capability is not offered",
	"completion-complete":         "the completions capability is not offered",
	"resources-*":                 "the resources capability is not offered",
	"prompts-*":                   "the prompts capability is not offered",
	"auth/client-credentials-jwt": "it is an extension, and a client proves itself only by a secret",
	"auth/cross-app-access-*":     "it is an extension, and a caller's JWT is exchanged in one step",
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
// writes a config in the present folder, runs a script, and signs in whenever the script asks for that.
func conformanceClient() {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO")
	address := os.Args[1]
	server := map[string]any{"url": address, "allow_addresses": []string{"loopback"}}
	var given struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	if json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given) == nil && given.Secret != "" {
		issuer, tokenURL, err := authorizationServerOf(address)
		must(err)
		oauth := map[string]string{"client_id": given.ID, "client_secret": given.Secret}
		if scenario == "auth/pre-registration" {
			oauth["issuer"] = issuer
		} else {
			oauth["token_url"] = tokenURL
		}
		server["oauth"] = oauth
	}
	if scenario == "auth/basic-cimd" {
		server["oauth"] = map[string]string{"client_id": "https://conformance-test.local/client-metadata.json"}
	}
	config, err := json.Marshal(map[string]any{
		"state":   "state",
		"secrets": map[string]string{"key_file": "key"},
		"servers": map[string]any{"peer": server},
		"policy":  []any{map[string]any{"name": "all", "tools": []string{"*"}, "then": "allow"}},
	})
	must(err)
	must(os.WriteFile("drawbridge.yaml", config, 0o600))
	must(os.WriteFile("script.py", []byte(clientScenarios[scenario]), 0o600))

	for logins := 0; ; logins++ {
		output, err := exec.Command("drawbridge", "run", "script.py").CombinedOutput()
		log.Printf("%s", output)
		if !strings.Contains(string(output), "SignInRequired") || logins == 3 {
			must(err)
			return
		}
		must(login(exec.Command("drawbridge", "login", "peer", "--print"), visit))
	}
}

// login runs a login command, and has browse go to the address that it prints.
func login(cmd *exec.Cmd, browse func(address string) error) error {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		return err
	}
	lines := bufio.NewScanner(stdout)
	var err error
	if lines.Scan() {
		if err = browse(lines.Text()); err != nil {
			_ = cmd.Process.Kill()
		}
	}
	_, _ = io.Copy(io.Discard, stdout)
	if err := errors.Join(err, cmd.Wait()); err != nil {
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	return nil
}

func visit(address string) error {
	response, err := http.Get(address)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// authorizationServerOf looks up what an owner would find in a server's documentation.
func authorizationServerOf(address string) (issuer, tokenURL string, _ error) {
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
		return "", "", fmt.Errorf("the server names no issuer: %w", err)
	}
	err = read(metadata.Issuers[0] + "/.well-known/oauth-authorization-server")
	return metadata.Issuers[0], metadata.TokenURL, err
}
