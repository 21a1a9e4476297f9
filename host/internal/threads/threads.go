// Package threads lets a caller list, read and change its threads and their files from outside a script.
//
// A thread is private to its identity and to the owner, whatever anyone's roles. One that a run has cannot be changed.
// A [Service] is safe for concurrent use.
package threads

import (
	"context"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// Root is where scripts find a thread's files.
const Root = "/thread/"

var (
	validName    = regexp.MustCompile(`^\w[\w.-]{0,99}$`)
	overlongPart = regexp.MustCompile(`[^/]{256}`)
)

// CheckName returns an error if a text cannot name a thread.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return actions.Errorf(actions.ErrInvalid, "%.120q cannot name a thread: use up to 100 ASCII letters, digits, "+
			"hyphens, dots and underscores, such as q3-report", name)
	}
	return nil
}

// cleanPath takes a file's path as a script or a listing has it, and returns it as it is stored.
func cleanPath(given string) (string, error) {
	path := strings.TrimPrefix(strings.TrimPrefix(given, Root), "./")
	namesFile := fs.ValidPath(path) && path != "." && !strings.Contains(path, "\x00")
	isTooLong := len(path) > sandbox.MaxThreadPath || overlongPart.MatchString(path)
	if !namesFile || isTooLong {
		return "", actions.Errorf(actions.ErrInvalid,
			"%.200q is not the path of a file under /thread, such as data/orders.csv", given)
	}
	return path, nil
}

// A Service reaches threads.
type Service struct {
	Store    *store.Store
	Bridge   *bridge.Bridge
	Settings *settings.Manager
}

// Contents are a thread and its files.
type Contents struct {
	store.Thread
	Files []store.FileInfo `json:"files"`
}

// Holder returns whose thread a name means where one may be made: that of the identity that the actor runs scripts as.
func Holder(actor auth.Actor, name string) (actions.Caller, error) {
	if err := CheckName(name); err != nil {
		return actions.Caller{}, err
	}
	agent, err := actor.Agent()
	if err != nil {
		return actions.Caller{}, err
	}
	return actions.Caller{Name: agent.Name(), Tenant: agent.Tenant()}, nil
}

// holderOfExisting is as [Holder], but the owner also reaches another identity's thread, if no other has that name.
func (s *Service) holderOfExisting(ctx context.Context, actor auth.Actor, name string) (actions.Caller, error) {
	if actor.IsOwner() && CheckName(name) == nil {
		named, err := s.Store.Threads(ctx, store.Scope{}, name, 2)
		if len(named) == 1 {
			return actions.Caller{Name: named[0].Caller, Tenant: named[0].Tenant}, err
		}
	}
	return Holder(actor, name)
}

// List returns at most so many threads, the latest used first. A limit of 0 means all.
func (s *Service) List(ctx context.Context, actor auth.Actor, limit int) ([]store.Thread, error) {
	return s.Store.Threads(ctx, actor.OwnScope(), "", limit)
}

// Get returns a thread with its files.
func (s *Service) Get(ctx context.Context, actor auth.Actor, name string) (*Contents, error) {
	holder, err := s.holderOfExisting(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	thread, files, err := s.Store.ThreadFiles(ctx, holder, name)
	if err != nil {
		return nil, err
	}
	contents := &Contents{Thread: thread, Files: []store.FileInfo{}}
	for _, file := range files {
		if !file.Dir {
			contents.Files = append(contents.Files, store.InfoOf(name, file))
		}
	}
	return contents, nil
}

// Delete removes a thread with its files.
func (s *Service) Delete(ctx context.Context, actor auth.Actor, name string) error {
	holder, err := s.holderOfExisting(ctx, actor, name)
	if err != nil {
		return err
	}
	return s.Store.DeleteThread(ctx, holder, name, s.record(actor, holder, "removed", "the thread "+name))
}

// ReadFile returns a file of a thread, as its last finished script left it.
func (s *Service) ReadFile(ctx context.Context, actor auth.Actor, thread, path string) ([]byte, error) {
	path, err := cleanPath(path)
	if err != nil {
		return nil, err
	}
	holder, err := s.holderOfExisting(ctx, actor, thread)
	if err != nil {
		return nil, err
	}
	return s.Store.ThreadFile(ctx, holder, thread, path)
}

// WriteFile puts a file into a thread, which it makes if need be.
func (s *Service) WriteFile(
	ctx context.Context, actor auth.Actor, thread, path string, data []byte,
) (store.FileInfo, error) {
	path, err := cleanPath(path)
	if err != nil {
		return store.FileInfo{}, err
	}
	holder, err := Holder(actor, thread)
	if err != nil {
		return store.FileInfo{}, err
	}
	file := sandbox.NewFile(path, data, time.Now().UnixNano())
	record := s.record(actor, holder, "set", "the file "+path+" in the thread "+thread)
	record.Digest = file.Digest
	return store.InfoOf(thread, file), s.Put(ctx, holder, thread, []sandbox.File{file}, record)
}

// Put stores files in a thread, with any audit records, within the holder's limits.
func (s *Service) Put(
	ctx context.Context, holder actions.Caller, thread string, files []sandbox.File, records ...audit.Record,
) error {
	current := s.Settings.Current()
	limits := current.People.LimitsOf(tool.Caller{Name: holder.Name})
	return s.Store.PutFiles(ctx, holder, thread, files, current.Threads, limits.Files, records...)
}

func (s *Service) record(actor auth.Actor, holder actions.Caller, outcome, what string) audit.Record {
	reason := s.Bridge.Redact(what + " of " + holder.Name)
	return actor.Sign(audit.Record{Event: audit.Thread, Outcome: outcome, Tenant: holder.Tenant, Reason: reason})
}
