package mcpserver

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

const (
	// maxText and maxBinary bound a file on its way into a model's context, and maxListed the files of a thread.
	maxText, maxBinary = 256 << 10, 5 << 20
	maxListed          = 200
)

// readThread takes "name", for a list of its files, or "name/path".
func (t tools) readThread(ctx context.Context, id string) (any, error) {
	name, path, _ := strings.Cut(id, "/")
	if path == "" {
		contents, err := t.agent.Thread(ctx, name)
		if err == nil {
			contents.Files = contents.Files[:min(len(contents.Files), maxListed)]
		}
		return contents, err
	}
	data, err := t.agent.ReadFile(ctx, name, path)
	if err != nil {
		return nil, err
	}
	var content mcp.Content
	switch media := http.DetectContentType(data); {
	case utf8.Valid(data) && !slices.Contains(data, 0) && len(data) <= maxText:
		content = &mcp.TextContent{Text: string(data)}
	case utf8.Valid(data) && !slices.Contains(data, 0), len(data) > maxBinary:
		return nil, actions.Errorf(host.ErrInvalid, "the file has %s, and at most %s of text or %s of anything else can be read here. Read part of it in a script, "+
			"or tell the user to fetch it with `drawbridge threads get`", config.Size(len(data)), config.Size(maxText), config.Size(maxBinary))
	case strings.HasPrefix(media, "text/"):
		return nil, actions.Errorf(host.ErrInvalid, "the file is text in another encoding than UTF-8; decode it in a script")
	case slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, media):
		content = &mcp.ImageContent{Data: data, MIMEType: media}
	default:
		content = &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: (&url.URL{Scheme: "thread", Host: name, Path: "/" + path}).String(), MIMEType: media, Blob: data}}
	}
	return &mcp.CallToolResult{Content: []mcp.Content{content}}, nil
}
