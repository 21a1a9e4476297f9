package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drawbridge/drawbridge/bridge/web"
)

// Import reads the server list of Claude Desktop, Cursor or VS Code. Notes say
// what the owner still has to do, and what was left out.
func Import(path string) (servers map[string]Server, notes []string, err error) {
	data, err := readFile(path)
	if err != nil {
		return nil, nil, err
	}
	in := importer{Config: Config{Servers: map[string]Server{}, origin: origin{file: path, lines: map[string]int{}}}}
	if in.workspace, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, nil, err
	}
	if base := filepath.Base(in.workspace); base == ".vscode" || base == ".cursor" {
		in.workspace = filepath.Dir(in.workspace)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, nil, in.origin.errorAt(0, "%w", err)
	}
	root, err := hujson.Parse(data)
	if err != nil {
		return nil, nil, in.origin.errorAt(0, "%s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	for _, pointer := range []string{"/mcpServers", "/servers", "/mcp/servers"} {
		for _, member := range members(root.Find(pointer)) {
			name := member.Name.Value.(hujson.Literal).String()
			in.origin.lines["servers."+name] = 1 + bytes.Count(data[:member.Name.StartOffset], []byte("\n"))
			if err := in.add(name, member.Value); err != nil {
				return nil, nil, err
			}
		}
	}
	if len(in.Servers) == 0 {
		return nil, nil, in.origin.errorAt(0, `it has no enabled server under "mcpServers" or "servers"`)
	}
	return in.Servers, in.notes, nil
}

func members(value *hujson.Value) []hujson.ObjectMember {
	if value != nil {
		if object, ok := value.Value.(*hujson.Object); ok {
			return object.Members
		}
	}
	return nil
}

type importer struct {
	Config
	workspace string
	notes     []string
}

// A scalar is text that may have been written as a number or a boolean.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if strings.ContainsAny(string(data[:1]), `"{[n`) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

var importedKeys = []string{"type", "transport", "command", "args", "env", "cwd", "url", "serverUrl", "headers", "disabled"}

func (in *importer) add(name string, value hujson.Value) error {
	var entry struct {
		Type, Transport, Command, Cwd, URL, ServerURL string
		Args                                          []scalar
		Env, Headers                                  map[string]scalar
		Disabled                                      bool
	}
	at := "servers." + name
	value = value.Clone()
	value.Standardize()
	err := json.Unmarshal(value.Pack(), &entry)
	switch _, twice := in.Servers[name]; {
	case err != nil:
		return in.origin.errorf(at, "%s", strings.TrimPrefix(err.Error(), "json: "))
	case twice:
		return in.origin.errorf(at, "is listed twice")
	case entry.Disabled:
		in.notes = append(in.notes, fmt.Sprintf("%s is disabled, and was left out", name))
		return nil
	}
	for _, member := range members(&value) {
		if key := member.Name.Value.(hujson.Literal).String(); !slices.Contains(importedKeys, key) {
			in.notes = append(in.notes, fmt.Sprintf("%s: %q has no counterpart, and was left out", name, key))
		}
	}
	s := Server{Command: in.translate(entry.Command), Dir: in.translate(entry.Cwd), URL: in.translate(cmp.Or(entry.URL, entry.ServerURL)),
		Env: in.translateAll(entry.Env), Access: Access{Headers: in.translateAll(entry.Headers)}}
	if u, err := url.Parse(s.URL); err == nil {
		if address, _ := netip.ParseAddr(u.Hostname()); address.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost") {
			s.AllowAddresses = []web.Allowance{web.Loopback}
		}
	}
	// Cursor's lists name no transport, and these servers' paths end so by convention.
	if kind := cmp.Or(entry.Type, entry.Transport); kind == string(SSE) || kind == "" && strings.HasSuffix(s.URL, "/sse") {
		s.Transport = SSE
	}
	for _, arg := range entry.Args {
		s.Args = append(s.Args, in.translate(string(arg)))
	}
	in.Servers[name] = s
	return cmp.Or(in.checkNames(), in.checkServer(at, s))
}

func (in *importer) translateAll(values map[string]scalar) map[string]string {
	translated := map[string]string{}
	for key, value := range values {
		translated[key] = in.translate(string(value))
	}
	return translated
}

// translate turns the editors' variables into ours.
func (in *importer) translate(text string) string {
	return variable.ReplaceAllStringFunc(text, func(match string) string {
		kind, name, _ := strings.Cut(strings.Trim(match, "${}"), ":")
		switch kind {
		case "env":
			return "${" + name + "}"
		case "input":
			in.notes = append(in.notes, fmt.Sprintf("the editor asked for a value; give it with: drawbridge secrets set %s", name))
			return "${secret:" + name + "}"
		case "workspaceFolder":
			return in.workspace
		case "workspaceFolderBasename":
			return filepath.Base(in.workspace)
		case "userHome":
			return in.path("~/")
		case "/", "pathSeparator":
			return string(filepath.Separator)
		}
		return match
	})
}
