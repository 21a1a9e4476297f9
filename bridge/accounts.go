package bridge

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/internal/redact"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// awaitRowsAccount keeps an approved row waiting while nobody is signed in to the account that it was approved for.
// It comes before the tool is looked up, since a server may list other tools to those who have not signed in.
func (b *Bridge) awaitRowsAccount(ctx context.Context, p *passage) *tool.Error {
	if p.approval == nil || p.approval.Row.Account == "" {
		return nil
	}
	source, _, _ := b.setup.Load().sourceOf(ctx, p.Caller, p.Tool, time.Time{}, catalog.Patience{}) // resolve reports a fault
	if source == nil || !awaitsAccount(p.approval.Row, source) {
		return nil
	}
	return p.lacksSignIn("server " + source.Name + " needs a sign-in as " + p.approval.Row.Account)
}

// awaitsAccount reports whether a row is for an account, and its caller has none that can be used.
func awaitsAccount(row actions.Row, source *catalog.Source) bool {
	return row.Account != "" && source.Accounts != nil && (source.Account.ID == "" || source.Account.Expired)
}

// requireAccount refuses a caller who has not signed in to a source that the owner says needs it. So nobody reviews
// a row that has no account.
func requireAccount(_ context.Context, p *passage) *tool.Error {
	if !p.entry.Source.LacksAccount() {
		return nil
	}
	return p.lacksSignIn("server " + p.entry.Source.Name + " needs a sign-in")
}

func (p *passage) lacksSignIn(message string) *tool.Error {
	p.listErr = refusal(tool.SignInRequired, "%s", message)
	return notListed(p.Tool, p.listErr)
}

// adviseSignIn adds to an error that asks for a sign-in how the caller gets one.
func (b *Bridge) adviseSignIn(ctx context.Context, p *passage, response *Response) {
	const maxCause = 1000
	if response.Err == nil || response.Err.Kind != tool.SignInRequired {
		return
	}
	for _, source := range b.setup.Load().sources {
		if source.Accounts == nil || !strings.HasPrefix(p.Tool, source.Prefix()) {
			continue
		}
		advised := *response.Err
		cause := cut(b.redactorOf(p).Text(advised.Message), maxCause)
		advised.Message = cause + ". " + source.Accounts.Advice(ctx, p.Caller)
		response.Err = &advised
	}
}

// redactorOf returns what redacts the answer to a call. Only the tokens of the call's own account are looked for, so
// that a result costs the same however many people have signed in.
func (b *Bridge) redactorOf(p *passage) *redact.Redactor {
	redactor := b.redactor.Load()
	if p.entry == nil || p.entry.Source.Tokens == nil {
		return redactor
	}
	return redactor.With(p.entry.Source.Tokens())
}

// MayUse reports whether a caller may use the source with a given name.
func (b *Bridge) MayUse(caller tool.Caller, name string) bool {
	return slices.ContainsFunc(b.setup.Load().sources, func(source *catalog.Source) bool {
		return source.Name == name && mayUse(caller, source.Settings)
	})
}
