package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

// Access is how an entry reaches its server over HTTP.
type Access struct {
	Headers map[string]string `yaml:"headers,omitempty"`
	OAuth   *web.OAuth        `yaml:"oauth,omitempty"`
	// AllowAddresses are those that may be reached besides public ones.
	AllowAddresses []web.Allowance `yaml:"allow_addresses,omitempty"`
}

// A Transport is a way to speak MCP over HTTP.
type Transport string

// The transports. Empty means StreamableHTTP.
const (
	StreamableHTTP Transport = "http"
	SSE            Transport = "sse"
)

// Choices lists the valid transports.
func (Transport) Choices() []string { return []string{string(StreamableHTTP), string(SSE)} }

// A Server is an upstream MCP server, reached by Command or by URL.
type Server struct {
	Command string            `yaml:"command,omitempty"`
	Args    []string          `yaml:"args,omitempty"`
	Env     map[string]string `yaml:"env,omitempty"`
	// Dir is the command's working folder. Empty means the config's.
	Dir string `yaml:"cwd,omitempty"`

	URL       string    `yaml:"url,omitempty"`
	Transport Transport `yaml:"transport,omitempty"`
	Access    `yaml:",inline"`

	// StartTimeout bounds connecting and listing tools. Zero means 30 seconds.
	StartTimeout time.Duration `yaml:"start_timeout,omitempty"`
	tool.Rules   `yaml:",inline"`
}

// A Gateway gives each identity the MCP servers that its inventory lists for it.
type Gateway struct {
	Inventory    string `yaml:"inventory"`
	Access       `yaml:",inline"`
	StartTimeout time.Duration `yaml:"start_timeout,omitempty"`
	// TrustAnnotations is for the plugins that Plugins does not name.
	TrustAnnotations bool                  `yaml:"trust_annotations,omitempty"`
	Plugins          map[string]tool.Rules `yaml:"plugins,omitempty"`
}

// Rules returns those of one plugin.
func (g Gateway) Rules(plugin string) tool.Rules {
	if rules, named := g.Plugins[plugin]; named {
		return rules
	}
	return tool.Rules{TrustAnnotations: g.TrustAnnotations}
}

// A Declaration is what an owner writes of a tool that does not describe itself.
type Declaration struct {
	Description  string `yaml:"description"`
	InputSchema  Schema `yaml:"input_schema,omitempty"`
	OutputSchema Schema `yaml:"output_schema,omitempty"`
	tool.Rule    `yaml:",inline"`
}

// An HTTPSource is tools that each take a POST of JSON.
type HTTPSource struct {
	Access `yaml:",inline"`
	Tools  map[string]HTTPTool `yaml:"tools"`
}

// An HTTPTool posts its arguments to URL.
type HTTPTool struct {
	URL         string `yaml:"url"`
	Declaration `yaml:",inline"`
}

// A CLISource is tools that each run a program.
type CLISource struct {
	Env   map[string]string  `yaml:"env,omitempty"`
	Dir   string             `yaml:"cwd,omitempty"`
	Tools map[string]CLITool `yaml:"tools"`
}

// A CLITool runs Command, a program and its arguments, with JSON on stdin.
type CLITool struct {
	Command     []string `yaml:"command"`
	Declaration `yaml:",inline"`
}

// Knowledge names what agents can find besides tools.
type Knowledge struct {
	// Overlays are YAML files, or folders of them.
	Overlays []string `yaml:"overlays,omitempty"`
	// Skills are folders with a SKILL.md, or folders of those.
	Skills []string `yaml:"skills,omitempty"`
}

// Embeddings is an OpenAI-compatible endpoint, for search by meaning.
type Embeddings struct {
	URL    string `yaml:"url"`
	Model  string `yaml:"model"`
	Access `yaml:",inline"`
}

// A Schema is JSON Schema as JSON text. In a config it is written as YAML.
type Schema []byte

// UnmarshalYAML implements [yaml.Unmarshaler]. It keeps the order of keys, and the digits of numbers.
func (s *Schema) UnmarshalYAML(node *yaml.Node) error {
	// This refuses repeated keys, and aliases that loop or multiply.
	if err := node.Decode(new(map[string]any)); err != nil {
		return err
	}
	data, err := toJSON(node)
	*s = data
	return err
}

func toJSON(node *yaml.Node) ([]byte, error) {
	var parts [][]byte
	for _, child := range node.Content {
		part, err := toJSON(child)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.AliasNode:
		return toJSON(node.Alias)
	case node.Kind == yaml.SequenceNode:
		return slices.Concat([]byte("["), bytes.Join(parts, []byte(",")), []byte("]")), nil
	case node.Kind == yaml.MappingNode:
		var pairs [][]byte
		for i := 0; i < len(parts); i += 2 {
			key, _ := json.Marshal(node.Content[i].Value) // a string cannot fail
			pairs = append(pairs, slices.Concat(key, []byte(":"), parts[i+1]))
		}
		return slices.Concat([]byte("{"), bytes.Join(pairs, []byte(",")), []byte("}")), nil
	case tag == "!!merge":
		return nil, errors.New("a schema cannot merge keys with <<; use an alias for a whole value")
	case tag == "!!str" || tag == "!!timestamp":
		return json.Marshal(node.Value)
	case json.Valid([]byte(node.Value)):
		return []byte(node.Value), nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
