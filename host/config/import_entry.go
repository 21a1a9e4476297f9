package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/web"
)

// A scalar is text that may have been written as a number or a boolean.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if strings.ContainsAny(string(data[:1]), `"{[n`) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

// A foreignServer has the keys of every dialect. convertedKeys lists them.
type foreignServer struct {
	Type, Transport, Command, Cwd string
	URL, ServerURL, HTTPURL       string
	Args                          []scalar
	Env, Headers                  map[string]scalar
	Disabled                      bool
	Enabled                       *bool

	IncludeTools, ExcludeTools, DisabledTools []string

	CodexAllow     []string          `json:"enabled_tools"`
	CodexDeny      []string          `json:"disabled_tools"`
	CodexHeaders   map[string]scalar `json:"http_headers"`
	HeadersFromEnv map[string]string `json:"env_http_headers"`
	TokenFromEnv   string            `json:"bearer_token_env_var"`
	PassedOn       []string          `json:"env_vars"`
	StartSeconds   float64           `json:"startup_timeout_sec"`
}

var convertedKeys = strings.Fields(`type transport command cwd url serverurl httpurl args env headers disabled enabled
	includetools excludetools disabledtools enabled_tools disabled_tools http_headers env_http_headers
	bearer_token_env_var env_vars startup_timeout_sec`)

// A conversion turns one listed server into a [Server].
type conversion struct {
	*importer
	listed
	foreign foreignServer
	notes   []string
	err     error // the first variable that has no counterpart
}

func (c *conversion) convert() (s Server, err error) {
	var keys map[string]json.RawMessage
	if json.Unmarshal(c.data, &keys) != nil {
		return s, errors.New("it is not keys and values")
	}
	f := &c.foreign
	err = json.Unmarshal(c.data, f)
	if fault, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return s, fmt.Errorf("%s has the wrong type (%s)", strings.ToLower(cmp.Or(fault.Field, "a value")), fault.Value)
	}
	isDisabled := c.off || f.Disabled || f.Enabled != nil && !*f.Enabled
	switch {
	case err != nil:
		return s, err
	case isDisabled:
		return s, errors.New("it is disabled")
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !slices.Contains(convertedKeys, strings.ToLower(key)) {
			c.leaveOut(key)
		}
	}
	if address := cmp.Or(f.HTTPURL, f.URL, f.ServerURL); address != "" && f.Command == "" {
		s, err = c.remote(address)
	} else {
		s = c.local()
		s.URL = address // having both is a fault, which the caller's check names
	}
	s.Allow, s.Deny = f.IncludeTools, slices.Concat(f.ExcludeTools, f.DisabledTools, f.CodexDeny)
	if f.CodexAllow != nil {
		s.Allow = f.CodexAllow
	}
	if s.Allow != nil && len(s.Allow) == 0 { // an empty list would not be written, and so would offer every tool
		s.Allow, s.Deny = nil, []string{"*"}
	}
	s.StartTimeout = time.Duration(max(f.StartSeconds, 0) * float64(time.Second))
	return s, cmp.Or(err, c.err)
}

func (c *conversion) leaveOut(key string) {
	c.notes = append(c.notes, fmt.Sprintf("%q has no counterpart, and was left out", key))
}

func (c *conversion) local() Server {
	f := c.foreign
	s := Server{Command: c.translate(strings.TrimSpace(f.Command)), Env: c.translateAll(f.Env)}
	s.Dir = within(c.listed.project, c.translate(f.Cwd))
	if strings.ContainsAny(s.Command, `/\`) { // here it would start at the config, and not at cwd
		s.Command = within(s.Dir, s.Command)
	}
	for _, arg := range f.Args {
		s.Args = append(s.Args, c.translate(string(arg)))
	}
	for _, name := range f.PassedOn {
		s.Env[name] = cmp.Or(s.Env[name], "${"+name+":-}")
	}
	if len(f.Headers) > 0 {
		c.leaveOut("headers")
	}
	return s
}

// within makes a relative path start at a folder, if that is known.
func within(folder, path string) string {
	isRelative := !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") && !strings.HasPrefix(path, "${")
	if folder == "" || !isRelative {
		return path
	}
	return filepath.Join(folder, path)
}

func (c *conversion) remote(address string) (Server, error) {
	f := c.foreign
	s := Server{URL: c.translate(strings.TrimSpace(address)), Access: Access{Headers: c.translateAll(f.Headers)}}
	maps.Copy(s.Headers, c.translateAll(f.CodexHeaders))
	for header, name := range f.HeadersFromEnv {
		s.Headers[header] = "${" + name + "}"
	}
	if f.TokenFromEnv != "" {
		s.Headers["Authorization"] = "Bearer ${" + f.TokenFromEnv + "}"
	}
	if len(f.Env) > 0 {
		c.leaveOut("env")
	}
	// A variable's default is where the server is, unless the owner says otherwise.
	likely := withDefault.ReplaceAllString(s.URL, "$1")
	u, err := url.Parse(variable.ReplaceAllString(likely, "0"))
	isWeb := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	if !isWeb && !strings.HasPrefix(likely, "${") {
		return s, errors.New("its url must start with http:// or https://")
	}
	if isWeb && isLoopback(u.Hostname()) {
		s.AllowAddresses = []web.Allowance{web.Loopback}
	}
	// Where a list names no transport, the path does so by convention.
	path, _, _ := strings.Cut(likely, "?")
	path = strings.TrimSuffix(path, "/")
	seemsSSE := strings.HasSuffix(path, "/sse") || c.dialect == gemini && !strings.HasSuffix(path, "/mcp")
	kind := cmp.Or(f.Type, f.Transport)
	if f.HTTPURL == "" && (kind == string(SSE) || kind == "" && seemsSSE) {
		s.Transport = SSE
	}
	return s, nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // a name gives an address that is not loopback
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

func (c *conversion) translateAll(values map[string]scalar) map[string]string {
	translated := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		translated[key] = c.translate(string(values[key]))
	}
	return translated
}

var (
	bareVariable    = regexp.MustCompile(`\$([A-Za-z_]\w*)`)
	foreignVariable = regexp.MustCompile(`\$\{[^}]*\}?`)
	withDefault     = regexp.MustCompile(`\$\{\w+:-([^}]*)\}`)
	notInSecretName = regexp.MustCompile(`[^\w.-]+`)
)

// translate turns another program's variables into ours.
func (c *conversion) translate(text string) string {
	switch c.dialect {
	case codex:
		return strings.ReplaceAll(text, "${", "$${")
	case gemini:
		text = bareVariable.ReplaceAllString(text, "$${$1}")
	}
	return foreignVariable.ReplaceAllStringFunc(text, c.translateVariable)
}

func (c *conversion) translateVariable(match string) string {
	project := cmp.Or(c.listed.project, c.folder)
	kind, name, _ := strings.Cut(strings.Trim(match, "${}"), ":")
	switch kind {
	case "env":
		match = "${" + name + "}"
	case "input":
		name = notInSecretName.ReplaceAllString(name, "-")
		c.notes = append(c.notes, "the editor asked for a value; give it with: drawbridge secrets set "+name)
		match = "${secret:" + name + "}"
	case "workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR":
		return project
	case "workspaceFolderBasename":
		return filepath.Base(project)
	case "userHome":
		return Config{}.path("~/")
	case "/", "pathSeparator":
		return string(filepath.Separator)
	}
	// A proxy such as mcp-remote fills in its own arguments, from the env that the entry gives it.
	own, isOwn := c.foreign.Env[kind]
	switch {
	case isOwn && name == "" && !strings.Contains(string(own), "$"+kind) && !strings.Contains(string(own), kind+"}"):
		return "$" + match
	case !reference.MatchString(match) && c.err == nil:
		c.err = fmt.Errorf("the variable ${%.40s…} has no counterpart", kind)
	}
	return match
}
