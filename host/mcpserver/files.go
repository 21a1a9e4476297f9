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

// These bound what goes into a model's context.
const (
	maxText   = 256 << 10
	maxBinary = 5 << 20
	maxListed = 200 // files of a thread
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// readThread takes "name", for a list of a thread's files, or "name/path".
func (t tools) readThread(ctx context.Context, id string) (any, error) {
	name, path, _ := strings.Cut(id, "/")
	if path == "" {
		contents, err := t.agent.Thread(ctx, name)
		if err != nil {
			return nil, err
		}
		contents.Files = contents.Files[:min(len(contents.Files), maxListed)]
		return contents, nil
	}

	data, err := t.agent.ReadFile(ctx, name, path)
	if err != nil {
		return nil, err
	}
	content, err := fileContent(data, url.URL{Scheme: "thread", Host: name, Path: "/" + path})
	if err != nil {
		return nil, err
	}
	return &mcp.CallToolResult{Content: []mcp.Content{content}}, nil
}

// fileContent gives a file as text, as an image, or else as a resource.
func fileContent(data []byte, uri url.URL) (mcp.Content, error) {
	isText := utf8.Valid(data) && !slices.Contains(data, 0)
	media := http.DetectContentType(data)
	switch {
	case isText && len(data) <= maxText:
		return &mcp.TextContent{Text: string(data)}, nil
	case isText, len(data) > maxBinary:
		return nil, actions.Errorf(host.ErrInvalid,
			"the file has %s, and at most %s of text or %s of anything else can be read here. "+
				"Read part of it in a script, or tell the user to fetch it with `drawbridge threads get`",
			config.Size(len(data)), config.Size(maxText), config.Size(maxBinary))
	case strings.HasPrefix(media, "text/"):
		return nil, actions.Errorf(host.ErrInvalid, "the file is text in another encoding than UTF-8; decode it in a script")
	case slices.Contains(imageTypes, media):
		return &mcp.ImageContent{Data: data, MIMEType: media}, nil
	}
	return &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: uri.String(), MIMEType: media, Blob: data}}, nil
}
