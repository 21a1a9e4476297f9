package bridge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/access"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/internal/redact"
	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A stage is one check on a call. It returns why the call is refused, or nil. [Bridge.pass] lists the stages in order.
type stage func(context.Context, *passage) *tool.Error

// refusal returns the error for a call that was not sent.
func refusal(kind tool.Kind, format string, args ...any) *tool.Error {
	return tool.Errorf(kind, tool.NotSent, format, args...)
}

// limitCaller applies the caller's rate limit.
func (b *Bridge) limitCaller(_ context.Context, p *passage) *tool.Error {
	return b.limitRate(p, "caller "+p.Caller.Name, p.Caller.Name, p.Caller.CallsPerMinute)
}

// limitTool applies the tool's rate limit, which each tenant has to itself.
func (b *Bridge) limitTool(_ context.Context, p *passage) *tool.Error {
	return b.limitRate(p, "tool "+p.Tool+"\x00"+p.Caller.Tenant, p.Tool, p.entry.Rule.CallsPerMinute)
}

func (b *Bridge) limitRate(p *passage, bucket, who string, perMinute int) *tool.Error {
	// An approved row was counted when it was held.
	isExempt := p.approval != nil || p.dryRun || p.Repeated
	if isExempt || b.rates.Allow(bucket, perMinute) {
		return nil
	}
	return refusal(tool.RateLimited,
		"%s has reached its calls_per_minute limit (%d); sleep for a few seconds, then try again", who, perMinute)
}

// resolve finds the call's tool. It holds the tool's source, so that a reload cannot close it until the call has ended.
func (b *Bridge) resolve(ctx context.Context, p *passage) *tool.Error {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	since := p.listedSince()
	for {
		s := b.setup.Load()
		entry, err := s.entryOf(ctx, p.Caller, p.Tool, since)
		if entry != nil && entry.Source.Hold() {
			p.entry = entry
			return nil
		}

		// A source that cannot be held has just been stopped by a reload.
		wasReloaded := entry != nil || s != b.setup.Load()
		if wasReloaded && ctx.Err() == nil {
			continue
		}
		if entry == nil && err == nil {
			return b.notFound(ctx, p.Caller, p.Tool)
		}
		p.listErr = cmp.Or(err, ctx.Err())
		return notListed(p.Tool, p.listErr)
	}
}

// listedSince returns the earliest time that the source's list of tools may date from. An approved row needs a list
// from after its wait for approval. Asking for a new list also replaces a connection that died during that wait.
func (p *passage) listedSince() time.Time {
	if p.approval == nil {
		return time.Now().Add(-maxAge)
	}
	since := time.Now().Add(-maxAgeInDoubt)
	if since.Before(p.approval.ResumedAt) {
		return p.approval.ResumedAt
	}
	return since
}

// notListed refuses a call whose source could not be asked for its tools.
func notListed(name string, err error) *tool.Error {
	if errors.Is(err, context.DeadlineExceeded) {
		return refusal(tool.Timeout, "%s was not called within the call_timeout limit: %v", name, err)
	}
	return refusal(kindOfUnlisted(err), "%s was not called: %v", name, err)
}

func kindOfUnlisted(err error) tool.Kind {
	if tool.NeedsSignIn(err) != nil {
		return tool.SignInRequired
	}
	return tool.Failed
}

// authorize refuses a tool that the owner hides, or that the caller's roles do not admit.
func authorize(_ context.Context, p *passage) *tool.Error { return checkAccess(p.Caller, p.entry) }

func checkAccess(caller tool.Caller, entry *catalog.Entry) *tool.Error {
	if entry.Hidden != "" {
		return refusal(tool.AccessDenied,
			"%s is denied by the owner's config (%s); tell the user that it isn't available", entry.Name, entry.Hidden)
	}
	if !access.MayCall(caller, entry.Class) {
		return refusal(tool.AccessDenied, "%s, with roles %v, may not call %s, whose class is %s",
			caller.Name, caller.Roles, entry.Name, entry.Class)
	}
	return nil
}

// validate refuses arguments that are too large, could be read in two ways, or do not fit the tool.
func validate(_ context.Context, p *passage) *tool.Error {
	if int64(len(p.Arguments)) > p.MaxResult {
		return refusal(tool.InvalidArguments, "the arguments for %s are over the result limit (%s)",
			p.Tool, humanize.IBytes(uint64(p.MaxResult)))
	}
	if err := actions.CheckArguments(p.Arguments); err != nil {
		return refusal(tool.InvalidArguments, "%s: %v", p.Tool, err)
	}
	if hasMarker(p.Call) {
		return markerRefusal(p)
	}
	keyArgument := p.entry.Rule.Key().Argument
	if keyArgument != "" && actions.Lookup(p.Arguments, []any{keyArgument}) != nil {
		return refusal(tool.InvalidArguments, "%s: leave out %q, which Drawbridge sets", p.Tool, keyArgument)
	}
	return checkSchema(p)
}

// hasMarker reports whether a call's arguments or references hold a redaction marker.
func hasMarker(call actions.Call) bool {
	if redact.Marked(call.Arguments) {
		return true
	}
	return slices.ContainsFunc(call.References, func(ref actions.Reference) bool {
		return redact.Marked([]byte(ref.String()))
	})
}

// markerRefusal names the ways to change a text that holds a secret. It suggests keep_patterns only where that would
// help: a configured secret is redacted regardless.
func markerRefusal(p *passage) *tool.Error {
	otherwise := "ask the user to make the change, or to set keep_patterns: true for the tool that read the text, " +
		"and then read it again"
	if redact.HidesConfigured(p.Arguments) {
		otherwise = "ask the user to make the change"
	}
	return refusal(tool.InvalidArguments, "the arguments for %s hold a redaction marker, which would replace the "+
		"real secret, so that text cannot be written back whole. Send only the part that changes, to a tool that "+
		"edits in place. If there is none, %s", p.Tool, otherwise)
}

// unfilled returns the places in the arguments that references will fill.
func (p *passage) unfilled() (pointers []string) {
	for _, ref := range p.References {
		pointers = append(pointers, ref.At)
	}
	return pointers
}

// checkSchema checks the arguments against the tool's schema, apart from the places that references will fill.
func checkSchema(p *passage) *tool.Error {
	compiled, _ := p.entry.Schema() // a schema that cannot be compiled is nil, which accepts all
	faults := compiled.Faults(p.sourceRequest().Arguments, p.unfilled())
	if faults == "" {
		return nil
	}
	return refusal(tool.InvalidArguments, "%s: %s. It takes %s",
		p.Tool, cut(faults, maxText/2), p.entry.Signature())
}

// applyPolicy comes after validation, so that the policy reads only arguments that have one meaning.
func (b *Bridge) applyPolicy(_ context.Context, p *passage) *tool.Error {
	p.verdict = b.setup.Load().decide(p.Caller, p.entry, p.Call)
	return checkVerdict(p.entry, p.verdict)
}

func checkVerdict(entry *catalog.Entry, verdict policy.Verdict) *tool.Error {
	if verdict.Effect != policy.Deny {
		return nil
	}
	if verdict.Doubt != "" {
		return refusal(tool.AccessDenied,
			"%s is denied, because it cannot be told whether the owner's rule %q applies: %s",
			entry.Name, verdict.Rule, verdict.Doubt)
	}
	message := cmp.Or(verdict.Message, "tell the user that this call isn't allowed")
	return refusal(tool.AccessDenied, "%s is denied by the owner's rule %q: %s", entry.Name, verdict.Rule, message)
}
