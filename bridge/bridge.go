// Package bridge is the gate that every tool call passes, and the only part of Drawbridge that sends one.
//
// Each call takes one path, in gate.go. It passes the stages in order, is then sent or held, and comes back redacted
// and with an audit record. A gated call is sent only by [Bridge.Execute], after its row has been checked again and
// its claim has been stored. The bridge also answers searches, each from only what its caller may use.
//
// All methods of a [Bridge] may be called concurrently, [Bridge.Configure] among them. A call under way keeps its
// source open, even if a new config drops that source.
package bridge

import (
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/internal/redact"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A Store keeps what a bridge must remember.
type Store interface {
	audit.Log
	tool.Memory
}

// A Bridge checks tool calls, and sends them to the sources of one config at a time. It is safe for concurrent use.
type Bridge struct {
	store    Store
	log      *slog.Logger
	setup    atomic.Pointer[setup]
	redactor atomic.Pointer[redact.Redactor]
	shapes   shapes
	rates    Rates

	mu      sync.Mutex          // held while the setup or the secrets change
	secrets []string            // of every config so far
	tokens  map[string][]string // the latest short-lived secrets, by holder

	stopping sync.WaitGroup // counts the dropped sources that have not yet stopped
}

// New returns a bridge with no sources.
func New(store Store, log *slog.Logger) *Bridge {
	b := &Bridge{
		store:  store,
		log:    log,
		shapes: shapes{memory: store, seen: map[string]int{}},
		tokens: map[string][]string{},
	}
	b.setup.Store(&setup{})
	b.redactor.Store(redact.New(nil))
	return b
}

// Close stops every source, once the calls under way have ended.
func (b *Bridge) Close() {
	b.Configure(Config{})
	b.stopping.Wait()
}

// maxTokens is how many short-lived secrets are remembered for each holder.
const maxTokens = 8

// Conceal adds a holder's short-lived secret, such as an access token, to those that are redacted.
func (b *Bridge) Conceal(holder, token string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	tokens := b.tokens[holder]
	if len(tokens) == maxTokens {
		tokens = tokens[1:]
	}
	b.tokens[holder] = append(tokens, token)
	b.setRedactor(b.setup.Load().Patterns)
}

// setRedactor makes a redactor for the present secrets and tokens. The caller holds b.mu.
func (b *Bridge) setRedactor(patterns []*regexp.Regexp) {
	var secrets []string
	for _, tokens := range b.tokens {
		secrets = append(secrets, tokens...)
	}
	secrets = append(secrets, b.secrets...)
	b.redactor.Store(redact.New(secrets, patterns...))
}

// maxText bounds an error message, or a field of an audit record. A source must cut the text that it quotes at a much
// greater length than this, since a secret that was cut in half before redaction would not be recognised.
const maxText = 4096

// Redact makes text fit for a message or the audit log.
func (b *Bridge) Redact(text string) string { return cut(b.redactor.Load().Text(text), maxText) }

// RedactJSON redacts a value that is to reach a script by some way other than a call.
func (b *Bridge) RedactJSON(value []byte) []byte { return b.redactor.Load().JSON(value) }

// Redactions returns how many secrets were replaced in a result or an error.
func Redactions(text []byte) int { return redact.Count(text) }

func (b *Bridge) warn(text string) { b.log.Warn(b.Redact(text)) }

// cut is [actions.Clip] for text that may be stored: a database's text column cannot hold a NUL.
func cut(text string, limit int) string {
	return strings.ReplaceAll(actions.Clip(text, limit), "\x00", "\ufffd")
}
