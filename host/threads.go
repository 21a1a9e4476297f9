package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

type (
	// A Thread is one identity's variables and files.
	Thread = store.Thread
	// A ThreadReport is what a run has done to its thread.
	ThreadReport = store.ThreadReport
	// A FileInfo is a file of a thread.
	FileInfo = store.FileInfo
)

// ThreadContents are a thread and its files.
type ThreadContents struct {
	Thread
	Files []FileInfo `json:"files"`
}

var (
	threadName = regexp.MustCompile(`^\w[\w.-]{0,99}$`)
	notInName  = regexp.MustCompile(`[^\w.-]+`)
)

func checkThread(name string) error {
	if !threadName.MatchString(name) {
		return actions.Errorf(ErrInvalid, "%.120q cannot name a thread: use up to 100 ASCII letters, digits, hyphens, dots and underscores, such as q3-report", name)
	}
	return nil
}

// filePath takes a path as a script or a listing has it.
func filePath(given string) (string, error) {
	path := strings.TrimPrefix(strings.TrimPrefix(given, "/thread/"), "./")
	if !fs.ValidPath(path) || path == "." || len(path) > sandbox.MaxThreadPath || strings.Contains(path, "\x00") || longName.MatchString(path) {
		return "", actions.Errorf(ErrInvalid, "%.200q is not the path of a file under /thread, such as data/orders.csv", given)
	}
	return path, nil
}

var longName = regexp.MustCompile(`[^/]{256}`)

// threadScope is narrower than that of runs: a thread is private to its identity, and to the owner.
func (s *Session) threadScope() store.Scope {
	scope := s.scope()
	scope.Caller = s.name
	return scope
}

// ownThread says whose thread a name means where one may be made: that of the identity that the session runs scripts as.
func (s *Session) ownThread(name string) (actions.Caller, error) {
	s.host.reloadIfEdited()
	agent, err := s.Agent()
	if err = cmp.Or(checkThread(name), err); err != nil {
		return actions.Caller{}, err
	}
	return actions.Caller{Name: agent.name, Tenant: agent.scope().Tenant}, nil
}

// holderOf is for a thread that exists. The owner also reaches another identity's, if no other has that name.
func (s *Session) holderOf(ctx context.Context, name string) (actions.Caller, error) {
	if s.name == "" && checkThread(name) == nil {
		if all, err := s.host.store.Threads(ctx, store.Scope{}, name, 2); len(all) == 1 {
			return actions.Caller{Name: all[0].Caller, Tenant: all[0].Tenant}, err
		}
	}
	return s.ownThread(name)
}

// Threads lists at most so many, the latest used first. A limit of 0 means all.
func (s *Session) Threads(ctx context.Context, limit int) ([]Thread, error) {
	return s.host.store.Threads(ctx, s.threadScope(), "", limit)
}

// Thread returns one with its files.
func (s *Session) Thread(ctx context.Context, name string) (*ThreadContents, error) {
	holder, err := s.holderOf(ctx, name)
	if err != nil {
		return nil, err
	}
	thread, files, err := s.host.store.ThreadFiles(ctx, holder, name)
	if err != nil {
		return nil, err
	}
	contents := &ThreadContents{thread, []FileInfo{}}
	for _, f := range files {
		if !f.Dir {
			contents.Files = append(contents.Files, store.InfoOf(name, f))
		}
	}
	return contents, nil
}

func (s *Session) threadRecord(holder actions.Caller, outcome, what string) audit.Record {
	return s.signed(audit.Record{Event: audit.Thread, Outcome: outcome, Tenant: holder.Tenant, Reason: s.host.Redact(what + " of " + holder.Name)})
}

// DeleteThread removes one that no run has, with its files.
func (s *Session) DeleteThread(ctx context.Context, name string) error {
	holder, err := s.holderOf(ctx, name)
	if err != nil {
		return err
	}
	return s.host.store.DeleteThread(ctx, holder, name, s.threadRecord(holder, "removed", "the thread "+name))
}

// ReadFile returns a file of a thread, as its last finished script left it.
func (s *Session) ReadFile(ctx context.Context, thread, path string) (_ []byte, err error) {
	if path, err = filePath(path); err != nil {
		return nil, err
	}
	holder, err := s.holderOf(ctx, thread)
	if err != nil {
		return nil, err
	}
	return s.host.store.ThreadFile(ctx, holder, thread, path)
}

// WriteFile puts a file into a thread that no run has, which it makes if need be.
func (s *Session) WriteFile(ctx context.Context, thread, path string, data []byte) (_ FileInfo, err error) {
	if path, err = filePath(path); err != nil {
		return FileInfo{}, err
	}
	holder, err := s.ownThread(thread)
	if err != nil {
		return FileInfo{}, err
	}
	file := sandbox.NewFile(path, data, time.Now().UnixNano())
	record := s.threadRecord(holder, "set", "the file "+path+" in the thread "+thread)
	record.Digest = file.Digest
	return store.InfoOf(thread, file), s.putFiles(ctx, holder, thread, []sandbox.File{file}, record)
}

func (s *Session) putFiles(ctx context.Context, holder actions.Caller, thread string, files []sandbox.File, records ...audit.Record) error {
	now := s.host.now()
	return s.host.store.PutFiles(ctx, holder, thread, files, now.Threads, now.people.limits(holder.Name).Files, records...)
}

// SearchInto is [Session.Search] that also saves each result's document in a thread, if one is named.
// If they cannot be saved, a warning says why.
func (s *Session) SearchInto(ctx context.Context, thread, query string, limit int) (bridge.Results, error) {
	if thread == "" {
		return s.Search(ctx, query, limit)
	}
	holder, err := s.ownThread(thread)
	if err != nil {
		return bridge.Results{}, err
	}
	found, err := s.Search(ctx, query, limit)
	var files []sandbox.File
	for i, result := range found.Results {
		var text bytes.Buffer
		enc := json.NewEncoder(&text)
		enc.SetEscapeHTML(false)
		if document, err := s.Document(ctx, result.ID); err == nil && enc.Encode(document) == nil { // otherwise it has just gone, and gets no path
			files = append(files, sandbox.NewFile(documentPath(result.ID), text.Bytes(), time.Now().UnixNano()))
			found.Results[i].Path = "/thread/" + documentPath(result.ID)
		}
	}
	if files == nil {
		return found, err
	}
	if err := s.putFiles(ctx, holder, thread, files); err != nil {
		found.Warnings = append(found.Warnings, "the documents were not saved: "+s.host.Redact(err.Error()))
		for i := range found.Results {
			found.Results[i].Path = ""
		}
	}
	return found, nil
}

// documentPath gives docs/mcp/crm/find.json for mcp:crm:find. A name that had to be changed gets a digest, so that no two share a file.
func documentPath(id string) string {
	path := "docs"
	for _, part := range strings.SplitN(id, ":", 3) {
		if safe := notInName.ReplaceAllString(part, "_"); !threadName.MatchString(part) || strings.HasSuffix(part, ".json") {
			part = "_" + safe[:min(len(safe), 100)] + "-" + actions.Digest([]byte(part))[:8]
		}
		path += "/" + part
	}
	return path + ".json"
}

// Packages lists the owner's that scripts can import.
func (s *Session) Packages() []string { return s.host.packages }
