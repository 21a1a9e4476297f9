package bridge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/internal/access"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/internal/redact"
	"github.com/drawbridge/drawbridge/bridge/internal/schema"
	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

func refusal(kind tool.Kind, format string, args ...any) *tool.Error {
	return tool.Errorf(kind, tool.NotSent, format, args...)
}

// limit lets an approved row by: it was counted when it was held.
func (b *Bridge) limit(_ context.Context, p *passage) *tool.Error {
	return b.within(p, "caller "+p.Caller.Name, p.Caller.Name, p.Caller.CallsPerMinute)
}

func (b *Bridge) limitTool(_ context.Context, p *passage) *tool.Error {
	return b.within(p, "tool "+p.Tool+"\x00"+p.Caller.Tenant, p.Tool, p.entry.Rule.CallsPerMinute)
}

// Count applies the rate limits to a row that is asked for with no script.
func (b *Bridge) Count(caller tool.Caller, name string) *tool.Error {
	p := &passage{Request: Request{Call: actions.Call{Tool: name}, Caller: caller}, entry: &catalog.Entry{Rule: b.Rule(name)}}
	return cmp.Or(b.limit(context.Background(), p), b.limitTool(context.Background(), p))
}

func (b *Bridge) within(p *passage, bucket, who string, perMinute int) *tool.Error {
	if p.approval != nil || p.dry || p.Repeated || b.rates.Allow(bucket, perMinute) {
		return nil
	}
	return refusal(tool.RateLimited, "%s has reached its calls_per_minute limit (%d); sleep for a few seconds, then try again", who, perMinute)
}

// rule comes after validation, so that the policy reads only arguments that have one meaning.
func (b *Bridge) rule(_ context.Context, p *passage) *tool.Error {
	p.verdict = b.setup.Load().decide(p.Caller, p.entry, p.Call)
	return ruledOut(p.entry, p.verdict)
}

func ruledOut(entry *catalog.Entry, v policy.Verdict) *tool.Error {
	switch {
	case v.Effect != policy.Deny:
		return nil
	case v.Doubt != "":
		return refusal(tool.AccessDenied, "%s is denied, because it cannot be told whether the owner's rule %q applies: %s", entry.Name, v.Rule, v.Doubt)
	}
	return refusal(tool.AccessDenied, "%s is denied by the owner's rule %q: %s", entry.Name, v.Rule, cmp.Or(v.Message, "tell the user that this call isn't allowed"))
}

func (b *Bridge) resolve(ctx context.Context, p *passage) *tool.Error {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	since := time.Now().Add(-maxAge)
	if p.approval != nil {
		// Asking again also replaces a connection that died while the action waited.
		if since = time.Now().Add(-maxAgeInDoubt); since.Before(p.approval.ResumedAt) {
			since = p.approval.ResumedAt
		}
	}
	for {
		s := b.setup.Load()
		entry, err := s.entryOf(ctx, p.Caller, p.Tool, since)
		switch {
		case entry != nil && entry.Source.Hold(): // so that a reload leaves it open until this call has ended
			p.entry = entry
			return nil
		case (entry != nil || s != b.setup.Load()) && ctx.Err() == nil: // a reload has just stopped it
		case err != nil || entry != nil:
			p.unlisted = cmp.Or(err, ctx.Err())
			return unlisted(p.Tool, p.unlisted)
		default:
			return b.notFound(ctx, p.Caller, p.Tool)
		}
	}
}

func authorize(_ context.Context, p *passage) *tool.Error { return denial(p.Caller, p.entry) }

func denial(caller tool.Caller, entry *catalog.Entry) *tool.Error {
	switch {
	case entry.Hidden != "":
		return refusal(tool.AccessDenied, "%s is denied by the owner's config (%s); tell the user that it isn't available", entry.Name, entry.Hidden)
	case !access.MayCall(caller, entry.Class):
		return refusal(tool.AccessDenied, "%s, with roles %v, may not call %s, whose class is %s", caller.Name, caller.Roles, entry.Name, entry.Class)
	}
	return nil
}

func validate(_ context.Context, p *passage) *tool.Error {
	if int64(len(p.Arguments)) > p.MaxResult {
		return refusal(tool.InvalidArguments, "the arguments for %s are over the result limit (%s)", p.Tool, humanize.IBytes(uint64(p.MaxResult)))
	}
	if err := actions.CheckArguments(p.Arguments); err != nil {
		return refusal(tool.InvalidArguments, "%s: %v", p.Tool, err)
	}
	marked, unknown := redact.Marked(p.Arguments), []string(nil)
	for _, ref := range p.References {
		marked, unknown = marked || redact.Marked([]byte(ref.String())), append(unknown, ref.At)
	}
	if marked {
		return markerRefusal(p)
	}
	if name := p.entry.Rule.Key().Argument; name != "" && actions.Lookup(p.Arguments, []any{name}) != nil {
		return refusal(tool.InvalidArguments, "%s: leave out %q, which Drawbridge sets", p.Tool, name)
	}
	compiled, _ := p.entry.Schema() // nil, which accepts all, if it cannot be compiled
	if faults := compiled.Faults(p.request().Arguments, unknown); faults != "" {
		return refusal(tool.InvalidArguments, "%s: %s. It takes %s", p.Tool, cut(faults, maxText/2), schema.Signature(p.entry.Parameters()))
	}
	return nil
}

// markerRefusal names the ways to change a text that holds a secret. keep_patterns is none for a configured secret.
func markerRefusal(p *passage) *tool.Error {
	otherwise := "ask the user to make the change, or to set keep_patterns: true for the tool that read the text, " +
		"and then read it again"
	if redact.HidesConfigured(p.Arguments) {
		otherwise = "ask the user to make the change"
	}
	return refusal(tool.InvalidArguments, "the arguments for %s hold a redaction marker, which would replace the real "+
		"secret, so that text cannot be written back whole. Send only the part that changes, to a tool that edits in "+
		"place. If there is none, %s", p.Tool, otherwise)
}

// request is what goes to the source: the arguments as they are, and the effect key where the owner said.
func (p *passage) request() tool.Request {
	request := tool.Request{
		Name: p.entry.Definition.Name, InputSchema: p.entry.Definition.InputSchema,
		Arguments: p.Arguments, Repeatable: p.approval == nil,
	}
	switch place := p.entry.Rule.Key(); {
	case place.Meta != "":
		request.Meta = map[string]any{place.Meta: p.key}
	case place.Argument != "":
		object, _ := json.Marshal(map[string]string{place.Argument: p.key}) // strings cannot fail
		if rest := bytes.TrimSpace(bytes.TrimSpace(p.Arguments)[1:]); rest[0] != '}' {
			object = slices.Concat(object[:len(object)-1], []byte(","), rest)
		}
		request.Arguments = object
	}
	return request
}

func send(ctx context.Context, p *passage) (tool.Value, *tool.Error) {
	timedOut := errors.New("call_timeout")
	ctx, cancel := context.WithTimeoutCause(ctx, p.Timeout, timedOut)
	defer cancel()
	p.sent = true
	value, err := p.entry.Source.Call(ctx, p.request())
	size := len(value.JSON)
	if p.Full {
		size += len(value.Envelope.Content)
	} else if p.approval == nil {
		value.Envelope.Content, value.Envelope.Binary = nil, nil
	}
	if err == nil && int64(size) > p.MaxResult {
		err = tool.Errorf(tool.Failed, tool.Done, "%s ran, but its result of %s is over the result limit (%s)",
			p.Tool, humanize.IBytes(uint64(size)), humanize.IBytes(uint64(p.MaxResult)))
		err.TooLarge = true
	}
	if err == nil {
		return value, nil
	}
	wasAnswered := err.Fate == tool.Declined || err.Fate == tool.Done
	switch {
	case !wasAnswered && errors.Is(context.Cause(ctx), timedOut):
		err = tool.Errorf(tool.Timeout, err.Fate,
			"%s did not answer within the call_timeout limit (%s)", p.Tool, p.Timeout)
	case err.TooLarge && p.approval == nil: // a write must not be asked for again
		err.Message += "; ask for less"
	}
	return tool.Value{}, err
}

// conclude redacts a response, and makes its audit record.
func (b *Bridge) conclude(p *passage, response *Response, start time.Time) {
	record := audit.Record{
		Time: start.UTC(), Event: audit.Call, Actor: p.Caller.Name, OSUser: p.Caller.OSUser, Tenant: p.Caller.Tenant, RunID: p.RunID,
		Namespace: p.Caller.Namespace, Credential: p.Caller.Credential, Rule: p.verdict.Rule,
		Tool: b.Redact(p.Tool), Line: p.Line, Reason: b.Redact(p.Reason), LookAhead: p.LookAhead,
		Arguments: cut(string(b.RedactJSON(p.Arguments)), maxText), ArgumentsDigest: actions.Digest(p.Arguments),
		DurationMS: float64(time.Since(start).Microseconds()) / 1000,
	}
	if p.entry != nil {
		record.Class = string(p.entry.Class)
	}
	switch {
	case response.Err != nil:
		response.Err = new(*response.Err)
		response.Err.Message = b.Redact(response.Err.Message)
		record.Outcome, record.Error = audit.Refused, response.Err.Message
		if p.sent {
			record.Outcome = audit.Failed
		}
	case response.Held != nil:
		record.Outcome = audit.Held
	case p.sent:
		response.Value.JSON = b.redactValue(response.Value, p.entry.Rule)
		if e := &response.Value.Envelope; e.Content != nil {
			e.Content = b.redactValue(tool.Value{JSON: e.Content, Binary: e.Binary}, p.entry.Rule)
		}
		record.Outcome, record.ResultBytes = audit.Succeeded, len(response.Value.JSON)
	}
	response.Record = record
}

// redactValue looks for configured secrets inside binary blocks, and not for
// shapes, which base64 can have by chance.
func (b *Bridge) redactValue(value tool.Value, rule tool.Rule) json.RawMessage {
	redactor := b.redactor.Load()
	secrets := redactor.SecretsOnly()
	if rule.KeepPatterns {
		redactor = secrets
	}
	var items []json.RawMessage
	if len(value.Binary) == 0 || json.Unmarshal(value.JSON, &items) != nil {
		return redactor.JSON(value.JSON)
	}
	pieces := make([][]byte, len(items))
	for i, item := range items {
		var data []byte
		encoded := actions.Lookup(item, []any{"data"})
		if _, binary := slices.BinarySearch(value.Binary, i); !binary || json.Unmarshal(encoded, &data) != nil {
			pieces[i] = redactor.JSON(item)
			continue
		}
		clean := `"` + base64.StdEncoding.EncodeToString([]byte(secrets.Text(string(data)))) + `"`
		pieces[i] = secrets.JSON(bytes.Replace(item, append([]byte(`"data":`), encoded...), []byte(`"data":`+clean), 1))
	}
	return slices.Concat([]byte("["), bytes.Join(pieces, []byte(",")), []byte("]"))
}
