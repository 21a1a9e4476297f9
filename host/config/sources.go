package config

import (
	"cmp"
	"time"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

// Access is how an entry reaches its server over HTTP.
type Access struct {
	Headers map[string]string `yaml:"headers,omitempty"`
	OAuth   *web.OAuth        `yaml:"oauth,omitempty"`
	TLS     *web.TLS          `yaml:"tls,omitempty"`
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
	// IdleTimeout is how long the command may go without a call before it is stopped. Zero means for ever. With a URL,
	// it is how long a signed-in person's connection is kept, and zero means five minutes.
	IdleTimeout time.Duration `yaml:"idle_timeout,omitempty"`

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
	// CallTimeout is for the plugins that have none of their own.
	CallTimeout time.Duration `yaml:"call_timeout,omitempty"`
	// TrustAnnotations is for the plugins that Plugins does not name.
	TrustAnnotations bool                  `yaml:"trust_annotations,omitempty"`
	Plugins          map[string]tool.Rules `yaml:"plugins,omitempty"`
}

// Rules returns the rules for one plugin.
func (g Gateway) Rules(plugin string) tool.Rules {
	rules, isNamed := g.Plugins[plugin]
	if !isNamed {
		rules.TrustAnnotations = g.TrustAnnotations
	}
	rules.CallTimeout = cmp.Or(rules.CallTimeout, g.CallTimeout)
	return rules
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
	Access      `yaml:",inline"`
	CallTimeout time.Duration       `yaml:"call_timeout,omitempty"`
	Tools       map[string]HTTPTool `yaml:"tools"`
}

// An HTTPTool posts its arguments to URL.
type HTTPTool struct {
	URL         string `yaml:"url"`
	Declaration `yaml:",inline"`
}

// A CLISource is tools that each run a program.
type CLISource struct {
	Env         map[string]string  `yaml:"env,omitempty"`
	Dir         string             `yaml:"cwd,omitempty"`
	CallTimeout time.Duration      `yaml:"call_timeout,omitempty"`
	Tools       map[string]CLITool `yaml:"tools"`
}

// A CLITool runs Command, a program and its arguments, with JSON on stdin.
type CLITool struct {
	Command     []string `yaml:"command"`
	Declaration `yaml:",inline"`
}

// A Workspace is a folder that scripts can read, and change with approval.
type Workspace struct {
	Path string `yaml:"path"`
	// Exclude has patterns for the names of files and folders that are out of reach. Nil means .git, .env and .env.*.
	Exclude    []string `yaml:"exclude,omitempty"`
	tool.Rules `yaml:",inline"`
}

// Embeddings names the model for search by meaning.
type Embeddings struct {
	// URL is that of an OpenAI-compatible endpoint. Without it, the model runs in the host.
	URL string `yaml:"url,omitempty"`
	// Model is the endpoint's name for it, or else a folder or a name on Hugging Face.
	Model  string `yaml:"model"`
	Access `yaml:",inline"`
}
