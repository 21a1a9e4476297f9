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
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/web"
)

// A scalar is text that may have been written as a number or a boolean.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"', '{', '[', 'n': // the library reads a string or null, and words the error for the others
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

func (c *conversion) convert() (Server, error) {
	if err := c.parse(); err != nil {
		return Server{}, err
	}
	foreign := c.foreign
	isTurnedOff := foreign.Enabled != nil && !*foreign.Enabled
	if c.isDisabled || foreign.Disabled || isTurnedOff {
		return Server{}, errors.New("it is disabled")
	}

	s, err := c.localOrRemote()
	if err != nil {
		return Server{}, err
	}
	s.Allow, s.Deny = foreign.toolLists()
	s.StartTimeout = time.Duration(max(foreign.StartSeconds, 0) * float64(time.Second))
	return s, c.err
}

// parse fills in foreign, and notes the keys that have no counterpart.
func (c *conversion) parse() error {
	var values map[string]json.RawMessage
	if json.Unmarshal(c.data, &values) != nil {
		return errors.New("it is not keys and values")
	}
	for _, key := range sortedKeys(values) {
		if !slices.Contains(convertedKeys, strings.ToLower(key)) {
			c.leaveOut(key)
		}
	}

	err := json.Unmarshal(c.data, &c.foreign)
	if fault, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s has the wrong type (%s)", strings.ToLower(cmp.Or(fault.Field, "a value")), fault.Value)
	}
	return err
}

// toolLists returns the tools that the entry allows and those that it denies.
func (f foreignServer) toolLists() (allow, deny []string) {
	allow = f.IncludeTools
	if f.CodexAllow != nil {
		allow = f.CodexAllow
	}
	allowsNone := allow != nil && len(allow) == 0
	if allowsNone { // an empty list would not be written, and so would offer every tool
		return nil, []string{"*"}
	}
	return allow, slices.Concat(f.ExcludeTools, f.DisabledTools, f.CodexDeny)
}

func (c *conversion) localOrRemote() (Server, error) {
	address := cmp.Or(c.foreign.HTTPURL, c.foreign.URL, c.foreign.ServerURL)
	if address != "" && c.foreign.Command == "" {
		return c.remote(address)
	}
	s := c.local()
	s.URL = address // having both is a fault, which the caller's check names
	return s, nil
}

func (c *conversion) leaveOut(key string) {
	c.notes = append(c.notes, fmt.Sprintf("%q has no counterpart, and was left out", key))
}

func (c *conversion) local() Server {
	foreign := c.foreign
	s := Server{
		Command: c.translate(strings.TrimSpace(foreign.Command)),
		Env:     c.translateAll(foreign.Env),
		Dir:     within(c.listed.project, c.translate(foreign.Cwd)),
	}
	// The other program starts a command's relative path at cwd, where a host would start it at the config.
	if strings.ContainsAny(s.Command, `/\`) {
		s.Command = within(s.Dir, s.Command)
	}
	for _, arg := range foreign.Args {
		s.Args = append(s.Args, c.translate(string(arg)))
	}
	for _, name := range foreign.PassedOn {
		s.Env[name] = cmp.Or(s.Env[name], "${"+name+":-}")
	}
	if len(foreign.Headers) > 0 {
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
	s := Server{URL: c.translate(strings.TrimSpace(address))}
	s.Headers = c.headers()
	if len(c.foreign.Env) > 0 {
		c.leaveOut("env")
	}

	// A variable's default is where the server is, unless the owner says otherwise.
	likelyURL := withDefault.ReplaceAllString(s.URL, "$1")
	u, err := url.Parse(variable.ReplaceAllString(likelyURL, "0"))
	isWeb := err == nil && hasWebScheme(u)
	if !isWeb && !strings.HasPrefix(likelyURL, "${") {
		return s, errors.New("its url must start with http:// or https://")
	}
	if isWeb && isLoopback(u.Hostname()) {
		s.AllowAddresses = []web.Allowance{web.Loopback}
	}
	if c.usesSSE(likelyURL) {
		s.Transport = SSE
	}
	return s, nil
}

func (c *conversion) headers() map[string]string {
	headers := c.translateAll(c.foreign.Headers)
	maps.Copy(headers, c.translateAll(c.foreign.CodexHeaders))
	for header, name := range c.foreign.HeadersFromEnv {
		headers[header] = "${" + name + "}"
	}
	if c.foreign.TokenFromEnv != "" {
		headers["Authorization"] = "Bearer ${" + c.foreign.TokenFromEnv + "}"
	}
	return headers
}

func (c *conversion) usesSSE(address string) bool {
	if c.foreign.HTTPURL != "" {
		return false
	}
	if transport := cmp.Or(c.foreign.Type, c.foreign.Transport); transport != "" {
		return transport == string(SSE)
	}
	// Where an entry names no transport, its path does so by convention.
	path, _, _ := strings.Cut(address, "?")
	path = strings.TrimSuffix(path, "/")
	if c.dialect == gemini {
		return !strings.HasSuffix(path, "/mcp")
	}
	return strings.HasSuffix(path, "/sse")
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // a name gives an address that is not loopback
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}
