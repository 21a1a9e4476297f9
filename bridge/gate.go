package bridge

import (
	"context"
	"errors"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// stopGrace is how long a claimed write may go on once its run is cancelled or its host is stopping. A write that is
// cut off has an unknown outcome.
const stopGrace = 5 * time.Second

// WouldFail starts the diff of a planned row that could not be carried out as things stood.
const WouldFail = "As things stand, this would fail: "

// A passage is one request on its way through the stages and the gate. It belongs to one goroutine.
type passage struct {
	Request
	// approval is nil unless the call is an approved row.
	approval *Approval
	// dryRun stops the call at the gate, whatever its class.
	dryRun    bool
	effectKey string
	// task, if set, is one that the row has already started. It is asked for, and the tool is not called.
	task string

	// entry is the tool, once it has been resolved. Its source is held open until the passage ends.
	entry *catalog.Entry
	// listErr is why the source could not be asked for its tools, or cannot be used until someone signs in.
	listErr error
	verdict policy.Verdict
	// sent says that the call was handed to its source.
	sent bool
}

// pass is the one path to a source. It returns an error only if the host cannot go on with the call, as when a claim
// cannot be stored. A refusal, or a failure of the tool, is in the Response.
func (b *Bridge) pass(ctx context.Context, p *passage) (response Response, err error) {
	start := time.Now()
	defer func() {
		b.adviseSignIn(ctx, p, &response)
		b.conclude(p, &response, start) // redact, and make the audit record
		if p.entry != nil {
			response.accountID = p.entry.Source.Account.ID
			p.entry.Source.Release()
		}
	}()

	stages := []stage{
		b.limitCaller, b.awaitRowsAccount, b.resolve, authorize, requireAccount, b.limitTool, validate, b.applyPolicy,
	}
	for _, check := range stages {
		if refused := check(ctx, p); refused != nil {
			return p.answerRefusal(refused)
		}
	}
	return b.gate(ctx, p)
}

// answerRefusal turns a stage's refusal into the result of [Bridge.pass]. Two refusals are not the call's fault: one
// that only waits for a write's result, and one that comes from the host's own store.
func (p *passage) answerRefusal(refused *tool.Error) (Response, error) {
	isStoreFault := errors.Is(p.listErr, catalog.ErrPins) || errors.Is(p.listErr, catalog.ErrAccounts)
	switch {
	case p.awaitsResult() && p.entry.Class.Gated():
		return Response{}, ErrNeedsResult
	case p.awaitsResult():
		return Response{Unanswered: true}, nil
	case isStoreFault && !p.dryRun:
		return Response{}, p.listErr
	}
	return Response{Err: refused, Unavailable: p.listErr != nil}, nil
}

// awaitsResult reports whether the policy denied a look-ahead's call only because a rule needs the values of its
// references, which are not known yet.
func (p *passage) awaitsResult() bool {
	deniedInDoubt := p.verdict.Effect == policy.Deny && p.verdict.Doubt != ""
	return deniedInDoubt && p.LookAhead && p.References != nil
}

// gate takes a call that has passed every stage. It sends an approved row or a direct call, and holds any other.
func (b *Bridge) gate(ctx context.Context, p *passage) (Response, error) {
	switch {
	case p.task != "":
		return askForTask(ctx, p), nil
	case p.approval != nil:
		return claimAndSend(ctx, p)
	case p.dryRun || p.gated():
		row, refused := b.hold(ctx, p)
		return Response{Held: row, Err: refused}, nil
	case len(p.References) > 0:
		return Response{Unanswered: true}, nil
	}
	return send(ctx, p), nil
}

// gated reports whether the call may be sent only as a row. That is true of an allowed write too: it needs no person,
// but is claimed like any other row.
func (p *passage) gated() bool { return p.entry.Class.Gated() || p.verdict.Effect != policy.Allow }

// claimAndSend sends an approved row, if its approval still covers it and its claim is stored.
func claimAndSend(ctx context.Context, p *passage) (Response, error) {
	if refused := p.approval.checkCovers(p.entry, p.verdict); refused != nil {
		return Response{Err: refused}, nil
	}
	if err := p.approval.Ledger.Claim(ctx, p.Call); err != nil {
		return Response{}, err
	}

	ctx, cancel := withGrace(ctx, stopGrace)
	defer cancel()
	return send(ctx, p), nil
}

// hold makes the row for a gated call, and sends nothing.
func (b *Bridge) hold(ctx context.Context, p *passage) (*actions.Row, *tool.Error) {
	diff, refused := p.preview(ctx)
	if refused != nil {
		return nil, refused
	}
	request, refused := p.entry.Source.Describe(p.sourceRequest(), p.unfilled())
	if refused != nil {
		return nil, refused
	}
	row := &actions.Row{
		Call:       p.Call,
		Reason:     cut(p.Reason, maxText),
		Line:       p.Line,
		Class:      string(p.entry.Class),
		ToolDigest: p.entry.Digest,
		EffectKey:  p.effectKey,
		KeyPlace:   p.entry.Rule.Key().String(),
		Needs:      p.verdict.Needs,
		Diff:       b.redactor.Load().Text(diff),
		Request:    b.redactor.Load().SecretsOnly().Text(request),
		Account:    p.entry.Source.Account.Name,
	}
	if p.verdict.Effect == policy.Allow {
		row.AllowedBy = p.verdict.Rule
	}
	return row, nil
}

// preview returns what the call would change, if its arguments are known and its source can tell.
func (p *passage) preview(ctx context.Context) (diff string, _ *tool.Error) {
	if p.References != nil {
		return "", nil
	}
	diff, err := p.entry.Source.Preview(ctx, p.sourceRequest())
	if err != nil && p.LookAhead && err.Kind == tool.Failed {
		// An earlier row of the plan may yet remove what stands in the call's way.
		return WouldFail + err.Message + "\n", nil
	}
	return diff, err
}

// withGrace returns a context that ends some time after ctx does.
func withGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}
