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

	Timeout   time.Duration
	MaxResult int64
}

// A Response has one of Value, Err, Held and Unanswered.
type Response struct {
	Value tool.Value
	Err   *tool.Error
	// Held is the row for a call that needs approval, and has not been sent.
	Held *actions.Row
	// Unanswered says that a look-ahead's read was not made, because it needs the result of a write.
	Unanswered bool
	// Unavailable says that Err is no fault of the call's: its source could not be asked for its tools.
	Unavailable bool
	// Record is the call's audit record. For a held call it is not yet stored: the
	// caller stores it with the row, so that a crash keeps both or neither.
	Record audit.Record
}

// A passage is one request on its way through the stages.
type passage struct {
	Request
	approval *Approval // nil unless the call is an approved row
	dry      bool      // stop at the gate, whatever the class

	entry   *catalog.Entry
	verdict policy.Verdict
	key     string // the effect key
	sent    bool
	// unlisted is why the source could not be asked for its tools.
	unlisted error
}

// pass is the one path to a source. An error is the host's own: the call's is in the Response.
func (b *Bridge) pass(ctx context.Context, p *passage) (response Response, err error) {
	start := time.Now()
	defer func() {
		b.conclude(p, &response, start) // redact, and make the audit record
		if p.entry != nil {
			p.entry.Source.Release()
		}
	}()

	for _, stage := range []func(context.Context, *passage) *tool.Error{b.limit, b.resolve, authorize, b.limitTool, validate, b.rule} {
		response.Err = stage(ctx, p)
		switch {
		case p.awaitsResult() && p.entry.Class.Gated():
			return Response{}, ErrNeedsResult
		case p.awaitsResult():
			return Response{Unanswered: true}, nil
		case errors.Is(p.unlisted, catalog.ErrPins) && !p.dry:
			return Response{}, p.unlisted
		case response.Err != nil:
			response.Unavailable = p.unlisted != nil
			return response, nil
		}
	}

	// The gate.
	switch {
	case p.approval != nil:
		if response.Err = p.approval.covers(p.entry, p.verdict); response.Err != nil {
			return response, nil
		}
		if err := p.approval.Ledger.Claim(ctx, p.Call); err != nil {
			return response, err
		}
		var cancel context.CancelFunc
		ctx, cancel = outlast(ctx, stopGrace)
		defer cancel()
	case p.dry || p.gated():
		response.Held, response.Err = b.hold(ctx, p)
		return response, nil
	case len(p.References) > 0:
		return Response{Unanswered: true}, nil
	}

	response.Value, response.Err = send(ctx, p)
	return response, nil
}

// Call makes a direct call, holds a gated one, or refuses. If the call cannot be
// audited, its result is withheld and the error says why.
func (b *Bridge) Call(ctx context.Context, request Request) (Response, error) {
	p := &passage{Request: request, key: uuid.NewString()}
	response, err := b.pass(ctx, p)
	if err == nil && response.Held == nil && !response.Unanswered {
		err = b.store.Audit(context.WithoutCancel(ctx), response.Record)
	}
	if err != nil {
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
	p := &passage{Request: request, key: uuid.NewString(), dry: true}
	response, _ := b.pass(ctx, p) // a dry passage ends before anything can fail
	if response.Held != nil && !p.gated() {
		response = Response{Err: tool.Errorf(tool.InvalidArguments, tool.NotSent,
			"%s needs no approval: call it directly from execute_python", p.Tool)}
		b.conclude(p, &response, time.Now())
	}
	return response
}

// An Explanation says what would become of a call, and why.
type Explanation struct {
	// Outcome is "direct", "allowed" (a write that needs no person), "approval" or "refused".
	Outcome string         `json:"outcome"`
	Error   string         `json:"error,omitempty"`
	Class   tool.Class     `json:"class,omitempty"`
	Why     string         `json:"why,omitempty"` // it has that class
	Verdict policy.Verdict `json:"policy,omitzero"`
}

// Explain takes a request as far as the gate. It sends nothing, and stores no record.
func (b *Bridge) Explain(ctx context.Context, request Request) Explanation {
	p := &passage{Request: request, key: uuid.NewString(), dry: true}
	response, _ := b.pass(ctx, p) // a dry passage ends before anything can fail
	e := Explanation{Outcome: "approval", Verdict: p.verdict}
	if p.entry != nil {
		e.Class, e.Why = p.entry.Class, p.entry.Why
	}
	switch {
	case response.Err != nil:
		e.Outcome, e.Error = "refused", response.Err.Message
	case !p.gated():
		e.Outcome = "direct"
	case response.Held.AllowedBy != "":
		e.Outcome = "allowed"
	}
	return e
}

// Refuse audits a call that the host would not pass on, such as one over a run's limits.
func (b *Bridge) Refuse(ctx context.Context, request Request, why error) error {
	response := Response{Err: tool.Errorf(tool.Failed, tool.NotSent, "%v", why)}
	b.conclude(&passage{Request: request}, &response, time.Now())
	return b.store.Audit(context.WithoutCancel(ctx), response.Record)
}

// awaitsResult reports whether the policy would deny a look-ahead's call only for want of its references' values.
func (p *passage) awaitsResult() bool {
	return p.verdict.Effect == policy.Deny && p.verdict.Doubt != "" && p.LookAhead && p.References != nil
}

// gated is true of an allowed write too: it needs no person, but is claimed as any row is.
func (p *passage) gated() bool { return p.entry.Class.Gated() || p.verdict.Effect != policy.Allow }

// hold makes a call's row. In a look-ahead, an earlier row may yet remove what stands in the call's way.
func (b *Bridge) hold(ctx context.Context, p *passage) (*actions.Row, *tool.Error) {
	var diff, allowedBy string
	if p.References == nil {
		var err *tool.Error
		if diff, err = p.entry.Source.Preview(ctx, p.request()); err != nil && (!p.LookAhead || err.Kind != tool.Failed) {
			return nil, err
		} else if err != nil {
			diff = "As things stand, this would fail: " + err.Message + "\n"
		}
	}
	if p.verdict.Effect == policy.Allow {
		allowedBy = p.verdict.Rule
	}
	return &actions.Row{Call: p.Call, AllowedBy: allowedBy, Needs: p.verdict.Needs, Reason: cut(p.Reason, maxText), Line: p.Line, Class: string(p.entry.Class),
		ToolDigest: p.entry.Digest, EffectKey: p.key, KeyPlace: p.entry.Rule.Key().String(), Diff: b.redactor.Load().Text(diff)}, nil
}

// stopGrace is how long a claimed write may go on once its run is cancelled or
// its host is stopping. To cut it off makes its outcome unknown.
const stopGrace = 5 * time.Second

// outlast returns a context that ends some time after ctx does.
func outlast(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}
