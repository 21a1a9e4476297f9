// Package source makes the sources of tools that a bridge mounts, and its embedders.
//
// No constructor connects to anything: a source does so when the bridge first uses it. All that the constructors
// return is safe for concurrent use.
package source

import (
	"context"
	"encoding/json"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/internal/declared"
	"github.com/drawbridge/drawbridge/bridge/internal/embeddings"
	"github.com/drawbridge/drawbridge/bridge/internal/gateway"
	"github.com/drawbridge/drawbridge/bridge/internal/upstream"
	"github.com/drawbridge/drawbridge/bridge/internal/workspace"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

// MCPConfig says how to reach an MCP server: by a command or by a URL.
type MCPConfig = upstream.Config

// MCP returns the source for an MCP server.
func MCP(config MCPConfig) tool.Source { return upstream.New(config) }

// GatewayConfig says how to reach a gateway.
type GatewayConfig = gateway.Config

// Gateway returns the provider for a gateway, which has a source for each plugin that a user has enabled.
func Gateway(config GatewayConfig) tool.Provider { return gateway.New(config) }

// Workspace returns the source that offers a folder, given by its absolute path. The names that match a pattern in
// exclude are out of reach, and so are the files and folders in private.
func Workspace(dir string, exclude, private []string) tool.Source {
	return workspace.Source{Dir: dir, Exclude: exclude, Private: private}
}

// WorkspaceReads returns the names of a workspace's tools that change nothing.
func WorkspaceReads() []string { return workspace.Reads() }

// A Tool is one that the owner declares. [HTTP], [Command] and [Function] make one.
type Tool = declared.Tool

// Declared returns the source that has a fixed list of tools.
func Declared(tools []Tool) tool.Source { return declared.Source(tools) }

// HTTP returns a tool that posts its arguments to a URL, and takes a reply of up to maxReply bytes.
func HTTP(definition tool.Definition, client *web.Client, url string, maxReply int64) Tool {
	call := declared.HTTP(client, url, maxReply)
	return Tool{Definition: definition, Call: call, Target: declared.Endpoint(client, url)}
}

// Command returns a tool that runs argv with no shell. It writes its arguments to the program's stdin, and takes a
// result of up to maxReply bytes from its stdout.
func Command(definition tool.Definition, argv []string, dir string, env map[string]string, maxReply int64) Tool {
	call := declared.Command(argv, dir, env, maxReply)
	return Tool{Definition: definition, Call: call, Target: declared.Program(argv[0], dir)}
}

// A Func is a tool written in Go. Its result is encoded as JSON. An error says that the call had no effect, unless
// it is a context's, a timeout, a lost connection, or a [*tool.Error] that says otherwise.
type Func func(ctx context.Context, arguments json.RawMessage) (any, error)

// Function returns a tool that calls f. A call that panics or overruns its time has an unknown outcome.
func Function(definition tool.Definition, f Func) Tool {
	return Tool{Definition: definition, Call: declared.Function(f)}
}

// Closed returns a source that cannot be used, and gives why as the reason.
func Closed(why error) tool.Source { return declared.Closed{Why: why} }

// Embeddings returns a client for an OpenAI-compatible embeddings endpoint. The URL is the whole address, which
// usually ends in /v1/embeddings.
func Embeddings(client *web.Client, url, model string) bridge.Embedder {
	return embeddings.Endpoint{URL: url, Model: model, Client: client}
}

// The model that is recommended for [LocalEmbeddings], and how many bytes it takes to download.
const (
	RecommendedModel     = embeddings.Recommended
	RecommendedModelSize = embeddings.RecommendedSize
)

// LocalEmbeddings runs a sentence model in this process. If there is no such folder, it fetches the model of that
// name from Hugging Face, when that is first needed.
func LocalEmbeddings(name, folder string, progress func(step string)) bridge.Embedder {
	return embeddings.NewLocal(name, folder, progress)
}
