// Package catalog keeps each source's list of tools. Sources are independent, so
// one that is slow or broken holds up only the calls that name it.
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
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/access"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A source that says it is warming up is asked again after each of these pauses, within its timeout.
var warmUp = []time.Duration{200 * time.Millisecond, 400 * time.Millisecond, 800 * time.Millisecond, 1600 * time.Millisecond, 3200 * time.Millisecond}

// ErrPins is a fault of the host's, and none of the source's.
var ErrPins = errors.New("the pinned definitions cannot be read")

// Settings describe a source.
type Settings struct {
	Kind, Name  string
	Destination string
	Timeout     time.Duration // for connecting and listing
	// Group is the provider's name, and Owner the caller's, if the source is a plugin.
	Group, Owner string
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

	mu      sync.Mutex
	rules   *tool.Rules
	listing *Listing // the last that was built

	calling sync.WaitGroup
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
	s.feed = feed[answer]{label: "server " + s.Name, timeout: s.Timeout, fetch: s.fetch,
		kind: "tools/1", key: actions.Digest(fmt.Appendf(nil, "%q %q %q", s.Prefix(), s.Owner, s.Destination))}
	if !s.Declared {
		s.feed.memory = s.Memory
	}
	s.feed.start()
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
	s.feed.stop()
	s.calling.Wait()
	s.source.Close()
}

// Hold keeps the source open until Release. It returns false if the source has been stopped.
func (s *Source) Hold() bool {
	s.stopMu.Lock()
	defer s.stopMu.Unlock()
	if !s.stopped {
		s.calling.Add(1)
	}
	return !s.stopped
}

// Release ends a Hold.
func (s *Source) Release() { s.calling.Done() }

// Call passes on one call. The source must be held.
func (s *Source) Call(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
	value, err := s.source.Call(ctx, request)
	if err != nil && err.Fate == tool.NotSent {
		s.Invalidate() // the next call then meets the listing's backoff
	}
	return value, err
}

// Preview returns "" unless the source is a [tool.Previewer]. It must be held.
func (s *Source) Preview(ctx context.Context, request tool.Request) (string, *tool.Error) {
	if previewer, ok := s.source.(tool.Previewer); ok {
		return previewer.Preview(ctx, request)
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if reflect.DeepEqual(rules, *s.rules) {
		return
	}
	isNewlyTrusted := rules.TrustAnnotations && !s.rules.TrustAnnotations
	if isNewlyTrusted || !slices.Equal(rules.Unreviewed, s.rules.Unreviewed) {
		s.Invalidate() // for the pins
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

func (s *Source) fetch(ctx context.Context) (*answer, error) {
	tools, warnings, err := s.source.List(ctx)
	for _, pause := range warmUp {
		if deadline, _ := ctx.Deadline(); !errors.Is(err, tool.ErrCold) || time.Until(deadline) < 2*pause {
			break
		}
		select {
		case <-time.After(pause):
			tools, warnings, err = s.source.List(ctx)
		case <-ctx.Done():
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	for i, def := range tools {
		tools[i].Description, tools[i].Annotations = s.redactText(def.Description), s.Redact(def.Annotations)
		tools[i].InputSchema, tools[i].OutputSchema = s.Redact(def.InputSchema), s.Redact(def.OutputSchema)
	}
	for i, warning := range warnings {
		warnings[i] = fmt.Sprintf("%.500s", s.redactText(warning))
	}
	slices.SortStableFunc(tools, func(a, b tool.Definition) int { return strings.Compare(a.Name, b.Name) })
	a := &answer{Tools: tools, Warnings: warnings}
	if s.needsPins(tools) {
		if a.Pinned, err = s.pin(ctx, tools); err != nil {
			return nil, fmt.Errorf("%w for server %s: %w", ErrPins, s.Name, err)
		}
	}
	s.listingOf(a) // off the path of whoever next searches
	return a, nil
}

func (s Settings) redactText(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail, either way
	_ = json.Unmarshal(s.Redact(quoted), &text)
	return text
}

// needsPins reports whether a definition that the source wrote may decide that a call goes without review.
func (s *Source) needsPins(tools []tool.Definition) bool {
	rules := s.Rules()
	isUnreviewed := unreviewedBy(rules)
	anyUnreviewed := slices.ContainsFunc(tools, func(def tool.Definition) bool {
		return isUnreviewed(s.Prefix() + def.Name)
	})
	return !s.Declared && (rules.TrustAnnotations || anyUnreviewed)
}

// unreviewedBy returns a test of whether a policy's rule may allow the tool with a given full name.
func unreviewedBy(rules tool.Rules) func(name string) bool {
	filter := access.NewFilter(tool.Rules{Allow: rules.Unreviewed})
	return func(name string) bool { return len(rules.Unreviewed) > 0 && filter.Hides(name) == "" }
}

// pin covers every tool, so that a write cannot become direct by calling itself read-only later.
// For the same reason, a plugin's pins are shared by all who have it.
func (s *Source) pin(ctx context.Context, tools []tool.Definition) (map[string]string, error) {
	pins := map[string]tool.Pin{}
	for _, def := range tools {
		pins[def.Name] = PinOf(def)
	}
	pins, err := s.Memory.Pin(ctx, s.Prefix(), pins)
	digests := map[string]string{}
	for _, def := range tools {
		digests[def.Name] = pins[def.Name].Digest
	}
	return digests, err
}

// PinOf returns a definition in a form that stays the same when a server only reorders its names.
func PinOf(def tool.Definition) tool.Pin {
	data, _ := json.Marshal(def) // its parts were read as JSON
	data = ordered(data)
	return tool.Pin{Digest: actions.Digest(data), Definition: data}
}
