// Package catalog keeps each source's list of tools. Sources are independent, so
// one that is slow or broken holds up only the calls that name it.
//
// A [Source] and a [Provider] are safe for concurrent use. Each has at most one request for a list under way, for each
// caller if it is a provider. A [Listing] and its entries never change once they have been returned.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A source that says it is warming up is asked again after each of these pauses, within its timeout.
var warmUp = []time.Duration{
	200 * time.Millisecond,
	400 * time.Millisecond,
	800 * time.Millisecond,
	1600 * time.Millisecond,
	3200 * time.Millisecond,
}

// Settings describe a source.
type Settings struct {
	Kind, Name  string
	Destination string
	Timeout     time.Duration // for connecting and listing
	// Group is the provider's name, if the source is a plugin. Owner is whose the source is, if it is not everyone's.
	Group, Owner string
	// Accounts is nil unless people can sign in to the source.
	Accounts tool.Accounts
	// Account is the one that the source acts as, or zero. Tokens then returns its latest tokens.
	Account tool.Account
	Tokens  func() []string
	// IdleTimeout is how long an account's source is kept once it is unused.
	IdleTimeout time.Duration
	// Declared says that the owner wrote the definitions, so they are neither stored nor pinned.
	Declared bool
	Memory   tool.Memory
	// Warn is told of each new warning.
	Warn func(string)
	// Redact takes secrets out of JSON. A server may put its own key in what it lists, which is stored.
	Redact func([]byte) []byte
}

// Prefix is how the names of the source's tools begin.
func (s Settings) Prefix() string { return s.Kind + ":" + s.Name + ":" }

// A Source is a tool.Source with the owner's rules and its latest listing.
type Source struct {
	Settings
	source tool.Source
	feed   feed[answer]
	// probes tell of the health of a source whose list does not. No call depends on them.
	probes feed[finding]
	// personal has the sources that act as people's accounts.
	personal personalSources

	mu      sync.Mutex
	rules   *tool.Rules
	listing *Listing // the last that was built

	// usedAt is when the source was last asked for or released.
	usedAt atomic.Pointer[time.Time]

	holds   atomic.Int64
	calling sync.WaitGroup // counts the holds too
	stopMu  sync.Mutex
	stopped bool
}

// An answer is what a source lists, before any rule is applied.
type answer struct {
	Tools    []tool.Definition `json:"tools"` // by name
	Warnings []string          `json:"warnings,omitempty"`
	// Pinned has the digest of each tool's pin, if the source needs pins.
	Pinned map[string]string `json:"pinned,omitempty"`
}

// NewSource takes a source over, and connects to nothing.
func NewSource(source tool.Source, settings Settings, rules tool.Rules) *Source {
	s := &Source{Settings: settings, source: source, rules: &rules, listing: &Listing{}}
	s.feed = feed[answer]{
		label:   "server " + s.Name,
		timeout: s.Timeout,
		fetch:   s.fetch,
		kind:    "tools/1",
		key:     actions.Digest(fmt.Appendf(nil, "%q %q %q", s.Prefix(), s.Owner, s.Destination)),
	}
	if !s.Declared {
		s.feed.memory = s.Memory
	}
	s.feed.start()
	s.probes = feed[finding]{label: s.feed.label, timeout: s.Timeout, fetch: s.probe}
	s.probes.start()
	if watched, ok := source.(tool.Watched); ok {
		watched.OnChange(s.Invalidate)
	}
	return s
}

// Stop ends any listing, waits for the calls under way, and closes the source.
func (s *Source) Stop() {
	s.stopMu.Lock()
	s.stopped = true
	s.stopMu.Unlock()
	s.personal.stop()
	s.feed.stop()
	s.probes.stop()
	s.calling.Wait()
	s.source.Close()
}

// Hold keeps the source open until Release. It returns false if the source has been stopped.
func (s *Source) Hold() bool {
	s.stopMu.Lock()
	defer s.stopMu.Unlock()
	if !s.stopped {
		s.calling.Add(1)
		s.holds.Add(1)
	}
	return !s.stopped
}

// Release ends a Hold.
func (s *Source) Release() {
	s.touch()
	s.holds.Add(-1)
	s.calling.Done()
}

// Call passes on one call. The source must be held.
func (s *Source) Call(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
	value, err := s.source.Call(ctx, request)
	if err != nil && err.Fate == tool.NotSent {
		s.Invalidate() // the next call then meets the listing's backoff
		s.probes.invalidate()
	}
	return value, err
}

// AwaitTask waits for a task that one of the source's calls has started. The source must be held.
func (s *Source) AwaitTask(ctx context.Context, handle string) (tool.Value, *tool.Error) {
	if runner, ok := s.source.(tool.TaskRunner); ok {
		return runner.AwaitTask(ctx, handle)
	}
	return tool.Value{}, tool.Errorf(tool.Failed, tool.Uncertain, "%s has no tasks", s.Name)
}

// Preview returns "" unless the source is a [tool.Previewer]. It must be held.
func (s *Source) Preview(ctx context.Context, request tool.Request) (string, *tool.Error) {
	if previewer, ok := s.source.(tool.Previewer); ok {
		return previewer.Preview(ctx, request)
	}
	return "", nil
}

// Describe returns "" unless the source is a [tool.Describer].
func (s *Source) Describe(request tool.Request, unfilled []string) (string, *tool.Error) {
	if describer, ok := s.source.(tool.Describer); ok {
		return describer.Describe(request, unfilled)
	}
	return "", nil
}

// Invalidate says that the list of tools, or a pin, may have changed.
func (s *Source) Invalidate() { s.feed.invalidate() }

// Rules returns the owner's rules.
func (s *Source) Rules() tool.Rules {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.rules
}

// SetRules applies other rules from the next call on, and keeps the connection.
func (s *Source) SetRules(rules tool.Rules) {
	s.setOwnRules(rules)
	s.personal.setRules(rules)
}

func (s *Source) setOwnRules(rules tool.Rules) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reflect.DeepEqual(rules, *s.rules) {
		return
	}
	isNewlyTrusted := rules.TrustAnnotations && !s.rules.TrustAnnotations
	if isNewlyTrusted || !slices.Equal(rules.Unreviewed, s.rules.Unreviewed) {
		s.Invalidate() // pins are taken when the tools are listed
	}
	s.rules = &rules
}

// Fresh returns a listing that was asked for after a given time.
func (s *Source) Fresh(ctx context.Context, since time.Time) (*Listing, error) {
	a, err := s.feed.fresh(ctx, since)
	return s.listingOf(a), err
}

// Best returns the newest listing that patience allows, which may be empty, and why there is none better.
func (s *Source) Best(ctx context.Context, since time.Time, patience Patience) (*Listing, error) {
	if s.Declared {
		return s.Fresh(ctx, time.Time{})
	}
	// A caller that would not wait for a new list has no need to start the source for one.
	if resting, canRest := s.source.(tool.Resting); canRest && resting.IsResting() && patience.Stale == 0 {
		if last := s.feed.last(); last != nil {
			return s.listingOf(s.withForeseenPins(ctx, last)), nil
		}
	}
	a, err := s.feed.best(ctx, since, patience)
	return s.listingOf(s.withForeseenPins(ctx, a)), err
}

// Current returns what Fresh would if that takes no request, and otherwise nil.
func (s *Source) Current(since time.Time) *Listing {
	if a := s.feed.current(since); a != nil {
		return s.listingOf(a)
	}
	return nil
}

// Latest returns the last good listing, which may be empty.
func (s *Source) Latest() *Listing { return s.listingOf(s.feed.last()) }

// fetch asks the source for its tools, and redacts, sorts and pins them.
func (s *Source) fetch(ctx context.Context) (*answer, error) {
	tools, warnings, err := s.listWhenWarm(ctx)
	if err != nil {
		return nil, redactedError{text: s.redactText(err.Error()), cause: err}
	}
	for i := range tools {
		s.redactDefinition(&tools[i])
	}
	for i, warning := range warnings {
		warnings[i] = fmt.Sprintf("%.500s", s.redactText(warning))
	}
	slices.SortStableFunc(tools, func(a, b tool.Definition) int { return strings.Compare(a.Name, b.Name) })

	a := &answer{Tools: tools, Warnings: warnings}
	if s.needsPins(tools) {
		a.Pinned, err = s.pin(ctx, tools)
		if err != nil {
			return nil, err
		}
	}
	s.listingOf(a) // built here, so that the next search need not wait for it
	return a, nil
}

// listWhenWarm asks the source for its tools, and asks again while it says that it is warming up and there is time.
func (s *Source) listWhenWarm(ctx context.Context) (tools []tool.Definition, warnings []string, err error) {
	deadline, _ := ctx.Deadline()
	tools, warnings, err = s.source.List(ctx)
	for _, pause := range warmUp {
		if !errors.Is(err, tool.ErrCold) || time.Until(deadline) < 2*pause {
			break
		}
		select {
		case <-time.After(pause):
			tools, warnings, err = s.source.List(ctx)
		case <-ctx.Done():
			return nil, nil, err
		}
	}
	return tools, warnings, err
}

// A redactedError reads as its text, and matches what its cause does.
type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

func (s Settings) redactDefinition(def *tool.Definition) {
	def.Description = s.redactText(def.Description)
	def.Annotations = s.Redact(def.Annotations)
	if !def.IsForResources() { // that schema is the host's own, and is how the tool is known
		def.InputSchema = s.Redact(def.InputSchema)
	}
	def.OutputSchema = s.Redact(def.OutputSchema)
}

func (s Settings) redactText(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail, either way
	_ = json.Unmarshal(s.Redact(quoted), &text)
	return text
}
