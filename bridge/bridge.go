// Package bridge is the gate that every tool call passes, and the only part of
// Drawbridge that sends one.
package bridge

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/internal/redact"
	"github.com/drawbridge/drawbridge/bridge/internal/search"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A Mount puts a source behind the bridge.
type Mount struct {
	// Kind and Name make its tools "<kind>:<name>:<tool>". Neither may hold ":".
	Kind, Name string
	Source     tool.Source
	// Destination says where calls go. An approval is void once it changes.
	Destination string
	Rules       tool.Rules
	// StartTimeout bounds connecting and listing. Zero means 30 seconds.
	StartTimeout time.Duration
}

// Options configure [New]. Audit and Logger must be set.
type Options struct {
	Mounts []Mount
	// Secrets are values to redact wherever they turn up.
	Secrets []string
	// CallsPerMinute limits each caller. Zero means no limit.
	CallsPerMinute int
	Audit          audit.Log
	Logger         *slog.Logger
}

// A Bridge is safe for concurrent use.
type Bridge struct {
	sources   []*catalog.Source // by name
	redactor  *redact.Redactor
	audit     audit.Log
	index     search.Index
	perMinute int
	limiters  sync.Map // caller's name → *rate.Limiter
}

// New returns a bridge that owns the sources. It connects to each when first needed.
func New(opts Options) *Bridge {
	b := &Bridge{redactor: redact.New(opts.Secrets), audit: opts.Audit, perMinute: opts.CallsPerMinute}
	for _, m := range opts.Mounts {
		source := &catalog.Source{Source: m.Source, Kind: m.Kind, Name: m.Name, Destination: m.Destination,
			Rules: m.Rules, Timeout: cmp.Or(m.StartTimeout, 30*time.Second)}
		source.Start(func(warning string) { opts.Logger.Warn(b.Redact(warning)) })
		b.sources = append(b.sources, source)
	}
	slices.SortFunc(b.sources, func(a, b *catalog.Source) int { return strings.Compare(a.Name, b.Name) })
	return b
}

// Close stops every source. No call may be under way.
func (b *Bridge) Close() {
	var stopping sync.WaitGroup
	for _, source := range b.sources {
		stopping.Go(source.Stop)
	}
	stopping.Wait()
	b.index.Close()
}

// maxText bounds an error message, or a field of an audit record.
const maxText = 4096

// Redact makes text fit for a message or the audit log.
func (b *Bridge) Redact(text string) string { return cut(b.redactor.Text(text), maxText) }

// RedactJSON redacts a value that is to reach a script by some way other than a call.
func (b *Bridge) RedactJSON(value []byte) []byte { return b.redactor.JSON(value) }

// cut also removes what a database's text column cannot hold.
func cut(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
}

func (b *Bridge) withinRate(caller tool.Caller) bool {
	if b.perMinute == 0 {
		return true
	}
	limiter, _ := b.limiters.LoadOrStore(caller.Name, rate.NewLimiter(rate.Limit(b.perMinute)/60, b.perMinute))
	return limiter.(*rate.Limiter).Allow()
}
