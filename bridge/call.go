package bridge

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// ErrNeedsResult says that a write cannot be planned until its references are filled.
var ErrNeedsResult = errors.New("a rule that may deny a call needs a write's result")

// A Request is one call, and who makes it under what limits.
type Request struct {
	actions.Call
	Caller    tool.Caller
	RunID     string
	Reason    string
	Line      int
	LookAhead bool
	// Repeated says that the host is making a call again on its own account, so no rate limit counts it.
	Repeated bool
	// Full keeps the blocks that come with structured data, for [tool.Value.Full]. An approved row always keeps them.
	Full bool

	// Timeout is for a tool that has none of its own. With IsTimeoutFirm, a tool's own can only shorten it.
	Timeout       time.Duration
	IsTimeoutFirm bool
	MaxResult     int64
}

// A Response has one of Value, Err, Held and Unanswered.
type Response struct {
	Value tool.Value
	Err   *tool.Error
	// Held is the row for a call that needs approval, and has not been sent.
	Held *actions.Row
	// Unanswered says that a look-ahead's read was not made, because it needs the result of a write.
	Unanswered bool
	// Unavailable says that the call itself is not at fault for Err: its source could not be asked for its tools.
	Unavailable bool
	// Record is the call's audit record. For a held call it is not yet stored: the
	// caller stores it with the row, so that a crash keeps both or neither.
	Record audit.Record

	// accountID is that of the account which the call used, if any.
	accountID string
}

// Call makes a direct call, holds a gated one, or refuses. If the call cannot be audited, its result is withheld and
// the error says why.
func (b *Bridge) Call(ctx context.Context, request Request) (Response, error) {
	p := &passage{Request: request, effectKey: uuid.NewString()}
	response, err := b.pass(ctx, p)
	if err != nil {
		return Response{}, err
	}
	if response.Held != nil || response.Unanswered {
		return response, nil
	}

	if err := b.store.Audit(context.WithoutCancel(ctx), response.Record); err != nil {
		return Response{}, err
	}
	if response.Value.JSON != nil {
		b.shapes.learn(ctx, p, response.Value)
	}
	return response, nil
}

// Check returns the row that a request would be held as, or why it would not be.
// It sends nothing, and stores no record.
func (b *Bridge) Check(ctx context.Context, request Request) Response {
	p, response := b.dryRun(ctx, request)
	if response.Held != nil && !p.gated() {
		refused := refusal(tool.InvalidArguments, "%s needs no approval: call it directly from execute_python", p.Tool)
		response = Response{Err: refused}
		b.conclude(p, &response, time.Now())
	}
	return response
}

// dryRun takes a request as far as the gate.
func (b *Bridge) dryRun(ctx context.Context, request Request) (*passage, Response) {
	p := &passage{Request: request, effectKey: uuid.NewString(), dryRun: true}
	p.LookAhead = false           // a rule that needs a result then gives a refusal, and not ErrNeedsResult
	response, _ := b.pass(ctx, p) // a dry run ends before any step that can give a host's error
	return p, response
}

// An Explanation says what would become of a call, and why.
type Explanation struct {
	// Outcome is "direct", "allowed" (a write that needs no person), "approval" or "refused".
	Outcome string     `json:"outcome"`
	Error   string     `json:"error,omitempty"`
	Class   tool.Class `json:"class,omitempty"`
	// Why is the reason that the tool has that class.
	Why     string         `json:"why,omitempty"`
	Verdict policy.Verdict `json:"policy,omitzero"`
}

// Explain takes a request as far as the gate. It sends nothing, and stores no record.
func (b *Bridge) Explain(ctx context.Context, request Request) Explanation {
	p, response := b.dryRun(ctx, request)
	explanation := Explanation{Verdict: p.verdict}
	if p.entry != nil {
		explanation.Class = p.entry.Class
		explanation.Why = p.entry.ClassReason
	}

	switch {
	case response.Err != nil:
		explanation.Outcome = "refused"
		explanation.Error = response.Err.Message
	case !p.gated():
		explanation.Outcome = "direct"
	case response.Held.AllowedBy != "":
		explanation.Outcome = "allowed"
	default:
		explanation.Outcome = "approval"
	}
	return explanation
}

// Refuse audits a call that the host would not pass on, such as one over a run's limits.
func (b *Bridge) Refuse(ctx context.Context, request Request, why error) error {
	response := Response{Err: refusal(tool.Failed, "%v", why)}
	b.conclude(&passage{Request: request}, &response, time.Now())
	return b.store.Audit(context.WithoutCancel(ctx), response.Record)
}

// CountRow applies the rate limits to a row that is asked for with no script.
func (b *Bridge) CountRow(caller tool.Caller, name string) *tool.Error {
	p := &passage{
		Request: Request{Call: actions.Call{Tool: name}, Caller: caller},
		entry:   &catalog.Entry{Rule: b.Rule(name)},
	}
	ctx := context.Background()
	if refused := b.limitCaller(ctx, p); refused != nil {
		return refused // a refused row must not count against the tenant's rate limit for the tool
	}
	return b.limitTool(ctx, p)
}
