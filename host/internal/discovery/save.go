package discovery

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/threads"
	"github.com/drawbridge/drawbridge/sandbox"
)

// SearchInto is [Service.Search] that also saves each result's document in a thread, if one is named.
// If they cannot be saved, a warning says why.
func (s *Service) SearchInto(
	ctx context.Context, actor auth.Actor, thread, query string, limit int,
) (bridge.Results, error) {
	if thread == "" {
		return s.Search(ctx, actor, query, limit)
	}
	holder, err := threads.Holder(actor, thread)
	if err != nil {
		return bridge.Results{}, err
	}
	found, err := s.Search(ctx, actor, query, limit)
	if err != nil {
		return found, err
	}

	var files []sandbox.File
	for i, result := range found.Results {
		file, err := s.documentFile(ctx, actor, result.ID)
		if err != nil {
			continue // the document has just gone, and gets no path
		}
		files = append(files, file)
		found.Results[i].Path = threads.Root + file.Path
	}
	if files == nil {
		return found, nil
	}
	if err := s.Threads.Put(ctx, holder, thread, files); err != nil {
		found.Warnings = append(found.Warnings, "the documents were not saved: "+s.Bridge.Redact(err.Error()))
		for i := range found.Results {
			found.Results[i].Path = ""
		}
	}
	return found, nil
}

func (s *Service) documentFile(ctx context.Context, actor auth.Actor, id string) (sandbox.File, error) {
	document, err := s.Document(ctx, actor, id)
	if err != nil {
		return sandbox.File{}, err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return sandbox.File{}, err
	}
	return sandbox.NewFile(documentPath(id), text.Bytes(), time.Now().UnixNano()), nil
}

var unsafeInName = regexp.MustCompile(`[^\w.-]+`)

// documentPath gives docs/mcp/crm/find.json for mcp:crm:find. A name that has to be changed gets a digest, so that no
// two documents share a file.
func documentPath(id string) string {
	const maxName = 100
	path := "docs"
	for _, name := range strings.SplitN(id, ":", 3) {
		if threads.CheckName(name) != nil || strings.HasSuffix(name, ".json") {
			safe := unsafeInName.ReplaceAllString(name, "_")
			name = "_" + safe[:min(len(safe), maxName)] + "-" + actions.Digest([]byte(name))[:8]
		}
		path += "/" + name
	}
	return path + ".json"
}
